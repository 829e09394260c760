"""Saves a conversation as it happens, with copies of the files that it is about to change."""

from contextlib import suppress
from pathlib import Path

from vivace.core import events
from vivace.core.messages import Message, UserMessage
from vivace.core.text import well_formed
from vivace.core.turn import Conversation, Plugin
from vivace.models.ledger import Ledger
from vivace.store import transcript_records as records
from vivace.store.files import project_home
from vivace.store.snapshots import Snapshots, digest_of
from vivace.store.transcript import Transcript, transcript_path
from vivace.tools.tool_context import ToolContext
from vivace.workspace.branch import current_branch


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
        self._editing: list[Path] = []
        self._copied: set[Path] = set()  # since the last prompt
        self._has_warned = False

    def follow(self, chat: records.Chat, transcript: Transcript) -> None:
        self._record_cost()
        self.file.close()
        self.chat, self.file, self._copied = chat, transcript, set()
        self._ledger.open_conversation(chat.spent)

    def on_event(self, event: events.Event) -> None:
        match event:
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
                self.record(records.Ended(event.outcome, event.rounds, round(event.seconds, 3)))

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
        if not self.is_on:
            return
        try:
            self.file.append(record)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                problem = f"Cannot save this conversation to {self.file.path}: {error.strerror}."
                self._conversation.emit(events.Notice(f"{problem} It goes on unsaved."))

    async def close(self) -> None:
        self._record_cost()
        self.file.close()

    def _record_cost(self) -> None:
        if self.file.has_begun and self._ledger.conversation != self.chat.spent:
            self.record(records.Spent(self._ledger.conversation))

    def _add(self, message: Message) -> None:
        prompt = message.text if isinstance(message, UserMessage) else ""
        if not self.file.has_begun:
            self.file.begin(prompt)
            if self.chat.name:
                self.rename(self.chat.name)
        if (system := self._conversation.system) != self.chat.system:
            self.record(records.System(system))
        if prompt:
            self._copied.clear()
        self.record(records.Added(message, self.chat.next_prompt if prompt else 0))
