"""Ranges of lines."""

from collections.abc import Iterable

Span = tuple[int, int]  # the first and the last line, counted from 1


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and joins those that overlap or touch."""
    out: list[Span] = []
    for first, last in sorted(spans):
        if out and first <= out[-1][1] + 1:
            out[-1] = out[-1][0], max(last, out[-1][1])
        else:
            out.append((first, last))
    return out


def listed_spans(spans: Iterable[Span]) -> str:
    """Names lines for the user, as in "3-5,9"."""
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def without(spans: Iterable[Span], removed: Iterable[Span]) -> list[Span]:
    """The lines of `spans` that are not in `removed`."""
    left = merged(spans)
    for start, end in removed:
        before = [(first, min(last, start - 1)) for first, last in left if first < start]
        after = [(max(first, end + 1), last) for first, last in left if last > end]
        left = before + after
    return left
