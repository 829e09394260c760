"""Wraps the live lines, and crops them to the rows that the screen has for them."""

from prompt_toolkit.utils import get_cwidth

from vivace.frontends.terminal.lines import Line


def last_rows(lines: list[Line], width: int, height: int) -> list[Line]:
    """The last `height` rows after wrapping, so that the newest text stays in sight."""
    rows: list[Line] = []
    for line in reversed(lines):
        if len(rows) >= height:
            break
        rows[:0] = _rows(line, width)
    return rows[-height:]


def _rows(line: Line, width: int) -> list[Line]:
    if sum(get_cwidth(fragment[1]) for fragment in line) <= width:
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
