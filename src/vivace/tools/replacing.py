"""Replaces text in a file, keeping its BOM, its line endings and all other bytes.

The model writes LF and may miss spaces at the end of a line, so matching is done on a view of the
file that lacks those. Only the ends of lines differ, so a line and column mean the same in both.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from itertools import accumulate

from vivace.core.tool import ToolError

BOM = "\ufeff"
BLANKS = " \t"
Span = tuple[int, int]


def replaced(source: str, old: str, new: str, *, every: bool) -> str | None:
    """Returns the source with `old` replaced by `new`, or None if `old` is not there.

    Raises ToolError if it occurs more than once and `every` is not set.
    """
    bom, source = _split_bom(source)
    old, new = (_split_bom(text)[1].replace("\r\n", "\n") for text in (old, new))
    lines = source.split("\n")
    view = source.replace("\r\n", "\n").split("\n")
    spans = _occurrences("\n".join(view), old)
    if len(spans) > 1 and not every:
        message = f"old_string occurs {len(spans)} times. Add nearby lines, or set replace_all."
        raise ToolError("ambiguous", message)
    if not spans:
        view = [line.rstrip(BLANKS) for line in view]
        if len(spans := _loose_occurrences("\n".join(view), old)) != 1:
            return None
    starts, view_starts = _starts(lines), _starts(view)
    pieces, done = [bom], 0
    for span in spans:
        rows = [bisect_right(view_starts, offset) - 1 for offset in span]
        start, end = (starts[r] + at - view_starts[r] for r, at in zip(rows, span, strict=True))
        pieces += (
            source[done:start],
            _keeping_shared_lines(source[start:end], old, new, _ending(lines, rows[0])),
        )
        done = end
    return "".join(pieces) + source[done:]


def rewritten(source: str, new: str) -> str:
    """Returns `new` as a file's whole text, with the BOM and line endings of `source`."""
    if not source or not new:
        return new
    bom, source = _split_bom(source)
    if "\n" in source:
        ending = "\r\n" if 2 * source.count("\r\n") > source.count("\n") else "\n"
        as_read = source.encode(errors="surrogateescape").decode(errors="replace")
        new = _keeping_shared_lines(
            source, as_read.replace("\r\n", "\n"), new.replace("\r\n", "\n"), ending
        )
    return bom + new.removeprefix(bom)


def _split_bom(text: str) -> tuple[str, str]:
    return (BOM, text[1:]) if text.startswith(BOM) else ("", text)


def _starts(lines: list[str]) -> list[int]:
    return list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))


def _ending(lines: list[str], row: int) -> str:
    """Returns this line's ending. The last line has none, so it takes that of the one before."""
    return "\r\n" if lines[min(row, len(lines) - 2)].endswith("\r") else "\n"


def _occurrences(text: str, wanted: str) -> list[Span]:
    spans: list[Span] = []
    while wanted and (start := text.find(wanted, spans[-1][1] if spans else 0)) >= 0:
        spans.append((start, start + len(wanted)))
    return spans


def _loose_occurrences(text: str, old: str) -> list[Span]:
    *whole, last = old.split("\n")
    wanted = "\n".join([*(line.rstrip(BLANKS) for line in whole), last])
    # Blanks at the very end count as trailing only if the file's line ends there too.
    return _occurrences(text, wanted) or [
        (start, end)
        for start, end in _occurrences(text, wanted.rstrip(BLANKS))
        if text[end : end + 1] in ("", "\n")
    ]


def _keeping_shared_lines(actual: str, old: str, new: str, ending: str) -> str:
    """Returns `new`, with the bytes from `actual` for each line that it shares with `old`."""
    kept: defaultdict[str, deque[str]] = defaultdict(deque)
    for line, as_stored in zip(old.split("\n")[:-1], actual.split("\n"), strict=False):
        kept[line].append(as_stored + "\n")
    *whole, last = new.split("\n")
    return "".join(kept[line].popleft() if kept[line] else line + ending for line in whole) + last
