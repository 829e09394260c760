"""Turns one conversation's events into `message` and `turn` records, with what was shown."""

import os
import time

from msgspec.structs import replace

from vivace.core import events
from vivace.core.messages import AssistantMessage, Message, UserMessage
from vivace.core.spending import Spending
from vivace.core.tool import Kind
from vivace.store import transcript_shown as shown
from vivace.store.transcript_records import Added, Ended
from vivace.tools.details import CommandDetails

MAX_DISPLAY_CHARS, MAX_TEXT_CHARS = 100_000, 10_000


class Observer:
    """Collects what is shown, and hands it over with the next record."""

    def __init__(self) -> None:
        self.key = ""  # of the running turn
        self._shown: list[shown.Shown] = []
        self._stored_calls: set[str] = set()  # those that a message will hold
        self._asked: dict[str, events.ApprovalRequested] = {}
        self._is_summary = False
        self._thought_since = self._thought_s = 0.0

    def on_event(self, event: events.Event) -> None:
        self._on_stream(event)
        match event:
            case events.TurnStarted():
                self.key = os.urandom(8).hex()
                is_sent = event.origin == "user" and event.prompt[:1] not in ("", "/")
                self._shown = [
                    shown.Began(self.key, None if is_sent else event.prompt, event.origin)
                ]
            case events.ApprovalRequested():
                self._asked[event.call.id] = event
            case events.CallEnded():
                self._shown.append(self._called(event))
            case events.ShortcutDecided(is_taken=True) if event.attachments:
                labels = tuple((one.label, one.file) for one in event.attachments)
                self._shown.append(shown.Attachments(labels))
            case events.HeldBack():
                self._shown.append(shown.Withheld(event.names))
            case events.Notice():
                self._shown.append(shown.Noticed(_bounded(event.text), event.is_warning))
            case events.Retrying() if event.reason:
                self._shown.append(shown.Retried(_bounded(event.reason), round(event.wait_s, 1)))

    def added(self, message: Message, prompt: int = 0) -> Added:
        match message, self._shown:
            case UserMessage(text), [shown.Began() as began, *_] if began.prompt == text:
                self._shown[0] = replace(began, prompt=None)
            case AssistantMessage(calls=calls), _:
                self._stored_calls.update(call.id for call in calls)
        thought_s, self._thought_s = round(self._thought_s, 3), 0
        return Added(message, self._take(), thought_s, prompt)

    def ended(self, end: events.TurnEnded, spent: Spending | None = None) -> Ended:
        match self._shown:
            case [
                shown.Began(origin="user") as began,
                *_,
            ]:  # a hook may have blocked it as a secret
                self._shown[0] = replace(began, prompt=None)
        for asked in self._asked.values():
            # Every observer hears every approval, since a subagent's is not marked as such.
            if asked.reply.cancelled() and (call := asked.call).id in self._stored_calls:
                title, bare = _bounded(asked.title), replace(call, arguments="{}")
                self._shown.append(shown.Called(call.id, title, call=bare, is_unanswered=True))
        self._asked = {id: one for id, one in self._asked.items() if not one.reply.done()}
        self._stored_calls.clear()
        return Ended(
            end.outcome,
            end.rounds,
            round(end.seconds, 3),
            self._take(),
            _bounded(str(end.error or "")),
            spent if spent and (spent.has_price or spent.priority) else None,
            tuple((claim.name, claim.saved_s) for claim in end.savings),
            end.is_answer_early,
            self._is_summary,
        )

    def _take(self) -> tuple[shown.Shown, ...]:
        taken, self._shown = tuple(self._shown), []
        return taken

    def _on_stream(self, event: events.Event) -> None:
        match event:
            case events.SummaryStarted():
                self._is_summary = True
            case events.ReasoningDelta():
                self._thought_since = self._thought_since or time.monotonic()
            case events.TurnStarted() | events.RoundStarted() | events.Retrying():
                self._thought_since = self._thought_s = 0
                self._is_summary &= isinstance(event, events.Retrying)
            case events.TextDelta() | events.CallArrived() | events.RoundEnded():
                if self._thought_since:
                    self._thought_s += time.monotonic() - self._thought_since
                self._thought_since = 0
                self._is_summary &= isinstance(event, events.TextDelta)
                if isinstance(event, events.CallArrived):
                    self._stored_calls.add(event.call.id)

    def _called(self, event: events.CallEnded) -> shown.Called:
        result, error = event.result, event.result.error
        is_stored = event.call.id in self._stored_calls
        is_derived = is_stored and result.shown == (result.content or None)
        return shown.Called(
            event.call.id,
            _bounded(event.title),
            Kind.EXECUTE if isinstance(result.details, CommandDetails) else event.kind,
            round(event.seconds, 3),
            None if is_derived else _bounded(result.shown, MAX_DISPLAY_CHARS),
            result.syntax,
            result.lookup,
            result.line_count,
            error.code if error else "",
            _bounded(error.message) if error and error.message != result.content else None,
            event.is_wanted,
            result.skip_llm_round,
            None if is_stored else event.call,
            self._asked.pop(event.call.id, None) is not None,
        )


def _bounded(text: str, max_chars: int = MAX_TEXT_CHARS) -> str:
    if len(text) <= max_chars:
        return text
    kept = text[:max_chars].rpartition("\n")[0] or text[:max_chars]
    return f"{kept}\n\\ {len(text) - len(kept):,} more characters were not saved"
