"""Which lines of a file to show. Blocks are found by indentation, so any language will do."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from vivace.core.spans import Span, merged, without

MAX_BLOCK_LINES = 60
MARGIN = 4
MAX_COMPARED_LINES = 20_000
CLOSERS = ("}", ")", "]", "end", "</")


def around(lines: Sequence[str], first: int, last: int) -> Span:
    return max(first - MARGIN, 1), min(last + MARGIN, len(lines))


def enclosing(lines: Sequence[str], number: int) -> Span:
    """The largest block that holds the line and is not too long, or else its neighbours."""
    at = min(max(number, 1), len(lines)) - 1
    first, last = around(lines, at + 1, at + 1)
    depth = _depth(lines[at]) + 1
    for head in range(at, max(at - MAX_BLOCK_LINES, -1), -1):
        line = lines[head]
        if not line.strip() or line.lstrip().startswith(CLOSERS) or _depth(line) >= depth:
            continue
        depth, end = _depth(line), _block_end(lines, head)
        if end - head >= MAX_BLOCK_LINES:
            if head == at:  # a long definition: its start is worth more than its neighbours
                last = head + MAX_BLOCK_LINES
            break
        first, last = min(first, head + 1), max(last, end + 1)
    return first, last


def joined(lines: Sequence[str], spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and joins those that only blank lines separate."""
    apart = merged(spans)
    gaps = ((one[1], other[0]) for one, other in pairwise(apart))
    return merged([*apart, *((a, b) for a, b in gaps if not "".join(lines[a : b - 1]).strip())])


def with_gaps(lines: Sequence[str], spans: Sequence[Span]) -> str:
    """The text of the spans, with a mark in the place of the lines that the model already has."""
    parts = []
    for first, last in sorted([*spans, *without([(1, len(lines))], spans)]):
        if (first, last) in spans:
            parts += [f"[Lines {first}-{last} of {len(lines)}]", *lines[first - 1 : last]]
        else:
            parts.append(f"[Lines {first}-{last} were sent above]")
    return "\n".join(parts)


def closest(lines: Sequence[str], text: str) -> Span | None:
    """Where the file is most like the text."""
    from difflib import get_close_matches

    wanted = [line.strip() for line in text.splitlines()]
    if not any(wanted):
        return None
    anchor = max(wanted, key=len)
    stripped = [line.strip()[:200] for line in lines[:MAX_COMPARED_LINES]]
    found = [anchor] if anchor in stripped else get_close_matches(anchor[:200], stripped, 1, 0.5)
    if not found:
        return None
    first = stripped.index(found[0]) - wanted.index(anchor) + 1
    return around(lines, first, first + len(wanted) - 1)


def _block_end(lines: Sequence[str], head: int) -> int:
    end = head
    for at in range(head + 1, min(head + 2 * MAX_BLOCK_LINES, len(lines))):
        line = lines[at]
        if not line.strip():
            continue
        is_edge = _depth(line) == _depth(lines[head]) and line.lstrip().startswith((*CLOSERS, "{"))
        if _depth(line) <= _depth(lines[head]) and not is_edge:
            break
        end = at
    return end


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
