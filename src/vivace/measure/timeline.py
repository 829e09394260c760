"""Builds a turn's trace from timed events. The decision log, /timing and the spans all use it."""

import os

from msgspec import Struct

from vivace.core import events
from vivace.measure import segments
from vivace.measure.attachments import AttachmentTracker, Sent
from vivace.measure.batches import BatchBuilder
from vivace.measure.follow_ups import FollowUpTracker
from vivace.measure.rounds import PromptTracker, RoundBuilder
from vivace.measure.turn_info import TurnInfo
from vivace.shortcuts.intent import classify
from vivace.store.decisions import (
    VERSION,
    BatchRecord,
    CallEntry,
    RoundEntry,
    ShortcutEntry,
    SideRound,
    TurnRecord,
)

ANY_CALL = ""  # a question names no call, and its own call ends with the answer
CONTINUED = "continued"  # the kind of a turn with no prompt, such as Enter after a skip


class Trace(Struct):
    """Everything that was measured about one turn."""

    turn: TurnRecord
    batches: dict[int, BatchRecord]  # by the position of the round that followed, or would have
    # These are never logged.
    prompt: str
    titles: list[str]  # of the calls
    attachments: list[Sent]


class Timeline:
    """Consumes a conversation's events in order, and produces a Trace for each user turn."""

    def __init__(self) -> None:
        self._prompt_tracker = PromptTracker()
        self._turn_info: TurnInfo | None = None
        self._turn: _TurnBuilder | None = None
        self._prompt_id = ""
        self._side_rounds: list[SideRound] = []

    def take(self, now: float, event: events.Event) -> Trace | None:
        """Handles one event. Returns the turn's trace if this event ends the turn."""
        if self._turn:
            self._turn.take(now, event)
        if isinstance(event, events.TextDelta | events.ReasoningDelta):
            return None
        self._prompt_tracker.take(now, event)
        match event:
            case TurnInfo():
                self._turn_info = event
            case events.TurnStarted(prompt, "user") if self._turn_info:
                self._start(now, prompt, self._turn_info)
            case events.SubagentEvent(
                event=events.RoundEnded() | events.SideRoundEnded() as side
            ) | (events.SideRoundEnded() as side):
                self._add_side_round(side.model, side.usage)
            case events.RoundEnded() if not self._turn:  # of a turn that the user did not start
                self._add_side_round(event.model, event.usage)
            case events.TurnEnded() if self._turn:
                ended, self._turn = self._turn, None
                ended.turn.side_rounds, self._side_rounds = self._side_rounds, []
                trace = ended.finish(event)
                self._price_estimates(trace.turn)
                return trace
        return None

    def _price_estimates(self, turn: TurnRecord) -> None:
        """Prices the primary model's rounds that came without counts, such as a cancelled one."""
        price = self._turn_info.endpoint.price if self._turn_info else None
        for entry in turn.rounds:
            if price and entry.tokens_source == "estimated" and entry.model == turn.primary_model:
                usage = events.Usage(entry.input_tokens, entry.output_tokens)
                entry.cost, entry.is_cost_estimated = price.of(usage), True

    def _add_side_round(self, model: str, usage: events.Usage | None) -> None:
        if usage:
            counts = usage.input_tokens, usage.output_tokens, usage.cached_tokens or 0
            self._side_rounds.append(SideRound(model, *counts, usage.cost, usage.is_cost_estimated))

    def _start(self, now: float, prompt: str, info: TurnInfo) -> None:
        turn_id, intent = os.urandom(8).hex(), classify(prompt)
        self._prompt_id = turn_id if prompt or not self._prompt_id else self._prompt_id
        turn = TurnRecord(
            VERSION,
            round(info.time, 3),
            turn_id,
            self._prompt_id,
            info.conversation_id,
            info.endpoint.api,
            info.endpoint.model,
            intent.label if prompt else CONTINUED,
            intent.asks_for_more or not prompt,
            info.experiment,
            info.arm,
        )
        self._prompt_tracker.measure(info.conversation)
        skill_names = {os.path.realpath(skill.path): skill.name for skill in info.skills.values()}
        self._turn = _TurnBuilder(turn, prompt, now, self._prompt_tracker, skill_names)


