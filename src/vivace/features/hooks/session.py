"""Fires the lifecycle hooks: start, end, compaction and notifications. None can block."""

import asyncio
from contextlib import suppress

from vivace.config import places
from vivace.context.model_context import ModelContext
from vivace.core import events
from vivace.core.messages import AssistantMessage, Json, UserMessage, notes_in, paragraphs
from vivace.core.text import new_id
from vivace.core.turn import Plugin, Round, Turn
from vivace.features.hooks.runner import HookRunner


class SessionHooks(Plugin):
    def __init__(self, runner: HookRunner, context: ModelContext, has_user: bool) -> None:
        self.runner, self._conversation = runner, runner.conversation
        self._files, self._has_user = context.files, has_user
        self._source: str | None = "startup"  # of a start that the hooks have yet to hear of
        self._open: Json = {}  # the common fields of the conversation that they have heard of
        self._starting: asyncio.Task[object] | None = None
        self._context = ""  # what they said at the latest start
        self._trigger = "auto"
        context.compaction.before_work = self._before_compaction
        with suppress(RuntimeError):  # with no event loop yet, the first round starts it
            asyncio.get_running_loop().call_soon(self._start)

    async def before_round(self, turn: Turn, round: Round) -> None:
        self._start()
        if self._starting and not self._starting.done():
            # Set aside, so that a cancel cannot store a message that no hook has passed.
            message, round.message = round.message, None
            await asyncio.wait([self._starting])
            round.message = message

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.HistoryReplaced():
                self._on_new_history(event)
            case events.ApprovalRequested():
                self._notify("permission_prompt", f"Vivace asks to use {event.call.name}")
            case events.MessageAdded(message=AssistantMessage(text=text)) if text:
                fields = {"message_id": new_id(), "displayed_text": text, "is_final": True}
                self.runner.announce("MessageDisplay", "", fields)
            case events.TurnEnded():
                self._on_turn_end(event)

    async def close(self) -> None:
        self._source = None
        if self._starting:
            self._starting.cancel()
        if self._open:
            reason = "prompt_input_exit" if self._has_user else "other"
            await self.runner.fire("SessionEnd", reason, {"reason": reason})
        await self.runner.close()

    def _start(self) -> None:
        if source := self._source:
            self._source = None
            self._starting = self.runner.spawn(self._begin(source))

    async def _begin(self, source: str) -> None:
        old, self._open = self._open, self.runner.common_fields()
        if old and source != "compact":
            reason = "clear" if source == "clear" else "other"
            await self.runner.fire("SessionEnd", reason, old | {"reason": reason})
        if not old:
            self._announce_instructions()
        fields = {"source": source, "model": self._conversation.model.name}
        self._context = (await self.runner.fire("SessionStart", source, fields)).context
        if self._context:
            self._conversation.notes.append(self._context)

    def _announce_instructions(self) -> None:
        root = places.project_root(self.runner.config.folder)
        for file in self._files:
            is_users = any(map(file.path.is_relative_to, places.user_folders()))
            kind = "project" if file.path.is_relative_to(root) and not is_users else "user"
            path = str(file.path)
            fields = {"file_path": path, "memory_type": kind, "load_reason": "session_start"}
            self.runner.announce("InstructionsLoaded", path, fields)

    def _on_new_history(self, event: events.HistoryReplaced) -> None:
        if event.cause == "rewind":  # it may have taken the message that carried their context
            waiting = self._conversation.notes
            if self._context not in paragraphs(notes_in(event.messages), *waiting):
                waiting.append(self._context)
            return
        if event.cause == "compaction":
            summary = next((m.summary for m in event.messages if isinstance(m, UserMessage)), "")
            fields = {"trigger": self._trigger, "compact_summary": summary}
            self.runner.announce("PostCompact", self._trigger, fields)
        if not self._open:  # the command line chose this conversation
            self._source = "resume" if event.cause == "resume" else "startup"
        else:
            self._source = "compact" if event.cause == "compaction" else event.cause
            self._start()

    def _on_turn_end(self, end: events.TurnEnded) -> None:
        if end.error:
            kind, text = end.error.kind, str(end.error)
            self.runner.announce("StopFailure", kind, {"error": kind, "error_details": text})
        if self._has_user and end.outcome != "cancelled":
            self._notify("idle_prompt", "Vivace waits for your input")

    def _notify(self, kind: str, message: str) -> None:
        fields = {"message": message, "title": "Vivace", "notification_type": kind}
        self.runner.announce("Notification", kind, fields)

    async def _before_compaction(self, instructions: str | None) -> str:
        self._trigger = "auto" if instructions is None else "manual"
        fields = {"trigger": self._trigger, "custom_instructions": instructions or ""}
        return (await self.runner.fire("PreCompact", self._trigger, fields)).context
