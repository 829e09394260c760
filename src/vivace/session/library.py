"""A conversation, for a Python program."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from vivace.core import events
from vivace.core.errors import InputError, VivaceError
from vivace.core.events import Approval, ApprovalRequested, Event, TurnEnded
from vivace.core.messages import Json, UserMessage
from vivace.core.states import State
from vivace.core.text import well_formed
from vivace.core.tool import Tool
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import Options, config_for
from vivace.session.session import Session
from vivace.workspace.folders import real

PublicEvent = events.TextDelta | events.Retrying | events.CallStarted | events.CallEnded | TurnEnded


class Agent:
    """One conversation in one folder. Use it in `async with`."""

    def __init__(
        self,
        *,
        folder: str | os.PathLike[str] = ".",
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        settings: Json | None = None,
        tools: Iterable[Tool] = (),
        trust: bool | None = None,
        approve: Callable[[ApprovalRequested], Awaitable[bool]] | None = None,
    ) -> None:
        self._options = Options(
            real(Path(folder)),
            settings or {},
            ModelChoice(model, base_url, api_key),
            trust=trust,
            tools=tuple(tools),
        )
        self._approve = approve
        self._opened: Session | None = None
        self._approvals: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        options = self._options
        if self._opened:
            raise VivaceError("This agent is open already.")
        if not options.folder.is_dir():
            raise InputError(f"{options.folder} is not a folder.")
        if self._approve:
            config_for(options)  # refuses an untrusted folder: `approve` answers only for calls
            options = replace(options, can_ask=True)
        self._opened = session = Session(options)
        session.listeners.append(self._on_event)
        for warning in (*session.warnings, *session.foreign_notices()):
            _warn(warning)
        return self

    async def __aexit__(self, *_: object) -> None:
        session, self._opened = self._session, None
        await session.close()

    async def run(self, prompt: str) -> TurnEnded:
        """Runs one turn. Raises VivaceError if it fails."""
        (end,) = [event async for event in self.stream(prompt) if isinstance(event, TurnEnded)]
        return end

    async def stream(self, prompt: str) -> AsyncGenerator[PublicEvent]:
        """Runs one turn, once any earlier one has ended. Leaving the loop cancels it."""
        message = _message(prompt)
        while (session := self._session).runner.state is not State.IDLE:
            await session.runner.idle()
        queue = asyncio.Queue[PublicEvent]()
        ended = asyncio.Event()

        def listen(event: Event) -> None:
            if isinstance(event, PublicEvent) and not ended.is_set():
                queue.put_nowait(event)
            if isinstance(event, TurnEnded):
                ended.set()

        session.listeners.append(listen)
        try:
            session.runner.send(message)
            while not isinstance(event := await queue.get(), TurnEnded):
                yield event
            if event.error:
                raise event.error
            yield event
        finally:
            session.listeners.remove(listen)
            if not ended.is_set():
                self.cancel()
                await session.runner.idle()

    def steer(self, text: str) -> bool:
        """Adds to the running turn's next round. False if no round is left to take it."""
        runner = self._session.runner
        if is_taken := runner.can_steer:
            runner.send(_message(text))
        return is_taken

    def cancel(self) -> None:
        """Stops the running turn, if there is one."""
        if self._opened and self._opened.runner.state is not State.IDLE:
            self._opened.runner.take_back()
            self._opened.runner.cancel()

    @property
    def _session(self) -> Session:
        if self._opened is None:
            raise VivaceError("This agent is not open. Use it inside `async with`.")
        return self._opened

    def _on_event(self, event: Event) -> None:
        match event:
            case ApprovalRequested():
                self._approvals.add(task := asyncio.create_task(self._ask(event)))
                task.add_done_callback(self._approvals.discard)
                event.reply.add_done_callback(lambda _: task.cancel())  # the turn may end first
            case events.QuestionAsked():
                event.answer(())
            case events.Notice():
                _warn(event.text)
            case (events.HeldBack() as held) | events.SubagentEvent(
                event=events.HeldBack() as held
            ):
                _warn(held.text)

    async def _ask(self, request: ApprovalRequested) -> None:
        try:
            if self._approve and await self._approve(request):
                request.answer(Approval.ONCE)
        except Exception:
            logging.getLogger("vivace").exception("approve failed, so the call is declined.")
        finally:
            request.answer(Approval.DENY)


def _message(text: str) -> UserMessage:
    if not text.strip():
        raise InputError("The prompt is empty.")
    return UserMessage(well_formed(text))


def _warn(text: str) -> None:
    logging.getLogger("vivace").warning("%s", text)
