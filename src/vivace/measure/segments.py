"""Divides a turn's wall time among the things that it waited for."""

from collections.abc import Iterator, Mapping
from typing import get_args

from vivace.store.decisions import Part, RoundEntry, TurnRecord

Segment = tuple[Part, float, float]  # what was running, and its start and end in milliseconds

# In order of priority. Where segments overlap, as a call can with decoding, the first one wins.
PARTS: tuple[Part, ...] = get_args(Part)
NAMES: dict[Part, str] = {
    "waiting": "waiting for the model to start",
    "decoding": "the model writing",
    "retry": "trying again after a failure",
    "tools": "running tools",
    "approval": "waiting for you",
    "own": "Vivace itself",
}


def of_round(entry: RoundEntry) -> Iterator[Segment]:
    first = entry.end_ms if entry.first_token_ms is None else entry.first_token_ms
    if entry.retries or entry.fallback_reason:
        yield "retry", entry.start_ms, entry.sent_ms
    yield "waiting", entry.sent_ms, first
    yield "decoding", first, entry.end_ms


def divided(turn: TurnRecord) -> list[Segment]:
    """Splits the whole turn into ordered segments, with no gaps and no overlaps."""
    segments: list[Segment] = [("own", 0, turn.total_ms)]
    segments += (segment for entry in turn.rounds for segment in of_round(entry))
    segments += (("tools", call.start_ms, call.end_ms) for call in turn.calls)
    segments += (("approval", start, end) for start, end in turn.approvals_ms)
    edges = sorted(
        (min(ms, turn.total_ms), step, part)
        for part, start, end in segments
        for ms, step in ((start, 1), (end, -1))
        if end > start
    )
    out: list[Segment] = []
    running, before = dict.fromkeys(PARTS, 0), 0.0
    for ms, step, part in edges:
        if ms > before:
            out.append((next(p for p in PARTS if running[p]), before, ms))
        running[part] += step
        before = ms
    return out


def percentages(parts_ms: Mapping[Part, float]) -> dict[Part, int]:
    """Each part's share in whole percent, rounded so that they add up to 100."""
    whole = sum(parts_ms.values())
    exact = {part: 100 * ms / whole for part, ms in parts_ms.items() if ms}
    shares = {part: int(share) for part, share in exact.items()}
    nearest_first = sorted(exact, key=lambda part: shares[part] - exact[part])
    for part in nearest_first[: 100 - sum(shares.values())]:
        shares[part] += 1
    return shares


def totals(turn: TurnRecord) -> dict[Part, float]:
    sums: dict[Part, float] = {}
    for part, start, end in divided(turn):
        sums[part] = sums.get(part, 0) + end - start
    return {part: round(ms, 1) for part, ms in sums.items()}
