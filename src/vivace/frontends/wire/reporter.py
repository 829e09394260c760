"""Reports a conversation's events to a program, as Qwen Code's JSON messages."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from vivace.core import events
from vivace.core.arguments import parse_arguments, plain_call
from vivace.core.messages import AssistantMessage, Json, ToolCall
from vivace.core.spending import Spending, total
from vivace.core.text import new_id
from vivace.core.tool import ToolError
from vivace.frontends.wire.encoder import MessageEncoder
from vivace.frontends.wire.messages import Send, cost_of
from vivace.frontends.wire.tally import Tally
from vivace.session.session import Session
from vivace.tools.edit import Edit


class Reporter:
    def __init__(self, session: Session, send: Send, *, is_partial: bool) -> None:
        self._session, self._send, self._is_partial = session, send, is_partial
        self.main = self._encoder(None)
        self._subagents: dict[str, MessageEncoder] = {}
        self.tally = Tally(session.tool_set.offers)
        self._reported = Spending()  # of the run, at the last result

    def on_event(self, event: events.Event) -> None:
        self.tally.on_event(event)
        if not isinstance(event, events.SubagentEvent):
            self.main.on_event(self._in_plain_form(event))
            return
        while isinstance(event.event, events.SubagentEvent):
            event = event.event
        if event.call_id not in self._subagents:
            self._subagents[event.call_id] = self._encoder(event.call_id)
        self._subagents[event.call_id].on_event(event.event)
        if isinstance(event.event, events.TurnEnded):
            del self._subagents[event.call_id]

    def system(self, subtype: str, data: Json) -> None:
        self._post_under(None, "system", {"subtype": subtype, "data": data})

    def succeed(self, answer: str, **extra: object) -> None:
        self._result("success", {"is_error": False, "result": answer, **extra})

    def fail(self, message: str) -> None:
        self._result("error_during_execution", {"is_error": True, "error": {"message": message}})

    def conclude(self, end: events.TurnEnded) -> None:
        if end.outcome in ("answered", "skipped"):
            self.succeed(end.answer)
        else:
            self.fail(str(end.error or f"The turn was {end.outcome}."))

    def post(self, kind: str, fields: Json) -> None:
        self._send({"type": kind, "uuid": new_id(), "session_id": self._session.id, **fields})

    def _in_plain_form(self, event: events.Event) -> events.Event:
        """Writes out the short forms in a reply's calls, which Qwen Code's clients do not know."""
        match event:
            case events.MessageAdded(message=AssistantMessage() as reply) if reply.calls:
                calls = tuple(map(self._plain_call, reply.calls))
                return events.MessageAdded(replace(reply, calls=calls))
        return event

    def _plain_call(self, call: ToolCall) -> ToolCall:
        tool = self._session.conversation.tools.get(call.name)
        if isinstance(tool, Edit):
            with suppress(ToolError, OSError):  # the call itself reports it
                return plain_call(call, tool.prepare(parse_arguments(tool, call.arguments)))
        return call

    def _result(self, subtype: str, fields: Json) -> None:
        self.post("result", {"subtype": subtype, **self.tally.figures(), **self._costs(), **fields})

    def _costs(self) -> Json:
        ledger = self._session.models.ledger
        prompt = ledger.run.since(self._reported)
        self._reported = ledger.run
        parts = {"turn": prompt, "conversation": total(ledger.conversation.values())}
        return {
            "total_cost_usd": cost_of(ledger.run)["usd"],
            "cost": {name: cost_of(spending) for name, spending in parts.items()},
        }

    def _post_under(self, parent: str | None, kind: str, fields: Json) -> None:
        self.post(kind, {"parent_tool_use_id": parent, **fields})

    def _encoder(self, parent: str | None) -> MessageEncoder:
        post = partial(self._post_under, parent)
        return MessageEncoder(post, self._session.models.primary.name, is_partial=self._is_partial)
