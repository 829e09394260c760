"""Lays a turn out as a waterfall chart, and renders that as text for the terminal."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from vivace.core.events import FINAL_SHORTCUTS
from vivace.core.text import counted, ellipsized
from vivace.measure import segments, wording
from vivace.measure.attachments import Sent
from vivace.measure.segments import Segment
from vivace.measure.timeline import Trace
from vivace.shortcuts.routing.route import OFF
from vivace.store.decisions import BatchRecord, Part, RoundEntry, ShortcutEntry, TurnRecord

LABEL_WIDTH, TIME_WIDTH = 18, 8
MIN_WIDTH, MAX_WIDTH = 40, 78
OUTCOMES = {
    "cancelled": ", and was stopped",
    "declined": ", and was stopped",
    "failed": ", and failed",
}
MARKS: dict[Part, str] = {
    "waiting": "░",
    "decoding": "█",
    "retry": "×",
    "tools": "▒",
    "approval": "?",
    "own": "·",
}


class Row(Struct, frozen=True):
    """One bar of the chart: a round, a call or an approval."""

    label: str
    segments: Sequence[Segment]
    note: str = ""

    @property
    def start_ms(self) -> float:
        return self.segments[0][1]

    @property
    def ms(self) -> float:
        return self.segments[-1][2] - self.start_ms


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if abs(ms) < 1000 else f"{ms / 1000:,.2f} s"


def rows(turn: TurnRecord, titles: Sequence[str] = ()) -> list[Row]:
    out = [
        Row(f"round {number}", [*segments.of_round(entry)], _describe_round(entry))
        for number, entry in enumerate(turn.rounds, 1)
    ]
    out += (Row("approval", [("approval", start, end)]) for start, end in turn.approvals_ms)
    for call, title in zip(turn.calls, titles or [""] * len(turn.calls), strict=True):
        note = " · ".join(filter(None, (" ".join(title.split()), call.error)))
        out.append(Row(call.tool, [("tools", call.start_ms, call.end_ms)], note))
    return sorted(out, key=lambda row: row.start_ms)


def heading(turn: TurnRecord) -> str:
    facts = [duration(turn.total_ms), counted(len(turn.rounds), "round"), turn.outcome]
    if turn.first_result_ms is not None:
        facts.append(f"first result at {duration(turn.first_result_ms)}")
    return " · ".join(facts)


def as_text(trace: Trace, width: int = MAX_WIDTH) -> str:
    turn, width = trace.turn, min(max(width, MIN_WIDTH), MAX_WIDTH)
    rounds = counted(len(turn.rounds), "round")
    lines = [f"The last turn took {duration(turn.total_ms)}{OUTCOMES.get(turn.outcome, '')}."]
    if turn.first_result_ms is not None:
        lines[0] += f" Its first result came after {duration(turn.first_result_ms)}."
    lines += [f"It had {rounds}. A round is one request to the model.", ""]
    shares = segments.percentages(turn.parts_ms)
    for part, name in segments.NAMES.items():
        if ms := turn.parts_ms.get(part):
            lines.append(f"{MARKS[part]} {name:30} {duration(ms):>8} {shares[part]:4}%")
    lines.append("")
    for row in [*rows(turn, trace.titles), Row("whole turn", segments.divided(turn))]:
        if row.segments:
            label = ellipsized(row.label, LABEL_WIDTH)
            bar = _bar(row.segments, turn.total_ms, width - LABEL_WIDTH - TIME_WIDTH - 2)
            lines.append(f"{label:{LABEL_WIDTH}} {bar} {duration(row.ms):>{TIME_WIDTH}}")
        if row.note:
            lines.append(f"  {ellipsized(row.note, width - 2)}")
    for title, decisions in (
        ("Shortcuts that Vivace took", [*_taken(trace)]),
        ("Shortcuts that did not apply", [*_declined(turn)]),
        ("The fast model", [*_routes(trace.batches)]),
    ):
        lines += ["", title, *(f"  {line}" for line in decisions)] if decisions else []
    return "\n".join(lines)


def _bar(parts: Sequence[Segment], total_ms: float, width: int) -> str:
    """Draws a bar. Each cell shows what ran at its midpoint, and a very short bar gets one cell."""
    cell_ms = max(total_ms, 1) / width
    cells = [" "] * width
    for part, start, end in parts:
        for cell in range(round(start / cell_ms), min(round(end / cell_ms), width)):
            cells[cell] = MARKS[part]
    if set(cells) == {" "}:
        part, start, _ = max(parts, key=lambda segment: segment[2] - segment[1])
        cells[min(int(start / cell_ms), width - 1)] = MARKS[part]
    return "".join(cells)


def _describe_round(entry: RoundEntry) -> str:
    about = "about " * (entry.tokens_source == "estimated")
    cached = f" ({entry.cached_tokens:,} cached)" if entry.cached_tokens else ""
    tokens = f"{about}{entry.input_tokens:,} tokens in{cached}, {entry.output_tokens:,} out"
    return f"{entry.model} · {tokens}"


def _taken(trace: Trace) -> Iterator[str]:
    for entry in trace.turn.shortcuts:
        if entry.is_taken:
            yield _describe_shortcut(entry)
            yield from (_describe_sent(sent) for sent in trace.attachments if sent.entry is entry)
            yield from (f"  {effect}" for effect in _effects(entry, trace.turn))


def _declined(turn: TurnRecord) -> Iterator[str]:
    yield from dict.fromkeys(_describe_shortcut(one) for one in turn.shortcuts if not one.is_taken)


def _describe_sent(sent: Sent) -> str:
    use = (": used" if sent.is_used else ": not used") if sent.seen else ""
    return f"  {sent.label}{use}{', read again' * sent.is_read_again}"


def _describe_shortcut(entry: ShortcutEntry) -> str:
    return wording.shortcut(entry.name) + (entry.reason and f": {wording.reason(entry.reason)}")


def _effects(entry: ShortcutEntry, turn: TurnRecord) -> Iterator[str]:
    """What a shortcut cost and saved. Only one that ends the turn has surely saved a round."""
    if entry.tokens:
        reading = duration(entry.prefill_ms_est)
        yield f"That was {entry.tokens:,} tokens, an estimated {reading} of reading."
    waits = [one.ttft_ms for one in turn.rounds if one.ttft_ms is not None]
    if entry.saved_round and entry.name in FINAL_SHORTCUTS:
        yield f"It saved a round, an estimated {duration(entry.saved_ms_est)}."
    elif entry.saved_round:
        yield f"Estimate: it may have saved a round, about {duration(entry.saved_ms_est)}."
    elif entry.tokens and entry.files_used and not entry.files_read_again and waits:
        yield f"Estimate: it may have saved a round, about {duration(min(waits))}."


def _routes(batches: dict[int, BatchRecord]) -> Iterator[str]:
    for position, batch in batches.items():
        subject, veto = f"round {position + 1}", batch.veto_reason
        if batch.fallback_reason:
            reason = wording.reason(batch.fallback_reason)
            yield f"began {subject}, and the main model did it again: {reason}"
        elif batch.decision == "fast":
            yield f"wrote {subject}"
        elif veto and batch.user_strategy != OFF:
            yield f"was passed over for {subject}: {wording.reason(veto)}"
