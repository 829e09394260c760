"""Sends approval requests to the client of a stream-json session."""

import asyncio

import msgspec
from msgspec.structs import replace

from vivace.core.events import Approval, ApprovalRequested, Event
from vivace.core.gate import Decision, Verdict
from vivace.core.job import Job
from vivace.core.messages import Json
from vivace.core.text import new_id
from vivace.core.tool import ToolError
from vivace.core.turn import Batch, Plugin
from vivace.frontends.wire.messages import Send, can_use_tool, input_of


class Approvals(Plugin):
    """Asks the client to approve calls.

    A refusal fails the call and not the turn, since there is no user to say what comes next.
    """

    def __init__(self, send: Send, wait_s: float) -> None:
        self._send, self._wait_s = send, wait_s
        self._open: dict[str, ApprovalRequested] = {}
        self._asking: tuple[Batch, Job] | None = None
        self._has_client = True

    async def before_asking(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        self._asking = batch, job
        return verdict

    def on_event(self, event: Event) -> None:
        if not isinstance(event, ApprovalRequested):
            return
        if not self._has_client:
            _refuse(event, "the client has closed its input")
            return
        self._open[request_id := new_id()] = event
        late = "the client did not answer in time"
        timer = asyncio.get_running_loop().call_later(self._wait_s, _refuse, event, late)
        event.reply.add_done_callback(lambda _: timer.cancel())
        event.reply.add_done_callback(lambda _: self._open.pop(request_id))
        self._send(can_use_tool(request_id, event))

    def answer(self, request_id: str, response: Json) -> bool:
        """Applies the client's response. Returns whether it also wants the turn stopped."""
        if (asked := self._open.get(request_id)) is None or asked.reply.done():
            return False
        if response.get("behavior") != "allow":
            _refuse(asked, str(response.get("message") or "the client declined it"))
            return response.get("interrupt") is True
        updated = response.get("updatedInput")
        if updated is not None and updated != input_of(asked.call):
            self._change(asked, updated)
        asked.answer(Approval.ONCE)
        return False

    def on_input_closed(self) -> None:
        self._has_client = False
        for asked in self._open.values():
            _refuse(asked, "the client has closed its input")

    def _change(self, asked: ApprovalRequested, arguments: object) -> None:
        """Gives the call the client's arguments, and checks them against the deny rules."""
        if not self._asking or self._asking[1].call is not asked.call:
            _refuse(asked, "the input of a subagent's call cannot be changed")
            return
        batch, job = self._asking
        job.call = replace(job.call, arguments=msgspec.json.encode(arguments).decode())
        try:
            if (verdict := batch.check(job)).decision is Decision.DENY:
                _refuse(asked, verdict.reason)
        except ToolError as error:
            _refuse(asked, error.message)


def _refuse(asked: ApprovalRequested, reason: str) -> None:
    if not asked.reply.done():
        asked.reply.set_exception(ToolError("denied", f"Not allowed: {reason.rstrip('.')}."))
