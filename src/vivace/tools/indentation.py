"""Finds text that differs from a file only in its indentation, and gives new text the file's."""

from bisect import bisect_right
from collections import Counter
from itertools import pairwise

from vivace.tools.replacing import BLANKS, Range, line_starts, occurrences, split_bom

TAB_COLUMNS = 4


class Reindenting:
    """One place that matches but for its indentation, and how the model's indents map to it."""

    def __init__(self, place: Range, indents: dict[int, str], level: str, columns: int) -> None:
        self.place = place
        self._indents = indents  # the file's, by the width of the model's
        self._level, self._columns = level, columns  # one level in the file, and for the model

    def apply(self, text: str, *, starts_line: bool = False) -> str:
        """Returns the model's text in the file's style. It may start within a line."""
        first, *rest = text.split("\n")
        first = self._line(first) if starts_line or _indent(first) else first
        return "\n".join([first, *map(self._line, rest)])

    def _line(self, line: str) -> str:
        if not line.strip():
            return line
        width = _width(line)
        base = max((known for known in self._indents if known <= width), default=min(self._indents))
        levels, spaces = divmod(width - base, self._columns)
        indent = self._indents[base] + self._level * levels
        indent = indent[: max(len(indent) + min(levels, 0) * len(self._level), 0)]
        return indent + " " * spaces + line.lstrip(BLANKS)


def reindenting(source: str, old: str, new: str) -> Reindenting | None:
    """Finds `old` if it occurs once, with its lines nested in the same way as in the file."""
    bom, source = split_bom(source)
    lines, quoted = source.split("\n"), old.split("\n")
    view, bare = [_bare(line) for line in lines], "\n".join(map(_bare, quoted))
    if not bare.strip() or len(found := occurrences("\n".join(view), bare)) != 1:
        return None
    view_starts, starts = line_starts(view), line_starts(lines)
    first, last = (bisect_right(view_starts, offset) - 1 for offset in found[0])
    start, end = found[0][0] - view_starts[first], found[0][1] - view_starts[last]
    pairs = list(zip(quoted, lines[first : last + 1], strict=True))
    if not _indent(quoted[0]):  # it starts at a word, and so says nothing of that line's indent
        start, pairs = start + len(_indent(lines[first])), pairs[1:]
    elif start:
        return None
    end += len(_indent(lines[last])) if quoted[-1] else 0
    indents = sorted({(_width(own), _indent(real)) for own, real in pairs if own.strip()})
    steps = pairwise(indents)
    if not indents or any(a == b or _width(one) >= _width(two) for (a, one), (b, two) in steps):
        return None
    place = len(bom) + starts[first] + start, len(bom) + starts[last] + end
    level = _level([indent for _, indent in indents], lines)
    return Reindenting(place, dict(indents), level, _columns([*quoted, *new.split("\n")]))


def _level(matched: list[str], lines: list[str]) -> str:
    """One level of a file's indentation. The matched lines decide between tabs and spaces."""
    indents = [_indent(line) for line in lines if line.strip()]
    if "\t" in ("".join(matched) or "".join(indents)):
        return "\t"
    steps = Counter(len(b) - len(a) for a, b in pairwise(indents) if len(b) > len(a) + 1)
    return " " * (steps.most_common(1)[0][0] if steps else TAB_COLUMNS)


def _columns(lines: list[str]) -> int:
    """The width of one level in the model's text. An odd width is alignment, as in a comment."""
    if any("\t" in _indent(line) for line in lines):
        return TAB_COLUMNS
    widths = {_width(line) for line in lines if line.strip()}
    return next(size for size in (8, 4, 2) if all(w % size == 0 for w in widths if w % 2 == 0))


def _bare(line: str) -> str:
    return line.strip(BLANKS + "\r")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


def _width(line: str) -> int:
    return len(_indent(line).expandtabs(TAB_COLUMNS))
