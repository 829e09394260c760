"""Wraps styled lines, and crops the live ones to the rows that the screen has for them."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, pairwise

from vivace.frontends.terminal.text.lines import Line, columns, split, word_breaks


def width_of(line: Line) -> int:
    return sum(columns(fragment[1]) for fragment in line)


def word_wrapped(line: Line, width: int) -> list[Line]:
    """Wraps between words. A longer word is left for the terminal to wrap, so it copies whole."""
    text = "".join(fragment[1] for fragment in line)
    starts = [0, *word_breaks(text, width)]
    ends = [start + len(text[start:end].rstrip(" ")) for start, end in pairwise(starts)]
    return sliced(line, list(zip(starts, [*ends, len(text)], strict=True)))


def sliced(line: Line, spans: list[tuple[int, int]]) -> list[Line]:
    """The characters in each span of a line, with their styles."""
    offsets = [0, *accumulate(len(fragment[1]) for fragment in line)]
    return [
        [
            (line[at][0], line[at][1][max(start - offsets[at], 0) : end - offsets[at]])
            for at in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end))
        ]
        for start, end in spans
    ]


def last_rows(lines: list[Line], width: int, height: int) -> list[Line]:
    """The last `height` rows after wrapping, so that the newest text stays in sight."""
    rows: list[Line] = []
    for line in reversed(lines):
        if len(rows) >= height:
            break
        rows[:0] = split(line, width)
    return rows[-height:]
