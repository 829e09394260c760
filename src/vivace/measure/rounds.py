"""Tracks each round's times and tokens, and what invalidated its prompt cache."""

from collections.abc import Iterable

import msgspec

from vivace.core import events
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.core.text import CHARS_PER_TOKEN, estimate_tokens
from vivace.core.turn import Conversation
from vivace.store.decisions import RoundEntry

CACHE_LIFE_S = 300  # the shortest among providers


class PromptTracker:
    """Tracks the size of the next request, and why the server may not have it cached."""

    def __init__(self) -> None:
        self.change = "start"
        self._fixed_tokens = self._message_tokens = 0
        self._last_round: float | None = None

    @property
    def tokens(self) -> int:
        return self._fixed_tokens + self._message_tokens

    def measure(self, conversation: Conversation) -> None:
        tools = [(t.name, t.description, t.parameters) for t in conversation.request().tools]
        schemas = len(msgspec.json.encode(tools)) // CHARS_PER_TOKEN
        self._fixed_tokens = estimate_tokens(conversation.system) + schemas

    def take_change(self, now: float) -> str:
        is_idle = self._last_round is not None and now - self._last_round > CACHE_LIFE_S
        change, self.change = self.change or "idle" * is_idle, ""
        return change

    def take(self, now: float, event: events.Event) -> None:
        match event:
            case events.MessageAdded(message):
                self._message_tokens += _tokens([message])
            case events.RoundEnded(usage=usage):
                self._last_round = now
                if usage:
                    self._message_tokens = usage.input_tokens - self._fixed_tokens
            case events.HistoryReplaced(cause, messages):
                self.change, self._message_tokens = cause, _tokens(messages)
            case events.ModelChanged():
                self.change = "model"
            case events.CallEnded(call) if call.name == "save_memory" and not event.result.error:
                self.change = self.change or "memory"


class RoundBuilder:
    """Fills in a round's entry, from its start until it or the turn ends."""

    def __init__(self, entry: RoundEntry, input_tokens: int) -> None:
        self.entry, self.input_tokens = entry, input_tokens
        self.first_text_ms: float | None = None
        self.fallback: events.RouteFellBack | None = None
        self._output: list[str] = []

    def take(self, ms: float, event: events.Event) -> None:
        entry = self.entry
        match event:
            case events.TextDelta(text):
                self._add_output(ms, text)
                self.first_text_ms = self.first_text_ms or ms
            case events.ReasoningDelta(text):
                self._add_output(ms, text)
            case events.CallArrived(call):
                self._add_output(ms, call.name + call.arguments)
                entry.calls += 1
            case events.Retrying(reason, wait_s):
                entry.retries += bool(reason)
                self._start_again(ms + wait_s * 1000)
            case events.RouteFellBack(reason, tokens=tokens):
                self.fallback, entry.fallback_reason, entry.wasted_tokens = event, reason, tokens
                self._start_again(ms)
            case events.RoundEnded():
                self._end(ms, event)

    def cut(self, ms: float, *, has_failed: bool) -> None:
        """Ends a round that did not finish. A request that was rejected used no tokens."""
        self.entry.end_ms, self.entry.sent_ms = ms, min(self.entry.sent_ms, ms)
        if self._output or not has_failed:
            self._estimate()

    def _add_output(self, ms: float, text: str) -> None:
        self.entry.first_token_ms = self.entry.first_token_ms or ms
        self._output.append(text)

    def _start_again(self, ms: float) -> None:
        self.entry.sent_ms, self.entry.first_token_ms, self.entry.calls = round(ms, 1), None, 0
        self.first_text_ms = None
        self._output.clear()

    def _end(self, ms: float, event: events.RoundEnded) -> None:
        # Use the client's timings, because no event marks the first token of a call.
        entry = self.entry
        entry.model, entry.end_ms, entry.is_finished = event.model, ms, True
        entry.sent_ms = round(max(ms - event.seconds * 1000, entry.start_ms), 1)
        entry.first_token_ms = round(min(entry.sent_ms + max(event.first_token_s, 0) * 1000, ms), 1)
        if usage := event.usage:
            entry.input_tokens, entry.output_tokens = usage.input_tokens, usage.output_tokens
            entry.cached_tokens = usage.cached_tokens
            entry.cost, entry.is_cost_estimated = usage.cost, usage.is_cost_estimated
        else:
            self._estimate()

    def _estimate(self) -> None:
        entry = self.entry
        entry.input_tokens, entry.tokens_source = self.input_tokens, "estimated"
        entry.output_tokens = estimate_tokens("".join(self._output))


def _tokens(messages: Iterable[Message]) -> int:
    return sum(estimate_tokens(_text(message)) for message in messages)


def _text(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        return message.text + "".join(call.name + call.arguments for call in message.calls)
    return message.content if isinstance(message, UserMessage | ToolMessage) else message.text
