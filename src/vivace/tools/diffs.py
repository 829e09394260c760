"""Line diffs whose cost grows with the file's length, not with its square."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher

from vivace.core.text import well_formed

WINDOW = 500  # lines that difflib compares at once
CONTEXT = 3


class Diff(SequenceMatcher[str]):
    """The difference between two texts, compared a window of lines at a time."""

    def __init__(self, before: str, after: str) -> None:
        self.old, self.new = _lines(before), _lines(after)
        super().__init__()
        # Taken now, since grouping trims the cached opcodes in place.
        self._changes = [code for code in self.get_opcodes() if code[0] != "equal"]

    @property
    def spans(self) -> tuple[tuple[int, int], ...]:
        """The changed lines of the new text, from 1. For a removal, the line that follows it."""
        last = max(len(self.new), 1)
        return tuple((min(j + 1, last), min(max(k, j + 1), last)) for *_, j, k in self._changes)

    def old_line(self, number: int) -> int:
        """Where a line of the new text stood in the old, or else where its change begins."""
        shift = 0
        for _, i, i_end, j, j_end in self._changes:
            if number <= j:
                break
            if number <= j_end:
                return max(min(i + number - j, i_end), 1)
            shift = i_end - j_end
        return number + shift

    def unified(self, old_name: str, new_name: str) -> str:
        rows: list[str] = []
        for hunk in self.get_grouped_opcodes(CONTEXT):
            (_, i, _, j, _), (_, _, i_end, _, j_end) = hunk[0], hunk[-1]
            rows.append(f"@@ -{_range(i, i_end)} +{_range(j, j_end)} @@\n")
            for tag, i, i_end, j, j_end in hunk:
                rows += _marked(" " if tag == "equal" else "-", self.old[i:i_end])
                rows += _marked("+", [] if tag == "equal" else self.new[j:j_end])
        return well_formed(f"--- {old_name}\n+++ {new_name}\n{''.join(rows)}") if rows else ""

    def get_matching_blocks(self) -> list[Match]:
        old, new = self.old, self.new
        tail = _common(old[::-1], new[::-1], 0, 0)
        tail = min(tail, min(len(old), len(new)) - _common(old, new, 0, 0))
        old, new = old[: len(old) - tail], new[: len(new) - tail]
        blocks: list[Match] = []
        for block in (*_windowed(old, new), Match(len(old), len(new), tail)):
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == block[:2]:
                blocks[-1] = Match(last.a, last.b, last.size + block.size)
            elif block.size:
                blocks.append(block)
        return [*blocks, Match(len(self.old), len(self.new), 0)]


def _windowed(old: list[str], new: list[str]) -> Iterator[Match]:
    i = j = 0
    while i < len(old) and j < len(new):
        if size := _common(old, new, i, j):
            found = [Match(0, 0, size)]
        else:
            matcher = SequenceMatcher(None, old[i : i + WINDOW], new[j : j + WINDOW])
            found = matcher.get_matching_blocks()
            found = found[:-1] or found  # with no match, the empty last block skips the window
        yield from (Match(i + a, j + b, size) for a, b, size in found)
        i, j = i + found[-1].a + found[-1].size, j + found[-1].b + found[-1].size


def _common(old: list[str], new: list[str], i: int, j: int) -> int:
    most = min(len(old) - i, len(new) - j)
    return next((n for n in range(most) if old[i + n] != new[j + n]), most)


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
