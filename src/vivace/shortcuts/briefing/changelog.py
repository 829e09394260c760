"""The changelog's unreleased section, as real lines that the model can edit without reading."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from vivace.core.spans import Span
from vivace.core.text import estimate_tokens
from vivace.core.tool import ToolError
from vivace.shortcuts.briefing.part import FRAME_TOKENS, fitting
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.workspace.text_file import TextFile, read_bytes

NAME = r"(?i)(?:change(?:s|log)|history|news|release[-_]notes)(?:\.(?:md|rst|txt|adoc))?"
UNRELEASED = r"(?i)unreleased|not yet released|upcoming|in development|pending|\btbd\b|未发布"
MAX_START_LINE = 100
MAX_BYTES = 2_000_000
MAX_TOKENS = 600


class Changelog(Struct, frozen=True):
    path: Path

    def attach(self, bundle: Bundle, tokens: int) -> None:
        if not (file := bundle.open(self.path)) or not (span := unreleased(file.lines)):
            return
        (first, last), tokens = span, min(tokens, MAX_TOKENS)
        lines, spans = file.lines[first - 1 : last], [span]
        if estimate_tokens("\n".join(lines)) + FRAME_TOKENS > tokens:  # entries go at either end
            head, tail = (len(fitting(side, tokens // 3)) for side in (lines, lines[::-1]))
            spans = [(first, first + head - 1), (last - tail + 1, last)] if head and tail else []
        bundle.add_spans(file, spans, NAMED)


def find_changelog(root: Path) -> Changelog | None:
    for folder in filter(os.path.isdir, (root, root / "docs")):
        for name in sorted(name for name in os.listdir(folder) if re.fullmatch(NAME, name)):
            try:
                file = TextFile(folder / name, read_bytes(folder / name, MAX_BYTES))
            except ToolError:
                continue
            if unreleased(file.lines):
                return Changelog(folder / name)
    return None


def unreleased(lines: Sequence[str]) -> Span | None:
    """From the section's heading to the next release's, which shows where the section ends."""
    headings = _headings(lines)
    for at, style in headings:
        if at > MAX_START_LINE:
            break
        below = (line.strip(" *_().") for line in lines[at + 1 : at + 4])
        if re.search(UNRELEASED, lines[at]) or any(re.fullmatch(UNRELEASED, b) for b in below):
            ends = (end for end, other in headings if style.startswith(other))
            return at + 1, next(ends, len(lines) - 1) + 1
    return None


def _headings(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields each heading's index, and the marks before it or the character that underlines it."""
    is_code = False
    for at, line in enumerate(lines):
        is_code ^= line.startswith("```")
        below = lines[at + 1] if at + 1 < len(lines) else ""
        if not is_code and (marks := re.match(r"(#+|=+) +\S", line)):
            yield at, marks[1]
        elif not is_code and line.strip() and re.fullmatch(r"([=~^*+-])\1{2,} *", below):
            yield at, f"under {below[0]}"
