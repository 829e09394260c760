"""Lays a turn out as a waterfall chart, and renders that as text for the terminal."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from vivace.core.text import counted
from vivace.measure import segments
from vivace.measure.attachments import Sent
from vivace.measure.segments import Segment
from vivace.measure.timeline import Trace
from vivace.shortcuts.routing.route import OFF
from vivace.store.decisions import BatchRecord, Part, RoundEntry, ShortcutEntry, TurnRecord

LABEL_WIDTH, BAR_WIDTH = 18, 48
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


def as_text(trace: Trace) -> str:
    turn = trace.turn
    lines = [heading(turn), ""]
    for row in [*rows(turn, trace.titles), Row("whole turn", segments.divided(turn))]:
        if row.segments:
            label, bar = row.label[:LABEL_WIDTH], _bar(row.segments, turn.total_ms)
            lines.append(f"{label:{LABEL_WIDTH}} {bar} {duration(row.ms):>8}")
        if row.note:
            lines.append(f"  {row.note[: LABEL_WIDTH + BAR_WIDTH + 8]}")
    lines.append("")
    for part, name in segments.NAMES.items():
        if ms := turn.parts_ms.get(part):
            lines.append(f"{MARKS[part]} {name:28} {duration(ms):>8} {ms / turn.total_ms:5.0%}")
    if decisions := [*_shortcuts(trace), *_routes(trace.batches)]:
        lines += ["", *decisions]
    return "\n".join(lines)


def _bar(parts: Sequence[Segment], total_ms: float) -> str:
    """Draws a bar. Each cell shows what ran at its midpoint, and a very short bar gets one cell."""
    cell_ms = max(total_ms, 1) / BAR_WIDTH
    cells = [" "] * BAR_WIDTH
    for part, start, end in parts:
        for cell in range(round(start / cell_ms), min(round(end / cell_ms), BAR_WIDTH)):
            cells[cell] = MARKS[part]
    if set(cells) == {" "}:
        part, start, _ = max(parts, key=lambda segment: segment[2] - segment[1])
        cells[min(int(start / cell_ms), BAR_WIDTH - 1)] = MARKS[part]
    return "".join(cells)


def _describe_round(entry: RoundEntry) -> str:
    about = "about " * (entry.tokens_source == "estimated")
    cached = "" if entry.cached_tokens is None else f" ({entry.cached_tokens:,} cached)"
    tokens = f"{about}{entry.input_tokens:,} tokens in{cached}, {entry.output_tokens:,} out"
    return f"{entry.model} · {tokens}"


def _shortcuts(trace: Trace) -> Iterator[str]:
    for entry in trace.turn.shortcuts:
        yield _describe_shortcut(entry)
        yield from (_describe_sent(sent) for sent in trace.attachments if sent.entry is entry)


def _describe_sent(sent: Sent) -> str:
    use = (": used" if sent.is_used else ": not used") if sent.seen else ""
    return f"  {sent.label}{use}{', read again' * sent.is_read_again}"


def _describe_shortcut(entry: ShortcutEntry) -> str:
    reason = entry.reason and f": {entry.reason}"
    if not entry.is_taken:
        return f"{entry.name} declined{reason}"
    facts = [f"{entry.name} taken{reason}"]
    if entry.saved_round:
        facts.append(f"saving a round of about {duration(entry.saved_ms_est)}")
    if entry.tokens:
        facts.append(f"costing {entry.tokens:,} tokens, about {duration(entry.prefill_ms_est)}")
    return ", ".join(facts)


def _routes(batches: dict[int, BatchRecord]) -> Iterator[str]:
    for position, batch in batches.items():
        subject = f"fast model for round {position + 1}"
        if batch.fallback_reason:
            yield f"{subject} fell back: {batch.fallback_reason}"
        elif batch.decision == "fast":
            yield f"{subject} taken"
        elif batch.veto_reason and batch.user_strategy != OFF:
            yield f"{subject} declined: {batch.veto_reason}"
