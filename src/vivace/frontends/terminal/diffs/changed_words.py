"""Finds which words of a diff's lines have changed, at a cost that is bounded for each line."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from vivace.frontends.terminal.diffs.parsing import REMARK, Row
from vivace.frontends.terminal.text.lines import Range

MAX_COMPARED_WORDS = 150  # of a line, once the start and end that it keeps are taken off
MAX_COMPARED_CHARS, MAX_LIKENED_CHARS = 8_000, 1_000
MAX_PAIRING_DISTANCE = 4
MIN_LIKENESS = 0.4
WORD = r"[A-Za-z0-9_\u00c0-\u052f]+|."  # each space, and each Chinese character, is a word


def similar_rows(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Pairs each removed row with the most similar of the added rows that are near its place."""
    blocks = groupby(range(len(rows)), lambda at: rows[at].sign in ("+", "-", REMARK))
    for is_change, group in blocks:
        block = list(group) if is_change else []
        added = [at for at in block if rows[at].sign == "+"]
        for old in (at for at in block if rows[at].sign == "-"):
            likeness = {at: _likeness(rows[old], rows[at]) for at in added[:MAX_PAIRING_DISTANCE]}
            best = max(likeness, key=likeness.__getitem__, default=None)
            if best is not None and (likeness[best] >= MIN_LIKENESS or len(block) == 2):
                added = added[added.index(best) + 1 :]
                yield old, best


def _likeness(*rows: Row) -> float:
    old, new = (set(re.findall(r"\w+|\S", row.text[:MAX_LIKENED_CHARS])) for row in rows)
    return 2 * len(old & new) / (len(old) + len(new)) if old or new else 1


def changed_ranges(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """The ranges of each line that the other lacks. There are none if no word is kept."""
    if max(len(old), len(new)) > MAX_COMPARED_CHARS:
        return [], []
    a, b = re.findall(WORD, old), re.findall(WORD, new)
    start = _shared(a, b)
    # Taking the end off could pair the wrong brackets, so it is done only where it saves time.
    is_long = max(len(a), len(b)) - start > MAX_COMPARED_WORDS
    end = _shared(a[start:][::-1], b[start:][::-1]) if is_long else 0
    middles = a[start : len(a) - end], b[start : len(b) - end]
    if max(map(len, middles)) > MAX_COMPARED_WORDS:
        blocks = []
    else:
        blocks = SequenceMatcher(None, *middles, autojunk=False).get_matching_blocks()
    # A space that two changed words have between them is not worth a break in the mark.
    kept = [
        (start + i, start + j, n)
        for i, j, n in blocks
        if "".join(middles[0][i : i + n]).strip() or (n and start + i + n == len(a))
    ]
    kept = [(0, 0, start), *kept, (len(a) - end, len(b) - end, end)]
    if old.strip() and new.strip() and not any("".join(a[i : i + n]).strip() for i, _, n in kept):
        return [], []
    return _between(a, [(i, n) for i, _, n in kept]), _between(b, [(j, n) for _, j, n in kept])


def _shared(a: list[str], b: list[str]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _between(words: list[str], kept: list[tuple[int, int]]) -> list[Range]:
    """The ranges of characters between the runs of words that are kept."""
    gaps = ((at + size, end) for (at, size), (end, _) in pairwise(kept))
    return [(len("".join(words[:a])), len("".join(words[:b]))) for a, b in gaps if a < b]
