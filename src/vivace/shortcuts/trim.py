"""Gives the model the head, the tail and the error lines of a long output."""

import re
from pathlib import Path

from msgspec.structs import replace

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.text import estimate_tokens, without_decoration
from vivace.core.turn import Plugin, Turn
from vivace.process.output import save_output
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.details import CommandDetails

MAX_CHARS = 8_000
HEAD_CHARS, ERROR_CHARS, TAIL_CHARS = 1_000, 3_000, 3_000
MAX_LINE_CHARS = 400
ERROR_LINE = (
    r"(?i:error|fail|exception|panic|fatal|traceback|assert)|^E |^\s*(File \"|-->)|错误|失败"
)


def setup(services: Services, registry: Registry) -> None:
    trim = Trim(services.tool_context.output_folder, services.models.meter)
    registry.plugin(Phase.SHORTCUTS, trim)


class Trim(Plugin):
    def __init__(self, folder: Path, meter: Meter) -> None:
        self.folder, self.meter = folder, meter

    async def after_call(self, turn: Turn, job: Job) -> None:
        result, details = job.result, job.result.details
        # The output of cat, grep or git diff is the very thing that the model asked for.
        if not isinstance(details, CommandDetails) or job.kind.is_safe or not details.excerpt:
            return
        text = without_decoration(details.output).rstrip()
        if len(text) > MAX_CHARS:
            try:
                saved = details.saved or save_output(self.folder, text)
            except OSError:
                return  # nothing may be left out that cannot be read later
            text = f"{shortened(text)}\n[Shortened. The whole output is in {saved}]"
        if len(text) < len(details.excerpt):
            content = result.content.replace(details.excerpt, text, 1)
            job.result = replace(result, content=content, display=result.shown)
            tokens = estimate_tokens(result.content) - estimate_tokens(content)
            saved_s = tokens / self.meter.speed.prefill
            turn.conversation.emit(ShortcutDecided("trimResults", True, saved_s=saved_s))


def shortened(text: str) -> str:
    lines = [
        line[:MAX_LINE_CHARS] + "…" * (len(line) > MAX_LINE_CHARS) for line in text.split("\n")
    ]
    numbers = range(len(lines))
    kept = _fitting(lines, list(numbers), HEAD_CHARS)
    kept |= _fitting(lines, list(reversed(numbers)), TAIL_CHARS)
    errors = [n for n in numbers if n not in kept and re.search(ERROR_LINE, lines[n])]
    kept |= _fitting(lines, errors, ERROR_CHARS)
    out, next_number = [], 0
    for number in sorted(kept):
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
