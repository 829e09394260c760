"""Turns the events of one agent, the main one or a subagent, into messages."""

import json
from collections.abc import Callable, Sequence

from vivace.core import events
from vivace.core.messages import AssistantMessage, Json, ToolCall, ToolMessage
from vivace.core.text import new_id
from vivace.frontends.wire.messages import tool_result, tool_use, usage_of

Post = Callable[[str, Json], None]  # a message's type, and its own fields


class MessageEncoder:
    """Encodes events as messages. Calls and results go out only as they enter the history.

    So a call that started early still follows its request, and a retried one is never sent.
    """

    def __init__(self, post: Post, model: str, *, is_partial: bool) -> None:
        self._post, self._model, self._is_partial = post, model, is_partial
        self._id = new_id()  # of the message that is being written
        self._kind = ""  # of its block: "text" or "thinking"
        self._pieces: list[str] = []
        self._held: list[Json] = []  # whole messages, which a retry would still discard
        self._usage: events.Usage | None = None
        self._model_call_ids: set[str] = set()
        self._is_open = self._is_summary = False

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.TextDelta():
                self._add("text", event.text)
            case events.ReasoningDelta():
                self._add("thinking", event.text)
            case events.MessageAdded(AssistantMessage() as reply):
                self._finish(reply.calls)
            case events.MessageAdded(ToolMessage() as result):
                self.send_user_block(tool_result(result.call_id, result.content, result.is_error))
            case events.CallEnded() if event.call.id not in self._model_call_ids:
                # Vivace's own call, such as a recheck.
                self._finish([event.call])
                failed = bool(event.result.error)
                self.send_user_block(tool_result(event.call.id, event.result.content, failed))
            case events.Retrying():
                self._drop()
                self._system("retry", {"reason": event.reason, "delay_ms": event.wait_s * 1000})
            case events.TurnEnded():
                self._end_turn(event)
            case _:
                self._track_round(event)

    def send_answer(self, text: str) -> None:
        """Sends an answer that the model did not write, such as a command's output."""
        self._add("text", text)
        self._finish(())

    def send_user_block(self, block: Json) -> None:
        self._post("user", {"message": {"role": "user", "content": [block]}})

    def _track_round(self, event: events.Event) -> None:
        match event:
            case events.RoundStarted():
                self._model, self._is_summary = event.model, False
            case events.SummaryStarted():
                self._is_summary = True
            case events.CallArrived():
                self._model_call_ids.add(event.call.id)
                self._is_summary = False
            case events.RoundEnded():
                self._model, self._usage = event.model, event.usage

    def _end_turn(self, end: events.TurnEnded) -> None:
        cut_id, is_cut = self._id, self._is_open
        self._drop()
        if self._is_summary and end.outcome == "cancelled":
            self._system("message_aborted", {"message_id": cut_id, "reason": "summary_cancelled"})
        elif is_cut and self._is_partial:
            self._system("message_aborted", {"message_id": cut_id, "reason": end.outcome})
        if end.outcome == "skipped" and end.answer:
            self.send_answer(end.answer)
        self._is_summary = False
        self._model_call_ids.clear()

    def _add(self, kind: str, text: str) -> None:
        if not text:
            return
        if kind != self._kind:
            self._close_block(None)
            self._open()
            self._kind = kind
            self._partial("content_block_start", index=0, content_block=self._block())
        self._pieces.append(text)
        self._partial("content_block_delta", index=0, delta={"type": f"{kind}_delta", kind: text})

    def _finish(self, calls: Sequence[ToolCall]) -> None:
        self._close_block(None if calls else self._usage)
        if blocks := [tool_use(call) for call in calls]:
            self._open()
            for index, block in enumerate(blocks):
                text = json.dumps(block["input"], ensure_ascii=False, separators=(",", ":"))
                delta = {"type": "input_json_delta", "partial_json": text}
                self._partial(
                    "content_block_start", index=index, content_block=block | {"input": {}}
                )
                self._partial("content_block_delta", index=index, delta=delta)
                self._partial("content_block_stop", index=index)
            self._complete(blocks, self._usage, "tool_use")
        self._release()
        self._drop()

    def _drop(self) -> None:
        """Closes the open message, and discards what has not been sent."""
        if self._kind:
            self._partial("content_block_stop", index=0)
        if self._is_open:
            self._partial("message_stop")
        self._id, self._kind, self._pieces, self._held = new_id(), "", [], []
        self._usage, self._is_open = None, False

    def _open(self) -> None:
        if not self._is_open:
            self._is_open = True
            head = {"id": self._id, "role": "assistant", "model": self._model, "content": []}
            self._partial("message_start", message=head)

    def _block(self) -> Json:
        block = {"type": self._kind, self._kind: "".join(self._pieces)}
        return block | {"signature": ""} if self._kind == "thinking" else block

    def _close_block(self, usage: events.Usage | None) -> None:
        if self._kind:
            self._partial("content_block_stop", index=0)
            self._complete([self._block()], usage, None)
            self._kind, self._pieces = "", []

    def _complete(self, blocks: list[Json], usage: events.Usage | None, stop: str | None) -> None:
        head = {"id": self._id, "type": "message", "role": "assistant", "model": self._model}
        self._held.append(head | {"content": blocks, "stop_reason": stop, "usage": usage_of(usage)})
        self._id = new_id()
        if self._is_partial:
            self._release()

    def _release(self) -> None:
        for message in self._held:
            self._post("assistant", {"uuid": message["id"], "message": message})
        self._held.clear()

    def _partial(self, kind: str, **fields: object) -> None:
        if self._is_partial:
            self._post("stream_event", {"event": {"type": kind, **fields}})

    def _system(self, subtype: str, data: Json) -> None:
        self._post("system", {"subtype": subtype, "data": data})
