"""Writes a conversation's events to one file, and takes commands from another."""

import asyncio
from pathlib import Path

from vivace.commands.dispatch import submit
from vivace.core import events
from vivace.core.errors import VivaceError
from vivace.core.messages import Json, UserMessage
from vivace.core.states import State
from vivace.core.text import new_id
from vivace.core.turn import Plugin
from vivace.core.version import __version__
from vivace.frontends.dual.command_reader import POLL_S, CommandReader, Confirmation
from vivace.frontends.dual.event_writer import EventWriter
from vivace.frontends.wire import messages
from vivace.frontends.wire.reporter import Reporter
from vivace.runtime.command import Host
from vivace.session.session import Session

PROTOCOL_VERSION = 2
EVENTS = "system user assistant stream_event result control_request control_response"


class Mirror(Plugin):
    def __init__(self, session: Session, host: Host) -> None:
        self._session, self._host = session, host
        settings = session.config.settings.dual_output
        self._writer: EventWriter | None = None
        if settings.json_file:
            self._writer = EventWriter(str(Path(settings.json_file).expanduser()), host.warn)
        self._reporter = Reporter(session, self._send, is_partial=True)
        self._asked: dict[str, events.ApprovalRequested] = {}
        self._prompts: asyncio.Queue[str] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        if settings.input_file:
            self._listen(Path(settings.input_file).expanduser())
        about = {
            "session_id": session.id,
            "cwd": str(session.config.folder),
            "protocol_version": PROTOCOL_VERSION,
            "version": __version__,
            "supported_events": EVENTS.split(),
        }
        self._reporter.system("session_start", about)

    def on_event(self, event: events.Event) -> None:
        self._reporter.on_event(event)
        match event:
            case events.TurnStarted():
                self._reporter.tally.begin()
            case events.MessageAdded(UserMessage() as message) if message.text:
                self._reporter.main.send_user_block({"type": "text", "text": message.text})
            case events.ApprovalRequested():
                self._asked[request_id := new_id()] = event
                self._send(messages.can_use_tool(request_id, event))
                event.reply.add_done_callback(lambda _: self._settle(request_id))
            case events.TurnEnded():
                self._reporter.conclude(event)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._reporter.system("session_end", {"session_id": self._session.id})
        if self._writer:
            await self._writer.close()

    def _send(self, message: Json) -> None:
        if self._writer:
            self._writer.write(messages.line_of(message))

    def _settle(self, request_id: str) -> None:
        reply = self._asked.pop(request_id).reply
        answer = None if reply.cancelled() else reply.result()
        is_allowed = isinstance(answer, events.Approval) and answer is not events.Approval.DENY
        self._send(messages.control_response(request_id, {"allowed": is_allowed}))

    def _listen(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            self._host.warn(f"The input file {path} is not read: it is not a regular file.")
        else:
            work = (self._follow(CommandReader(path)), self._submit_in_order())
            self._tasks += map(asyncio.create_task, work)

    async def _follow(self, reader: CommandReader) -> None:
        async for command in reader.commands():
            if not isinstance(command, Confirmation):
                self._prompts.put_nowait(command.text)
            elif asked := self._asked.get(command.request_id):
                asked.answer(events.Approval.ONCE if command.allowed else events.Approval.DENY)
            else:
                self._send(messages.control_error(command.request_id, "No such request is open."))

    async def _submit_in_order(self) -> None:
        while True:
            text = await self._prompts.get()
            while self._session.runner.state not in (State.IDLE, State.SUMMARIZING):
                await asyncio.sleep(POLL_S)
            try:
                if text.strip():
                    await submit(self._session, self._host, text)
            except (VivaceError, OSError) as error:
                self._host.warn(str(error))
