"""One conversation that an editor has open."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import schema
from msgspec.structs import replace

from vivace.commands.dispatch import commands, submit
from vivace.commands.start import with_trust
from vivace.core.errors import RoundLimitError, VivaceError
from vivace.core.events import Event, TurnEnded
from vivace.core.messages import Message
from vivace.core.states import State
from vivace.frontends.acp import choices
from vivace.frontends.acp.buffers import Buffers
from vivace.frontends.acp.editor import Editor
from vivace.frontends.acp.host import EditorHost
from vivace.frontends.acp.prompts import read_prompt
from vivace.frontends.acp.view import View
from vivace.frontends.acp.wire import Wire
from vivace.runtime.options import Options, ResumeOptions
from vivace.runtime.registry import Phase
from vivace.session.session import Session

TERMINAL_ONLY = ("auth", "copy", "quit", "vim")


class EditorSession:
    def __init__(
        self, wire: Wire, options: Options, cwd: Path, capabilities: schema.FileSystemCapabilities
    ) -> None:
        session = Session(options)
        self.id = (options.opening and options.opening.resume) or session.id
        self.editor = Editor(wire, self.id, cwd, options.folder)
        self._capabilities = capabilities
        self._chosen: dict[str, str] = {}
        self._has_asked_for_trust = False
        self._work: asyncio.Task[TurnEnded | None] | None = None
        self._ends = asyncio.Queue[TurnEnded]()
        self._attach(session)

    @property
    def messages(self) -> Sequence[Message]:
        return self.session.transcript.chat.said

    def announce_commands(self) -> None:
        listed = [
            schema.AvailableCommand.model_validate(
                {"name": c.name, "description": c.about}
                | ({"input": {"hint": c.hint}} if c.hint else {})
            )
            for c in commands(self.session)
            if c.name not in TERMINAL_ONLY
        ]
        self.editor.update(schema.AvailableCommandsUpdate(available_commands=listed))

    async def prompt(self, blocks: list[Any]) -> schema.PromptResponse:
        """Answers a prompt. It cancels whatever is running, as the protocol cannot steer."""
        self.cancel()
        self._work = work = asyncio.create_task(self._answer(blocks))
        try:
            end = await work
        except asyncio.CancelledError:
            if self._work is work:  # the request itself may be what was cancelled
                self.cancel()
            await self._runner.idle()
            return schema.PromptResponse(stop_reason="cancelled")
        usage = self.view.usage if end else None
        if end and isinstance(end.error, RoundLimitError):
            return schema.PromptResponse(stop_reason="max_turn_requests", usage=usage)
        if end and end.error:
            raise end.error
        if end and end.outcome == "cancelled":
            return schema.PromptResponse(stop_reason="cancelled", usage=usage)
        return schema.PromptResponse(stop_reason="end_turn", usage=usage)

    def cancel(self) -> None:
        if self._work:
            self._work.cancel()
        if self._runner.state is not State.IDLE:
            self._runner.cancel()

    async def choose(self, menu: str, value: str) -> None:
        await choices.choose(self.session, menu, value)
        self._chosen[menu] = value
        self.view.show_choices()

    async def close(self) -> None:
        self.cancel()
        await self.session.close()

    async def _answer(self, blocks: list[Any]) -> TurnEnded | None:
        """Submits the prompt and awaits its turn. Returns None if a command started none."""
        await self._runner.idle()
        await self._ask_for_trust()
        text, typed, step = read_prompt(self.session, blocks)
        self._ends = ends = asyncio.Queue[TurnEnded]()
        await submit(
            self.session, self.host, text, typed=typed, is_interactive=False, steps=(step,)
        )
        self.view.show_choices()
        return None if self._runner.state is State.IDLE and ends.empty() else await ends.get()

    async def _ask_for_trust(self) -> None:
        """Asks about trust at the first prompt. Before that, an editor has nowhere to ask."""
        if self._has_asked_for_trust:
            return
        old = self.session
        options = await with_trust(old.options, self.host)
        self._has_asked_for_trust = True
        if options.trust and not old.config.is_trusted:
            opening = ResumeOptions(old.id) if self.messages else ResumeOptions(new_id=old.id)
            await self._reopen(replace(options, opening=opening))
        for warning in self.session.warnings:
            self.host.warn(warning)
        for warning in self.session.foreign_notices():
            print(warning, file=sys.stderr)  # so that a script's answer is as it was

    async def _reopen(self, options: Options) -> None:
        old = self.session
        old.transcript.file.close()  # for the new one to lock
        try:
            self._attach(Session(options))
        except VivaceError as error:
            self._attach(Session(replace(options, trust=False)))
            self.host.warn(str(error))
        try:
            for menu, value in self._chosen.items():
                await choices.choose(self.session, menu, value)
        finally:
            await old.close()
        self.view.show_choices(force=True)
        self.announce_commands()

    def _attach(self, session: Session) -> None:
        self.session, self._runner = session, session.runner
        self.view = View(self.editor, session)
        self.host = EditorHost(self.view)
        session.registry.plugin(Phase.FRONTEND, self.view.calls)
        session.listeners += [self.view.show, self._on_event]
        if self._capabilities.read_text_file:
            session.tool_context.files = Buffers(
                self.editor,
                session.tool_context.files,
                can_write=bool(self._capabilities.write_text_file),
            )

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._ends.put_nowait(event)