class _TurnBuilder:
    def __init__(
        self,
        turn: TurnRecord,
        prompt: str,
        started: float,
        context: PromptTracker,
        skill_names: dict[str, str],
    ) -> None:
        self.turn, self.prompt, self.started, self.context = turn, prompt, started, context
        self._follow_ups = FollowUpTracker(skill_names)
        self._attachments = AttachmentTracker(skill_names)
        self._decisions: list[events.ShortcutDecided] = []  # one for each of the turn's shortcuts
        self._round: RoundBuilder | None = None
        self._batch = BatchBuilder()
        self._batches: dict[int, BatchBuilder] = {}
        self._titles: list[str] = []
        self._starts: dict[str, float] = {}
        self._abandoned_calls: set[str] = set()  # the calls of an attempt that failed
        self._pending_approval: tuple[str, float] | None = None
        self._summary_ms: float | None = None

    def take(self, now: float, event: events.Event) -> None:
        ms = round((now - self.started) * 1000, 1)
        if self._round and not self._round.entry.is_finished:
            self._round.take(ms, event)
        if not isinstance(event, events.TextDelta | events.ReasoningDelta):
            self._on_round(now, ms, event)
            self._on_call(ms, event)
            self._follow_ups.take(self.turn, event)

    def finish(self, end: events.TurnEnded) -> Trace:
        turn, last = self.turn, self._round
        turn.outcome, turn.total_ms = end.outcome, round(end.seconds * 1000, 1)
        turn.ready_ms = self._summary_ms or turn.total_ms
        self._end_approval(turn.total_ms)
        if last and not last.entry.is_finished:
            last.cut(turn.total_ms, has_failed=end.outcome == "failed")
        if self._batch.calls:
            self._batches[len(turn.rounds)] = self._batch
        if end.outcome == "skipped":
            turn.ending = "skip"
        elif end.outcome == "answered" and last:
            is_summary = len(turn.rounds) - 1 in self._batches and not self._batch.calls
            turn.ending = last.entry.tier if is_summary else None
            turn.first_result_ms = turn.first_result_ms or last.first_text_ms
        turn.first_token_ms = turn.rounds[0].first_token_ms if turn.rounds else None
        turn.parts_ms = segments.totals(turn)
        batches = {position: batch.record(turn) for position, batch in self._batches.items()}
        self._attachments.finish(turn, end)
        self._add_savings(end)
        return Trace(turn, batches, self.prompt, self._titles, self._attachments.sent)

    def _add_savings(self, end: events.TurnEnded) -> None:
        for entry, decision in zip(self.turn.shortcuts, self._decisions, strict=True):
            if any(decision is claim for claim in end.savings):
                entry.saved_round, entry.saved_ms_est = True, _ms(decision.saved_s)

    def _on_round(self, now: float, ms: float, event: events.Event) -> None:
        match event:
            case events.RouteDecided():
                self._batch.route = event
            case events.RoundStarted(model):
                self._start_round(ms, model, self.context.take_change(now))
            case events.SummaryStarted():
                self._summary_ms = ms
            case events.Retrying() | events.RouteFellBack():
                self._abandoned_calls.update(self._batch.calls)
                self._batch = BatchBuilder()
                if self._round and isinstance(event, events.RouteFellBack):
                    self._round.entry.model = self.turn.primary_model
            case events.ShortcutDecided(name, is_taken, reason):
                entry = ShortcutEntry(name, ms, is_taken, reason, tokens=event.tokens)
                entry.prefill_ms_est = _ms(event.prefill_s)
                self.turn.shortcuts.append(entry)
                self._decisions.append(event)
                self._attachments.add(entry, event)

    def _start_round(self, ms: float, model: str, change: str) -> None:
        batch, self._batch, self._summary_ms = self._batch, BatchBuilder(), None
        entry = RoundEntry(model, model, ms, ms, ms, after=change, is_finished=False)
        if batch.route and batch.route.tier_requested == "fast":
            entry.is_routed, entry.after = True, change or "routing"
            entry.model = entry.requested_model = batch.route.model
        self._round = batch.next_round = RoundBuilder(entry, self.context.tokens)
        if batch.calls:
            self._batches[len(self.turn.rounds)] = batch
        self.turn.rounds.append(entry)

    def _on_call(self, ms: float, event: events.Event) -> None:
        match event:
            case events.CallArrived(call):
                self._batch.calls[call.id], self._summary_ms = call, None
                self._abandoned_calls.discard(call.id)
            case events.ApprovalRequested(call):
                self._end_approval(ms)
                self._pending_approval = call.id, ms
            case events.QuestionAsked():
                self._end_approval(ms)
                self._pending_approval = ANY_CALL, ms
            case events.SubagentEvent():
                self._on_subagent(ms, event.event)
            case events.CallStarted(call) | events.CallEnded(call):
                self._note_answer(ms, call.id)
                self._starts.setdefault(call.id, ms)
                if isinstance(event, events.CallEnded):
                    self._end_call(ms, event)

    def _on_subagent(self, ms: float, event: events.Event) -> None:
        match event:
            case events.SubagentEvent():
                self._on_subagent(ms, event.event)
            case events.CallStarted(call) | events.CallEnded(call):
                self._note_answer(ms, call.id)

    def _note_answer(self, ms: float, call_id: str) -> None:
        if self._pending_approval and self._pending_approval[0] in (call_id, ANY_CALL):
            self._end_approval(ms)

    def _end_approval(self, ms: float) -> None:
        if self._pending_approval:
            self.turn.approvals_ms.append((self._pending_approval[1], ms))
            self._pending_approval = None

    def _end_call(self, ms: float, event: events.CallEnded) -> None:
        turn, call, result = self.turn, event.call, event.result
        start, code = self._starts.pop(call.id), result.error.code if result.error else ""
        tool = "unknown" if code == "unknown_tool" else call.name  # the model's own words
        turn.calls.append(CallEntry(tool, start, round(start + event.seconds * 1000, 1), code))
        self._titles.append(event.title)
        self._attachments.take_call(event)
        if call.id in self._abandoned_calls:
            return
        self._batch.calls[call.id] = call
        self._batch.ended.append(event)
        turn.has_directive |= result.skip_llm_round or result.result_is_terminal
        if event.is_wanted:
            turn.first_result_ms = turn.first_result_ms or ms


def _ms(seconds: float) -> float:
    return round(max(seconds, 0) * 1000, 1)
