"""Wraps styled lines, and crops the live ones to the rows that the screen has for them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from prompt_toolkit.utils import get_cwidth

from vivace.frontends.terminal.lines import Line

# Chinese and Japanese have no spaces, so a row may end after any character, if no stop follows.
UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uff60"
WORD = f"[{UNSPACED}][，。、；：！？）」]*|[^ {UNSPACED}]+"


def width_of(line: Line) -> int:
    return sum(_columns(fragment[1]) for fragment in line)


def word_wrapped(line: Line, width: int) -> list[Line]:
    """Wraps between words. A longer word is left for the terminal to wrap, so it copies whole."""
    text = "".join(fragment[1] for fragment in line)
    starts = [0, *_word_breaks(text, width)]
    offsets = [0, *accumulate(len(fragment[1]) for fragment in line)]

    def row(start: int, end: int) -> Line:
        within = range(bisect_right(offsets, start) - 1, bisect_left(offsets, end))
        return [
            (line[at][0], text[max(start, offsets[at]) : min(end, offsets[at + 1])])
            for at in within
        ]

    ends = [start + len(text[start:end].rstrip(" ")) for start, end in pairwise(starts)]
    return list(map(row, starts, [*ends, len(text)]))


def _word_breaks(text: str, width: int) -> Iterator[int]:
    """Yields the position of each word that begins a new row."""
    used = end = 0
    for word in re.finditer(WORD, text):
        size = _columns(word[0])
        used += word.start() - end + size
        if used > width and end:
            yield word.start()
            used = size
        end = word.end()


def _columns(text: str) -> int:
    return len(text) if text.isascii() else sum(map(get_cwidth, text))


def last_rows(lines: list[Line], width: int, height: int) -> list[Line]:
    """The last `height` rows after wrapping, so that the newest text stays in sight."""
    rows: list[Line] = []
    for line in reversed(lines):
        if len(rows) >= height:
            break
        rows[:0] = _rows(line, width)
    return rows[-height:]


def _rows(line: Line, width: int) -> list[Line]:
    if width_of(line) <= width:
        return [line]
    rows: list[Line] = [[]]
    used = 0
    for style, text, *_ in line:
        start = 0
        for at, size in enumerate(map(get_cwidth, text)):
            if used + size > width:
                rows[-1].append((style, text[start:at]))
                rows.append([])
                start, used = at, 0
            used += size
        rows[-1].append((style, text[start:]))
    return rows
