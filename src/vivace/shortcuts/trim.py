"""Gives the model the head, the tail and the error lines of a long output."""

import asyncio
import re
from collections import Counter
from collections.abc import Set
from pathlib import Path

from msgspec.structs import replace

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.text import without_decoration
from vivace.core.turn import Plugin, Turn
from vivace.process.output import save_output
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.details import CommandDetails
from vivace.tools.read_file import MAX_CALL_CHARS, MAX_FILE_CHARS
from vivace.tools.shell import RunShellCommand, with_printed_lines

MAX_CHARS = 8_000
HEAD_CHARS, ERROR_CHARS, TAIL_CHARS = 1_000, 3_000, 3_000
READ_SCALE = 3  # a line that only reads keeps about as much as it would untrimmed
MAX_LINE_CHARS = 400
ERROR_LINE = (
    r"(?i:error|fail|exception|panic|fatal|traceback|assert)|^E |^\s*(File \"|-->)|错误|失败"
)


def setup(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.SHORTCUTS, Trim(services.tool_context.output_folder))


class Trim(Plugin):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def after_call(self, turn: Turn, job: Job) -> None:
        result, details = job.result, job.result.details
        if not isinstance(details, CommandDetails) or not details.excerpt:
            return
        # The output of cat, grep or git diff is the very thing that the model asked for.
        if job.kind.is_safe and not result.is_partial:
            return
        text = without_decoration(details.output).rstrip()
        if len(text) > MAX_CHARS:
            asked = await asyncio.to_thread(_asked_for, details, text)
            if job.kind.is_safe and not asked:
                return
            try:
                text = self._fitted(details, text, asked, READ_SCALE if job.kind.is_safe else 1)
            except OSError:
                return  # nothing may be left out that cannot be read later
        if text == details.excerpt:
            return
        content = result.content.replace(details.excerpt, text, 1)
        job.result = replace(result, content=content, display=result.shown)
        if job.call.name == RunShellCommand.name:
            job.result = await asyncio.to_thread(
                with_printed_lines, job.result, details.line, details.folder
            )
        if len(content) < len(result.content):
            turn.conversation.emit(ShortcutDecided("trimResults", True))

    def _fitted(self, details: CommandDetails, text: str, asked: set[int], scale: int) -> str:
        rest = (line for number, line in enumerate(text.split("\n")) if number not in asked)
        if len("\n".join(rest)) <= MAX_CHARS * scale:
            return text
        saved = details.saved or save_output(self.folder, text)
        return f"{shortened(text, asked, scale)}\n[Shortened. The whole output is in {saved}]"


def _asked_for(details: CommandDetails, text: str) -> set[int]:
    """The rows that are lines of a file which the command read, within `read_file`'s limits."""
    from vivace.tools.printed import Sources

    rows = text.split("\n")
    asked: set[int] = set()
    used: Counter[Path] = Counter()
    for line in Sources(details.line, details.folder).lines_in(text):
        if line.role == "read" and used[line.file.path] <= MAX_FILE_CHARS:
            used[line.file.path] += len(rows[line.row]) + 1
            if used[line.file.path] <= MAX_FILE_CHARS and used.total() <= MAX_CALL_CHARS:
                asked.add(line.row)
    return asked


def shortened(text: str, asked: Set[int] = frozenset(), scale: int = 1) -> str:
    """Keeps the rows that were asked for, and the head, the tail and the errors of the others."""
    lines = [
        line if n in asked else line[:MAX_LINE_CHARS] + "…" * (len(line) > MAX_LINE_CHARS)
        for n, line in enumerate(text.split("\n"))
    ]
    numbers = [n for n in range(len(lines)) if n not in asked]
    kept = _fitting(lines, numbers, HEAD_CHARS * scale)
    kept |= _fitting(lines, numbers[::-1], TAIL_CHARS * scale)
    errors = [n for n in numbers if n not in kept and re.search(ERROR_LINE, lines[n])]
    kept |= _fitting(lines, errors, ERROR_CHARS * scale)
    out, next_number = [], 0
    for number in sorted(kept | asked):
        if number > next_number:
            out.append(f"[{number - next_number} lines]")
        out.append(lines[number])
        next_number = number + 1
    return "\n".join(out)


def _fitting(lines: list[str], numbers: list[int], room: int) -> set[int]:
    for count, number in enumerate(numbers):
        room -= len(lines[number]) + 10  # with the mark for a gap before it
        if room < 0:
            return set(numbers[:count])
    return set(numbers)
