"""Turns stored turns into the events of a live one, so that front ends draw both alike."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from vivace.core import events
from vivace.core.arguments import unwrapped
from vivace.core.errors import VivaceError
from vivace.core.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from vivace.core.spending import Spending
from vivace.core.tool import Kind, ToolError, ToolResult
from vivace.features.subagents.types import AGENT
from vivace.runtime.command import Host
from vivace.session import derived_calls
from vivace.session.session import Session
from vivace.store import transcript_shown as shown
from vivace.store.transcript_reading import Saved
from vivace.store.transcript_records import Added, Ended, Entry, Rewound

INTERRUPTED = "This turn was interrupted before it ended."


class StoredTurn(Struct):
    session: Session
    began: shown.Began | None  # None in a transcript of the first release or of Qwen Code
    records: list[Added] = []
    end: Ended | Rewound | None = None  # a rewind to a steering message cuts a turn short
    is_running: bool = False

    def tool_label(self, name: str) -> str:
        return self.session.tool_set.label(name)

    def spending(self) -> Spending:
        return (isinstance(self.end, Ended) and self.end.spent) or Spending()

    @property
    def ending(self) -> events.TurnEnded | None:
        if not isinstance(end := self.end, Ended):
            return None
        last = self.records[-1].message if self.records else None
        return events.TurnEnded(
            cast(events.Outcome, end.outcome),
            last.text if isinstance(last, AssistantMessage) else "",
            end.rounds,
            end.seconds,
            tuple(events.ShortcutDecided(name, True, saved_s=s) for name, s in end.savings),
            VivaceError(end.error) if end.error else None,
            end.is_answer_early,
        )

    @property
    def calls(self) -> list[ToolCall]:
        replies = (r.message for r in self.records if isinstance(r.message, AssistantMessage))
        return [unwrapped(call) for reply in replies for call in reply.calls]

    def replay(self) -> Iterator[events.Event]:
        return _Replay(self).run()

    def subagent_path(self, call: ToolCall) -> Path | None:
        if call.name != AGENT or not self.began:
            return None
        return shown.subagent_path(self.session.transcript.file.path, self.began.key, call.id)

    def subagent(self, call: ToolCall) -> "StoredTurn | None":
        """The work of the subagent that this call started, if it was kept."""
        if not (path := self.subagent_path(call)):
            return None
        writer = self.session.transcript.unsaved_subagents.get(path)
        log = writer.log if writer else []
        with suppress(OSError):
            log = log or Saved("", path, 0).load().chat.log
        if work := next(iter(stored_turns(self.session, log)), None):
            work.is_running = call.id in self.session.transcript.running_subagents
        return work


def show_conversation(session: Session, host: Host) -> None:
    """Draws the conversation that the session has just opened or gone back to."""
    turns = stored_turns(session, session.transcript.chat.log)
    session.runner.last = turns[-1].ending if turns else None  # so "Enter for a summary" holds
    host.replay(turns)


def stored_turns(session: Session, log: Iterable[Entry]) -> list[StoredTurn]:
    turns: list[StoredTurn] = []
    for record in log:
        turn = turns[-1] if turns and not turns[-1].end else None
        if isinstance(record, Rewound):
            if turn:
                turn.end = record
            continue
        began = record.shown[0] if record.shown else None
        if isinstance(began, shown.Began):
            turns.append(turn := StoredTurn(session, began))
        elif not turn or (not turn.began and _is_new_prompt(record, turn.records[-1].message)):
            turns.append(turn := StoredTurn(session, None))
        if isinstance(record, Added):
            turn.records.append(record)
        else:
            turn.end = record
    return turns


def _is_new_prompt(record: Added | Ended, before: Message) -> bool:
    """Tells turns apart where nothing marks them. A prompt that follows a result steers."""
    is_prompt = isinstance(record, Added) and isinstance(record.message, UserMessage)
    return is_prompt and isinstance(before, UserMessage | AssistantMessage)


class _Replay:
    """`prefix` goes before the ids of a subagent's calls, which a later run may have used again."""

    def __init__(self, turn: StoredTurn, prefix: str = "") -> None:
        self.turn, self.prefix = turn, prefix
        self.open: dict[str, ToolCall] = {}  # the calls that have not been drawn
        self.results: dict[str, ToolMessage] = {}

    def run(self) -> Iterator[events.Event]:
        turn, began = self.turn, self.turn.began or shown.Began("")
        last = first = turn.records[0].message if turn.records else None
        text = first.text if isinstance(first, UserMessage) else ""
        yield events.TurnStarted(text if began.prompt is None else began.prompt, began.origin)
        for at, record in enumerate(turn.records):
            if isinstance(last := record.message, AssistantMessage):
                yield from self._reply(record, last, islice(turn.records, at + 1, None))
            else:
                yield from self._shown(record.shown)
                yield from self._unrecorded(last)
                yield events.MessageAdded(last)
        if isinstance(turn.end, Ended) and (ending := turn.ending):
            yield from self._shown(turn.end.shown)
            yield from [events.SummaryStarted()] if turn.end.is_summary else ()
            yield ending
        elif turn.end or turn.is_running:
            return
        elif turn.began or self.open or not isinstance(last, AssistantMessage):
            yield from self._interrupted()
            yield events.Notice(INTERRUPTED)

    def _reply(
        self, record: Added, reply: AssistantMessage, later: Iterable[Added]
    ) -> Iterator[events.Event]:
        yield from self._interrupted()
        self.open, self.results = {call.id: unwrapped(call) for call in reply.calls}, {}
        for message in (one.message for one in later):
            if isinstance(message, AssistantMessage):
                break
            if isinstance(message, ToolMessage):
                self.results[message.call_id] = message
        # A call may start, and end, while the rest of its reply still streams.
        early = [one for one in record.shown if isinstance(one, shown.Called) and not one.call]
        yield from self._shown(one for one in record.shown if one not in early)
        yield events.RoundStarted(reply.model)
        if reply.reasoning:
            yield events.ReasoningDelta(reply.reasoning, record.thought_s)
        if reply.text:
            yield events.TextDelta(reply.text)
        yield events.MessageAdded(reply)
        yield from self._shown(early)

    def _shown(self, facts: Iterable[shown.Shown]) -> Iterator[events.Event]:
        for fact in facts:
            match fact:
                case shown.Called() if call := self.open.pop(fact.id, fact.call):
                    yield from self._call(call, fact)
                case shown.Attachments():
                    attached = tuple(events.Attached(*label) for label in fact.labels)
                    yield events.ShortcutDecided("", True, attachments=attached)
                case shown.Withheld():
                    yield events.HeldBack(fact.names)
                case shown.Noticed():
                    yield events.Notice(fact.text, fact.is_warning)
                case shown.Retried():
                    yield events.RoundStarted("")
                    yield events.Retrying(fact.reason, fact.wait_s)

    def _unrecorded(self, message: Message) -> Iterator[events.Event]:
        """A call of which only the messages tell. In a turn with a `began`, it never started."""
        if isinstance(message, ToolMessage):
            if (call := self.open.pop(message.call_id, None)) and not self.turn.began:
                yield from self._call(call, self._derived(call))
        elif not self.turn.began and (line := derived_calls.shell_line(message)):
            yield from self._shown([line])

    def _interrupted(self) -> Iterator[events.Event]:
        while self.open:
            call = self.open.pop(next(iter(self.open)))
            yield from self._call(call, replace(self._derived(call), error="interrupted"))

    def _derived(self, call: ToolCall) -> shown.Called:
        return derived_calls.called(
            call, self.results.get(call.id), self.turn.session.options.folder
        )

    def _call(self, call: ToolCall, fact: shown.Called) -> Iterator[events.Event]:
        # Qwen Code keeps only what it displayed.
        if not (self.turn.began or fact.title or fact.error):
            derived = self._derived(call)
            syntax = "diff" if derived.kind is Kind.EDIT else ""
            is_better = fact.display and not derived.lookup
            fact = replace(derived, display=fact.display, syntax=syntax) if is_better else derived
        result, subagent = self.results.get(call.id), self.turn.subagent(call)
        call = replace(call, id=self.prefix + call.id)
        if fact.was_asked or fact.is_unanswered:
            reply = asyncio.get_running_loop().create_future()
            yield events.ApprovalRequested(call, fact.title, "", "", (), reply)
            if fact.is_unanswered:
                reply.cancel()
                return
            reply.set_result(events.Approval.ONCE)
        if subagent:
            yield from (_under(call.id, one) for one in _Replay(subagent, f"{call.id}/").run())
        content = result.content if result else fact.display or ""
        error = ToolError(fact.error, fact.error_message or content) if fact.error else None
        stored = ToolResult(
            content,
            fact.display,
            error,
            fact.is_answer,
            syntax=fact.syntax,
            lookup=fact.lookup,
            line_count=fact.line_count,
        )
        yield events.CallEnded(call, fact.title, fact.kind, stored, fact.seconds, fact.is_wanted)


def _under(owner: str, event: events.Event) -> events.Event:
    """A subagent's event as it came live."""
    is_bare = isinstance(event, events.ApprovalRequested | events.SubagentEvent)
    return event if is_bare else events.SubagentEvent(owner, "", event)
