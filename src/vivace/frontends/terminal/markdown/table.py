"""Lays out a table of Markdown: in columns where its words fit, or else one cell to a line."""

import re
import sys
from itertools import zip_longest

from prompt_toolkit.formatted_text.utils import split_lines

from vivace.frontends.terminal.markdown.spans import styled
from vivace.frontends.terminal.text.lines import DIM, Line
from vivace.frontends.terminal.text.wrapping import width_of, word_wrapped

GAP = "  "
CELL = r"((?:\\.|`[^`]*`|[^|])*+)\|"  # a bar within code divides nothing
BREAK = r"(?i)(`[^`]*`)|\s*<br ?/?>\s*"  # the only way to begin a new line in a cell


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
    cells = [cell.strip().replace("\\|", "|") for cell in cells]
    return [re.sub(BREAK, lambda found: found[1] or "\n", cell) for cell in cells]


def _wrapped(cell: Line, width: int) -> list[Line]:
    if not any("\n" in fragment[1] for fragment in cell):
        return word_wrapped(cell, width)
    return [row for line in split_lines(cell) for row in word_wrapped(line, width)]


def _widths(columns: list[tuple[Line, ...]], width: int) -> list[int]:
    """Narrows the widest columns until all fit. Returns nothing if that would split a word."""
    room = width - len(GAP) * (len(columns) - 1)
    widths = [min(max(_widest(cell, sys.maxsize) for cell in column), width) for column in columns]
    if sum(widths) < room:
        return widths
    least = [max(_widest(cell, 1) for cell in column) for column in columns]
    if sum(least) > room:
        return []
    while sum(widths) > room:
        widths[max((each, at) for at, each in enumerate(widths) if each > least[at])[1]] -= 1
    return widths


def _widest(cell: Line, width: int) -> int:
    """The width of a cell's widest row, when it is wrapped."""
    return max(map(width_of, _wrapped(cell, width)))


def _row(cells: list[Line], widths: list[int], aligns: list[str]) -> list[Line]:
    lines: list[Line] = []
    for parts in zip_longest(*map(_wrapped, cells, widths), fillvalue=Line()):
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
            lines += _wrapped([*name, ("", ": "), *cell] if name else cell, width)
    return lines[1:]
