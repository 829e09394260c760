"""Builds the decision log's record of one batch of calls and the round that followed it."""

from vivace.core.events import CallEnded, RouteDecided
from vivace.core.messages import ToolCall
from vivace.core.text import estimate_tokens
from vivace.core.tool import Kind
from vivace.measure.rounds import RoundBuilder
from vivace.store.decisions import VERSION, BatchRecord, TurnRecord


class BatchBuilder:
    def __init__(self) -> None:
        self.calls: dict[str, ToolCall] = {}
        self.ended: list[CallEnded] = []
        self.route: RouteDecided | None = None
        self.next_round: RoundBuilder | None = None

    def record(self, turn: TurnRecord) -> BatchRecord:
        results = [event.result for event in self.ended]
        is_whole = len(results) == len(self.calls)
        was_last = not (self.next_round and self.next_round.entry.is_finished)
        record = BatchRecord(
            VERSION,
            turn.time,
            turn.turn_id,
            turn.prompt_id,
            turn.user_prompt_classification,
            signal_skip=is_whole and all(result.skip_llm_round for result in results),
            signal_terminal=is_whole and all(result.result_is_terminal for result in results),
            tool_count=len(self.calls),
            distinct_tool_count=len({(call.name, call.arguments) for call in self.calls.values()}),
            has_write_tool=any(event.kind in (Kind.EDIT, Kind.EXECUTE) for event in self.ended),
            has_error=any(result.error and result.error.code != "cancelled" for result in results),
            has_cancel=was_last and turn.outcome in ("cancelled", "declined"),
            output_tokens_est=sum(estimate_tokens(result.content) for result in results),
            total_rt_ms=turn.total_ms,
        )
        if route := self.route:
            record.user_strategy, record.veto_reason = route.strategy, route.veto_reason
            record.output_tokens_est = route.output_tokens_est
        if self.next_round:
            _add_round(record, self.next_round)
        elif turn.outcome == "skipped":
            record.decision = "skip"
        return record


def _add_round(record: BatchRecord, following: RoundBuilder) -> None:
    entry, fallback = following.entry, following.fallback
    record.decision = record.tier_requested = "fast" if entry.is_routed else "primary"
    record.tier_actual, record.tokens_source = entry.tier, entry.tokens_source
    if entry.tier == "fast":
        record.fast_ttft_ms = entry.ttft_ms
        record.fast_tokens_consumed = entry.input_tokens + entry.output_tokens
    else:
        record.primary_ttft_ms = entry.ttft_ms
    if fallback:
        record.fallback_triggered, record.fallback_reason = True, fallback.reason
        record.fast_ttft_ms = fallback.ttft_s and round(fallback.ttft_s * 1000, 1)
        record.fast_tokens_consumed = fallback.tokens
        record.tokens_source = "estimated"
