"""Builds styled lines. Everything that is drawn on the terminal takes this form."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.utils import get_cwidth

from vivace.core.text import printable

Line = StyleAndTextTuples
Range = tuple[int, int]  # of characters, as in a slice

# The terminal's own palette only, so that light and dark themes both work. Warnings are not
# yellow, which is lost on white.
DIM, ACCENT, GOOD, BAD, WARN = "dim", "ansicyan", "ansigreen", "ansired", "ansimagenta"
INDENT = "    "  # of what belongs to a call
# Chinese and Japanese have no spaces, so a row may end after any character, if no stop follows.
UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60"
WORD = f"[{UNSPACED}][，。、；：！？）」]*|[^ {UNSPACED}]+"


def shown(text: str) -> str:
    """Makes text safe to draw: no control characters, no tabs and no CRLF."""
    return printable(text.replace("\r\n", "\n")).expandtabs(4)


def plain(text: str, style: str = "") -> list[Line]:
    return [[(style, line)] for line in shown(text).split("\n")]


def wrapped(text: str, width: int, style: str = "") -> list[Line]:
    """Wraps Vivace's own text. Paths and URLs stay whole, and a table keeps its last column."""
    rows = []
    for line in shown(text).split("\n"):
        if columns(line) <= width or not line.strip():
            rows.append(line)
            continue
        column = max((gap.end() for gap in re.finditer("  +", line[: width // 2])), default=0)
        starts = [0, *word_breaks(line, width, column), len(line)]
        rows += (" " * column * bool(a) + line[a:b].rstrip(" ") for a, b in pairwise(starts))
    return [[(style, row)] for row in rows]


def word_breaks(text: str, width: int, hang: int = 0) -> Iterator[int]:
    """Yields the position of each word that begins a new row. Those are indented by `hang`."""
    used = end = 0
    for word in _words(text):
        size = columns(word[0])
        used += word.start() - end + size
        if used > width and end:
            yield word.start()
            used = hang + size
        end = word.end()


def text_of(line: Line) -> str:
    return "".join(fragment[1] for fragment in line)


def columns(text: str) -> int:
    """The width of text on the screen. A Chinese character takes two columns."""
    return len(text) if text.isascii() else sum(map(get_cwidth, text))


def split(line: Line, width: int) -> list[Line]:
    """Breaks a line into rows of `width` columns, wherever that falls."""
    rows: list[Line] = [[]]
    room = width
    for style, text, *_ in line:
        start = 0
        while (end := start + _fitting(text[start : start + 2 * room + 1], room)) < len(text):
            end = max(end, start + (room == width))  # a character that is wider than a row
            rows[-1].append((style, text[start:end]))
            rows.append([])
            start, room = end, width
        rows[-1].append((style, text[start:]))
        room -= columns(text[start:])
    return rows


def hanging(line: Line, width: int, hang: str = INDENT) -> list[Line]:
    """Wraps a line between words where it can, and indents the rows after the first."""
    text, rows, start = text_of(line), list[Line](), 0
    while start < len(text) or not rows:
        indent = hang if rows else ""
        room = max(width - len(indent), 2)
        end = start + _fitting(text[start : start + 2 * room], room)
        if end < len(text):
            end = start + _row_end(text[start : end + width], end - start, width - len(hang))
        rows.append([("", indent), *_part(line, start, end)])
        start = end
    return rows


def _row_end(text: str, end: int, room: int) -> int:
    """Moves the end of a row back to the start of a word, unless no row has `room` for that."""
    for word in _words(text):
        # A space goes with its word, or it would indent the next row.
        if word.start() < end < word.end() + text.startswith(" ", word.end()):
            is_movable = text[: word.start()].strip() and columns(word[0]) <= room
            return word.start() if is_movable else end
    return end


def _words(text: str) -> Iterator[re.Match[str]]:
    return re.finditer("[^ ]+" if text.isascii() else WORD, text)  # that one compiles slowly


def restyled(line: Line, ranges: Iterable[Range], style: str) -> Line:
    """Gives another style to some ranges of a line, which are in order and do not overlap."""
    out: Line = []
    text, done = text_of(line), 0
    for start, end in ranges:
        out += [*_part(line, done, start), (style, text[start:end])]
        done = end
    return out + _part(line, done, len(text))


def _part(line: Line, start: int, end: int) -> Line:
    out: Line = []
    for style, text, *_ in line:
        if piece := text[max(start, 0) : max(end, 0)]:
            out.append((style, piece))
        start, end = start - len(text), end - len(text)
    return out


def _fitting(text: str, width: int) -> int:
    """How many of the text's first characters fit in `width` columns."""
    if text.isascii():
        return max(min(len(text), width), 0)
    return bisect_right(list(accumulate(map(get_cwidth, text))), width)


def prefixed(lines: Iterable[Line], first: tuple[str, str]) -> list[Line]:
    """Puts a mark before the first line, and indents the others to match."""
    indent = ("", " " * len(first[1]))
    return [[indent if number else first, *line] for number, line in enumerate(lines)]


def indented(lines: Iterable[Line], width: int, *, is_code: bool) -> Iterator[Line]:
    """Indents lines under a call's heading, and wraps them. Only code breaks in mid-word."""
    room = max(width - len(INDENT), 2)
    for line in lines:
        for row in split(line, room) if is_code else hanging(line, room, ""):
            yield [("", INDENT), *row]


def one_line(text: str, width: int, mark: str = "…") -> str:
    """Truncates text to one line of `width` columns, and marks the cut."""
    text = shown(" ".join(text[: 4 * width].split("\n")))
    return text if columns(text) < width else text[: _fitting(text, width - len(mark))] + mark


def joined(lines: Iterable[Line]) -> Line:
    return [fragment for line in lines for fragment in (("", "\n"), *line)][1:]


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds) // 60} min {int(seconds) % 60} s"
