"""Saves a conversation as it happens, with copies of the files that it is about to change."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.core import events
from vivace.core.messages import Message, UserMessage
from vivace.core.text import well_formed
from vivace.core.turn import Conversation, Plugin
from vivace.features.subagents.types import AGENT
from vivace.models.ledger import Ledger
from vivace.session.observer import Observer
from vivace.store import transcript_records as records
from vivace.store.files import project_home
from vivace.store.snapshots import Snapshots, digest_of
from vivace.store.transcript import Transcript, transcript_path
from vivace.store.transcript_shown import subagent_path
from vivace.tools.tool_context import ToolContext
from vivace.workspace.branch import current_branch

if TYPE_CHECKING:
    from vivace.session.subagent_writer import SubagentWriter


class TranscriptWriter(Plugin):
    def __init__(
        self,
        folder: Path,
        conversation: Conversation,
        context: ToolContext,
        ledger: Ledger,
        *,
        is_on: bool,
    ) -> None:
        self._folder, self._ledger = folder, ledger
        self._conversation, self._context, self.is_on = conversation, context, is_on
        self.snapshots = Snapshots(project_home(folder) / "snapshots" if self.is_on else None)
        self.chat = records.Chat()
        self.file = Transcript(transcript_path(folder, conversation.id))
        self.unsaved_subagents: dict[Path, SubagentWriter] = {}  # while recording is off
        self.running_subagents: dict[str, SubagentWriter] = {}  # by call id
        self._observer = Observer()
        self._editing: list[Path] = []
        self._copied: set[Path] = set()  # since the last prompt
        self._has_warned = False

    def follow(self, chat: records.Chat, transcript: Transcript) -> None:
        self._record_cost()
        self.file.close()
        self.chat, self.file, self._copied = chat, transcript, set()
        self._ledger.open_conversation(chat.spent)
        self.unsaved_subagents.clear()

    def on_event(self, event: events.Event) -> None:
        self._observer.on_event(event)
        match event:
            case events.CallStarted(call) if call.name == AGENT:
                self._open_subagent(self._observer.key, call.id)
            case events.SubagentEvent() if event.call_id in self.running_subagents:
                self._on_subagent(event.call_id, event.event)
            case events.ApprovalRequested():  # a subagent's comes unmarked
                for subagent in self.running_subagents.values():
                    subagent.observer.on_event(event)
            case events.MessageAdded():
                self._add(event.message)
            case events.HistoryReplaced(cause="compaction"):  # other causes come from the records
                self.record(records.Replaced(event.cause, event.messages))
            case events.ModelChanged() if self.chat.said:
                self.record(records.ModelSet(event.model))
            case events.TurnEnded() if self.chat.said:
                self._record_cost()
                if (branch := well_formed(current_branch(self._folder))) != self.chat.branch:
                    self.record(records.Start(records.VERSION, name=self.chat.name, branch=branch))
                self.record(self._observer.ended(event, self._ledger.last_turn))

    def rename(self, name: str) -> None:
        """Names the conversation. One that has not begun is saved with its first message."""
        self.chat.name = name
        if self.file.has_begun:
            self.record(records.Start(records.VERSION, name=name, branch=self.chat.branch))

    def before_write(self, path: Path) -> None:
        data = self._context.files.contents(path)
        digest = digest_of(data)
        # A rewind goes back to a prompt, so only the first state after each needs a copy.
        if digest and data is not None and path not in self._copied:
            self.snapshots.keep(digest, data)
        self._copied.add(path)
        self._editing.append(path)
        self.record(records.Editing(str(path), digest))

    def after_writes(self) -> None:
        """Records the digests of the files just written, to detect later changes by others."""
        written, self._editing = self._editing, []
        for path in written:
            with suppress(OSError):
                data = self._context.files.contents(path)
                self.record(records.Edited(str(path), digest_of(data)))

    def record(self, record: records.Line) -> None:
        self.chat.apply(record)
        if self.is_on:
            self._save(self.file, record)

    def _save(self, file: Transcript, record: records.Line) -> None:
        try:
            file.append(record)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                problem = f"Cannot save this conversation to {file.path}: {error.strerror}."
                self._conversation.emit(events.Notice(f"{problem} It goes on unsaved."))

    async def close(self) -> None:
        self._record_cost()
        self.file.close()

    def _record_cost(self) -> None:
        if self.file.has_begun and self._ledger.conversation != self.chat.spent:
            self.record(records.Spent(self._ledger.conversation))

    def _add(self, message: Message) -> None:
        prompt = message.text if isinstance(message, UserMessage) else ""
        added = self._observer.added(message, self.chat.next_prompt if prompt else 0)
        if not self.file.has_begun:
            self.file.begin(added.typed)
            if self.chat.name:
                self.rename(self.chat.name)
        if (system := self._conversation.system) != self.chat.system:
            self.record(records.System(system))
        if prompt:
            self._copied.clear()
        self.record(added)

    def _open_subagent(self, key: str, call_id: str) -> None:
        from vivace.session.subagent_writer import SubagentWriter

        path = subagent_path(self.file.path, key, call_id)
        self.running_subagents[call_id] = SubagentWriter(path, self._save if self.is_on else None)
        if not self.is_on:
            self.unsaved_subagents[path] = self.running_subagents[call_id]

    def _on_subagent(self, call_id: str, event: events.Event) -> None:
        subagent = self.running_subagents[call_id]
        subagent.on_event(event)
        if isinstance(event, events.CallStarted) and event.call.name == AGENT:
            self._open_subagent(subagent.observer.key, event.call.id)
        elif isinstance(event, events.TurnEnded):
            del self.running_subagents[call_id]
