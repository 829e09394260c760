"""Lays out a table of Markdown: in columns where its words fit, or else one cell to a line."""

import re
from itertools import zip_longest

from vivace.frontends.terminal.lines import DIM, Line
from vivace.frontends.terminal.markdown_spans import styled
from vivace.frontends.terminal.rows import width_of, word_wrapped

GAP = "  "
CELL = r"((?:\\.|`[^`]*`|[^|])*+)\|"  # a bar within code divides nothing


def is_divider(line: str) -> bool:
    """Whether this is the line of dashes under a table's heading."""
    return "|" in line and all(re.fullmatch(":?-+:?", cell) for cell in _cells(line))


def table(source: list[str], width: int, *, has_heading: bool = True) -> list[Line]:
    """Draws a heading, a divider and rows. A row may have more cells than the heading."""
    heading = [styled(cell, "bold") for cell in _cells(source[0])]
    body = [[styled(cell) for cell in _cells(row)] for row in source[2:]]
    widths = _widths(list(zip_longest(heading, *body, fillvalue=Line())), width)
    if not widths:
        return _records(heading, body, width)
    aligns = _cells(source[1])
    rule: list[Line] = [[(DIM, "─" * each)] for each in widths]
    rows = [heading, rule, *body] if has_heading else body
    return [line for row in rows for line in _row(row, widths, aligns)]


def _cells(row: str) -> list[str]:
    cells = re.findall(CELL, row.strip().removeprefix("|") + " |")
    if len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _widths(columns: list[tuple[Line, ...]], width: int) -> list[int]:
    """Narrows the widest columns until all fit. Returns nothing if that would split a word."""
    room = width - len(GAP) * (len(columns) - 1)
    widths = [min(max(map(width_of, column)), width) for column in columns]
    if sum(widths) < room:
        return widths
    least = [max(map(_longest_word, column)) for column in columns]
    if sum(least) > room:
        return []
    while sum(widths) > room:
        widths[max((each, at) for at, each in enumerate(widths) if each > least[at])[1]] -= 1
    return widths


def _longest_word(cell: Line) -> int:
    return max(width_of(word) for word in word_wrapped(cell, 1))


def _row(cells: list[Line], widths: list[int], aligns: list[str]) -> list[Line]:
    lines: list[Line] = []
    for parts in zip_longest(*map(word_wrapped, cells, widths), fillvalue=Line()):
        line: Line = []
        column = 0
        for part, width, align in zip(parts, widths, [*aligns, *[""] * len(parts)], strict=False):
            spare = width - width_of(part) if align.endswith(":") else 0
            start = column + (spare // 2 if align.startswith(":") else spare)
            line += [("", " " * (start - width_of(line))), *part] if part else []
            column += width + len(GAP)
        lines.append(line)
    return lines


def _records(heading: list[Line], body: list[list[Line]], width: int) -> list[Line]:
    lines: list[Line] = []
    for row in body or [[]]:
        lines.append([])
        for name, cell in zip_longest(heading, row, fillvalue=Line()):
            lines += word_wrapped([*name, ("", ": "), *cell] if name else cell, width)
    return lines[1:]
