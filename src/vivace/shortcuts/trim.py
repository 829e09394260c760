"""Gives the model the head, the tail and the error lines of a long output."""

import asyncio
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Set
from pathlib import Path

from msgspec.structs import replace

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.text import without_decoration
from vivace.core.turn import Plugin, Turn
from vivace.process.output import KEPT_CHARS, Output
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.details import CommandDetails
from vivace.tools.read_file import MAX_CALL_CHARS, MAX_FILE_CHARS
from vivace.tools.shell import RunShellCommand, with_printed_lines

MAX_CHARS = 8_000
HEAD_CHARS, ERROR_CHARS, TAIL_CHARS = 1_000, 3_000, 3_000
READ_SCALE = 3  # a line that only reads keeps about as much as it would untrimmed
MAX_LINE_CHARS = 400  # unless there are so few lines that all fit at a greater width
GAP_CHARS = 20  # of the mark for what is left out of a line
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
            text = self._fitted(details, text, asked, READ_SCALE if job.kind.is_safe else 1)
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
        if not (whereabouts := details.whereabouts):
            copy = Output(self.folder, save_over=0)
            copy.add_text(text)
            if not copy.saved:
                return details.excerpt  # nothing may be left out that cannot be read later
            whereabouts = copy.whereabouts
        text = shortened(text, asked, scale, has_gap=details.size > KEPT_CHARS)
        return f"{text}\n[Shortened. {whereabouts}]"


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


def shortened(
    text: str, asked: Set[int] = frozenset(), scale: int = 1, *, has_gap: bool = False
) -> str:
    """Keeps the rows that were asked for, and the head, the tail and the errors of the others.

    `has_gap` says that the text itself lacks its middle, so that its lines cannot be counted.
    """
    rows = text.split("\n")
    numbers = [n for n in range(len(rows)) if n not in asked]
    width = _widest([len(rows[n]) for n in numbers], scale * (MAX_CHARS - HEAD_CHARS))
    lines = [
        row if n in asked else _narrowed(row, width or MAX_LINE_CHARS) for n, row in enumerate(rows)
    ]
    if width:
        return "\n".join(lines)
    kept = _fitting(lines, numbers, HEAD_CHARS * scale)
    kept |= _fitting(lines, numbers[::-1], TAIL_CHARS * scale)
    errors = [n for n in numbers if n not in kept and re.search(ERROR_LINE, lines[n])]
    kept |= _fitting(lines, errors, ERROR_CHARS * scale)
    out, next_number = [], 0
    for number in sorted(kept | asked):
        if number > next_number:
            out.append(f"[{number - next_number} lines{' or more' * has_gap}]")
        out.append(lines[number])
        next_number = number + 1
    return "\n".join(out)


def _widest(lengths: list[int], room: int) -> int | None:
    """The greatest width at which every line fits into the room, if there is a useful one."""
    widths = range(MAX_LINE_CHARS, room)
    count = bisect_right(widths, room, key=lambda width: sum(min(n, width) + 1 for n in lengths))
    return widths[count - 1] if count else None


def _narrowed(line: str, width: int) -> str:
    """Keeps both ends of a long line, and the first error between them."""
    if len(line) <= width:
        return line
    part = (width - 2 * GAP_CHARS) // 4
    spans = [(0, part), (len(line) - 3 * part, len(line))]
    if error := re.compile(ERROR_LINE).search(line, part, len(line) - 3 * part):
        start = max(error.start() - part // 3, part)
        spans[1:] = [(start, start + part), (len(line) - 2 * part, len(line))]
    pieces, end = [], 0
    for start, stop in spans:
        pieces += [f"[{start - end:,} characters]" * (start > end), line[start:stop]]
        end = stop
    return "".join(pieces)


def _fitting(lines: list[str], numbers: list[int], room: int) -> set[int]:
    for count, number in enumerate(numbers):
        room -= len(lines[number]) + 10  # with the mark for a gap before it
        if room < 0:
            return set(numbers[:count])
    return set(numbers)
