"""A conversation that a program drives over standard input, one line of JSON at a time."""

import asyncio

import msgspec
from msgspec.structs import replace

from vivace.commands.dispatch import submit
from vivace.core.errors import InputError, VivaceError
from vivace.core.messages import AssistantMessage, Json
from vivace.core.states import State
from vivace.frontends.headless import incoming
from vivace.frontends.headless.approvals import Approvals
from vivace.frontends.headless.controls import CAPABILITIES, answer_control
from vivace.frontends.headless.json_output import JsonOutput, LineWriter
from vivace.frontends.headless.unattended_host import UnattendedHost, until_signal
from vivace.frontends.wire.messages import control_error, control_response
from vivace.runtime.options import Options
from vivace.runtime.registry import Phase
from vivace.session.session import Session
from vivace.session.unattended import unattended

CONTINUE = incoming.UserLine(incoming.Content(""))  # in the queue: resume the interrupted turn


async def run(options: Options, prompt: str, *, is_partial: bool) -> int:
    return await until_signal(_serve(options, prompt, is_partial))


async def _serve(options: Options, prompt: str, is_partial: bool) -> int:
    write, lines = LineWriter(), incoming.lines()
    given = [incoming.UserLine(incoming.Content(prompt))] if prompt else []
    if not (first_lines := [line for line in (await anext(lines, None), *given) if line]):
        return 0
    first = first_lines[0]
    try:
        init = _initialize_request(first)
        servers = {**options.mcp_servers, **((init and init.mcp_servers) or {})}
        session = Session(replace(options, mcp_servers=servers))
    except VivaceError as error:
        if isinstance(first, incoming.ControlRequest):
            write(control_error(first.request_id, str(error)))
        raise
    stream = StreamSession(session, write, init, is_partial)
    try:
        for line in first_lines if init else reversed(first_lines):
            stream.take(line)
        async for line in lines:
            stream.take(line)
        await stream.finish()
    finally:
        await stream.close()
    return 0


def _initialize_request(first: incoming.Line) -> incoming.Initialize | None:
    if not isinstance(first, incoming.ControlRequest):
        return None
    if first.request.get("subtype") != "initialize":
        return None
    try:
        init = msgspec.convert(first.request, incoming.Initialize)
    except msgspec.ValidationError as error:
        raise InputError(f"initialize: {error}.") from None
    if init.sdk_mcp_servers or init.agents or init.hooks:
        raise InputError("initialize: Vivace does not support sdkMcpServers, agents or hooks.")
    return init


class StreamSession:
    def __init__(
        self,
        session: Session,
        write: LineWriter,
        init: incoming.Initialize | None,
        is_partial: bool,
    ) -> None:
        self._session, self._write = session, write
        self._host = UnattendedHost(session)
        self._output = JsonOutput(session, is_partial=is_partial, write=write)
        timeouts = (init and init.timeout) or incoming.Timeouts()
        self._approvals = Approvals(write, timeouts.can_use_tool / 1000)
        # Only a client that sent `initialize` is expected to answer.
        session.conversation.can_ask = init is not None
        session.registry.plugin(Phase.FRONTEND, self._approvals)
        self._prompts: asyncio.Queue[incoming.UserLine | None] = asyncio.Queue()
        self._current: asyncio.Task[None] | None = None
        self._worker = asyncio.create_task(self._work())

    def take(self, line: incoming.Line) -> None:
        match line:
            case incoming.UserLine():
                self._prompts.put_nowait(line)
            case incoming.ControlRequest():
                try:
                    self._write(control_response(line.request_id, self._answer(line.request)))
                except VivaceError as error:
                    self._write(control_error(line.request_id, str(error)))
            case incoming.ControlResponse(reply):
                if self._approvals.answer(reply.request_id, reply.response or {}):
                    self._interrupt()
            case incoming.CancelRequest():  # the client's own requests are answered at once
                self._approvals.answer(line.request_id, {})

    async def finish(self) -> None:
        self._approvals.on_input_closed()
        self._prompts.put_nowait(None)
        await self._worker

    async def close(self) -> None:
        self._worker.cancel()
        await asyncio.wait([self._worker])
        await self._session.close()

    def _answer(self, request: Json) -> Json:
        match subtype := request.get("subtype"):
            case "initialize":
                answer = {"session_id": self._session.id, "capabilities": CAPABILITIES}
                if effort := request.get("effort"):
                    answer_control(self._session, {"subtype": "set_effort", "effort": effort})
            case "interrupt":
                self._interrupt()
                answer = {}
            case "continue_last_turn":
                answer = self._continue_turn()
            case _:
                answer = answer_control(self._session, request)
        return {"subtype": subtype, **answer}

    def _interrupt(self) -> None:
        if self._current and not self._current.cancelling():
            self._current.cancel()
        self._session.runner.cancel()

    def _continue_turn(self) -> Json:
        messages = self._session.conversation.history.messages
        is_idle = self._session.runner.state is State.IDLE and self._prompts.empty()
        if not is_idle or not messages or isinstance(messages[-1], AssistantMessage):
            return {"accepted": False, "interruption": "none"}
        self._prompts.put_nowait(CONTINUE)
        return {"accepted": True, "interruption": "interrupted_turn"}

    async def _work(self) -> None:
        while line := await self._prompts.get():
            self._output.send_init()
            self._current = asyncio.create_task(self._prompt(line))
            try:
                await self._current
            except asyncio.CancelledError:
                if self._worker.cancelling():
                    raise
                self._output.fail(VivaceError("The turn was interrupted."))
            self._current = None

    async def _prompt(self, line: incoming.UserLine) -> None:
        session = self._session
        session.runner.last, self._host.said = None, []
        try:
            async with unattended(session):
                if line is CONTINUE:
                    session.runner.continue_turn()
                elif (text := line.text()).strip():
                    await submit(session, self._host, text, is_interactive=False)
                else:
                    raise InputError("The message is empty.")
            self._output.succeed(self._host.answer())
        except VivaceError as error:
            self._output.fail(error)
