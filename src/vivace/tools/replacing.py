"""Finds, replaces and inserts text in a file, keeping its BOM, line endings and all other bytes.

The model writes LF and may miss spaces at the end of a line, so matching is done on a view of the
file that lacks those. Only the ends of lines differ, so a line and column mean the same in both.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from itertools import accumulate
from typing import NamedTuple

BOM = "\ufeff"
BLANKS = " \t"
Range = tuple[int, int]  # offsets in a text, as in a slice


class Splice(NamedTuple):
    """A text that takes the place of `source[start:end]`."""

    start: int
    end: int
    text: str


def find(source: str, wanted: str, *, is_loose: bool = False, start: int = 0) -> list[Range]:
    """Returns where `wanted` occurs. A loose match may differ in the blanks that end a line."""
    start = max(start, len(split_bom(source)[0]))
    source, wanted = source[start:], _plain(wanted)
    view = source.replace("\r\n", "\n").split("\n")
    if is_loose:
        view = [line.rstrip(BLANKS) for line in view]
    found = (_loose_occurrences if is_loose else occurrences)("\n".join(view), wanted)
    starts, view_starts = line_starts(source.split("\n")), line_starts(view)

    def in_source(offset: int) -> int:
        row = bisect_right(view_starts, offset) - 1
        return start + starts[row] + offset - view_starts[row]

    return [(in_source(first), in_source(end)) for first, end in found]


def replacement(source: str, place: Range, old: str, new: str) -> Splice:
    """Puts `new` in the place of `old`, which is how the model knows the text there."""
    start, end = place
    ending = _ending(source, start)
    return Splice(
        start, end, _keeping_shared_lines(source[start:end], _plain(old), _plain(new), ending)
    )


def insertion_before(source: str, place: Range, new: str) -> Splice:
    """Puts `new` as whole lines before the first line that the place touches."""
    start, end = place
    after_break = source.find("\n", start) + 1
    # A newline that only says "at the start of a line" does not touch the line that it ends.
    if source[start:after_break] in ("\n", "\r\n") and after_break < end:
        at = start if start == _line_start(source, start) else after_break
    else:
        at = _line_start(source, start)
    return Splice(at, at, _whole_lines(new, _ending(source, at)))


def insertion_after(source: str, place: Range, new: str) -> Splice:
    """Puts `new` as whole lines after the last line that the place touches."""
    last = max(place[1] - 1, 0)
    at, ending = source.find("\n", last) + 1 or len(source), _ending(source, last)
    text = _whole_lines(new, ending)
    if split_bom(source)[1] and source[at - 1] != "\n":  # the file still ends without a newline
        text = (ending + text).removesuffix(ending) if text else ""
    return Splice(at, at, text)


def unique_tail(source: str) -> Range:
    """The last lines of a text: enough of them that they occur only once."""
    start, view = len(source.rstrip()), as_read(source)
    while (start := _line_start(source, start)) > len(split_bom(source)[0]):
        tail = as_read(source[start:])
        if view.find(tail) == len(view) - len(tail):
            break
        start = max(2 * start - len(source), 0)
    return start, len(source)


def rewritten(source: str, new: str) -> str:
    """Returns `new` as a file's whole text, with the BOM and line endings of `source`."""
    if not source or not new:
        return new
    bom, source = split_bom(source)
    if "\n" in source:
        ending = "\r\n" if 2 * source.count("\r\n") > source.count("\n") else "\n"
        new = _keeping_shared_lines(source, as_read(source), new.replace("\r\n", "\n"), ending)
    return bom + new.removeprefix(bom)


def as_read(text: str) -> str:
    """A part of a file as the model sees it: with LF, and U+FFFD for bytes that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace").replace("\r\n", "\n")


def split_bom(text: str) -> tuple[str, str]:
    return (BOM, text[1:]) if text.startswith(BOM) else ("", text)


def line_starts(lines: list[str]) -> list[int]:
    return list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))


def _plain(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")


def _whole_lines(text: str, ending: str) -> str:
    text = _plain(text)
    return (text.removesuffix("\n") + "\n").replace("\n", ending) if text else ""


def _line_start(source: str, at: int) -> int:
    return source.rfind("\n", 0, at) + 1 or int(source.startswith(BOM))


def _ending(source: str, at: int) -> str:
    """Returns this line's ending. The last line has none, so it takes that of the one before."""
    if (end := source.find("\n", at)) < 0:
        end = source.rfind("\n")
    return "\r\n" if end > 0 and source[end - 1] == "\r" else "\n"


def occurrences(text: str, wanted: str) -> list[Range]:
    found: list[Range] = []
    while wanted and (start := text.find(wanted, found[-1][1] if found else 0)) >= 0:
        found.append((start, start + len(wanted)))
    return found


def _loose_occurrences(text: str, old: str) -> list[Range]:
    *whole, last = old.split("\n")
    wanted = "\n".join([*(line.rstrip(BLANKS) for line in whole), last])
    # Blanks at the very end count as trailing only if the file's line ends there too.
    return occurrences(text, wanted) or [
        (start, end)
        for start, end in occurrences(text, wanted.rstrip(BLANKS))
        if text[end : end + 1] in ("", "\n")
    ]


def _keeping_shared_lines(actual: str, old: str, new: str, ending: str) -> str:
    """Returns `new`, with the bytes from `actual` for each line that it shares with `old`."""
    kept: defaultdict[str, deque[str]] = defaultdict(deque)
    for line, as_stored in zip(old.split("\n")[:-1], actual.split("\n"), strict=False):
        kept[line].append(as_stored + "\n")
    *whole, last = new.split("\n")
    return "".join(kept[line].popleft() if kept[line] else line + ending for line in whole) + last
