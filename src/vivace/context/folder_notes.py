"""Gives the model a subfolder's own AGENTS.md or QWEN.md, with the first result from there."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from vivace.context import prompt
from vivace.context.files import ContextFile, first_with_text, load_folder_context
from vivace.core.events import Event, HistoryReplaced, MessageAdded, Notice
from vivace.core.job import Job
from vivace.core.messages import AssistantMessage, Message, notes_in, paragraphs
from vivace.core.tool import ToolResult
from vivace.core.turn import Batch, Conversation, Plugin, Round, Turn
from vivace.workspace.folders import Workspace, real

SCOPE = "For the files in {}/, these come before more general instructions:"
# What a dependency tells its own contributors is not the user's word.
DEPENDENCIES = frozenset(("node_modules", "site-packages"))
MAX_SEARCHED_FILES = 3  # a search that reaches more context files is not about any one folder
MAX_COMMAND_WORDS = 100
COMMAND_WORD = r"""[^\s"'`;&|<>()=]+"""


class Filter(Protocol):
    """Decides what may be sent unasked."""

    def may_show(self, path: Path, *, has_consent: bool = False) -> bool: ...

    def settle(self) -> None: ...


class FolderNotes(Plugin):
    """`loaded` went with the preamble. `found_in` gives the files that a search's result names.

    `standing` is the conversation's list of instructions that a compaction keeps. `fallbacks` are
    read in a folder that has no file of `names`, and personal ones only with consent.
    """

    def __init__(
        self,
        names: Iterable[str],
        workspace: Workspace,
        loaded: Iterable[ContextFile],
        filter: Filter,
        found_in: Callable[[ToolResult], Iterable[Path]],
        standing: list[str],
        fallbacks: Iterable[str],
        has_consent: Callable[[Path], bool],
    ) -> None:
        self._standing, self._fallbacks = standing, list(fallbacks)
        self._has_consent = has_consent
        self._names, self._workspace = list(names), workspace
        self._filter, self._found_in = filter, found_in
        self._loaded = {file.text for file in loaded}
        self._touched: set[Path] = set()
        self._searched: set[Path] = set()
        self._told: set[Path] = set()  # context files, since the history was last replaced

    async def before_round(self, turn: Turn, round: Round) -> None:
        if round.message and not turn.outcome:
            self._see(round.message)
            self._tell(turn.conversation)

    async def after_call(self, turn: Turn, job: Job) -> None:
        self._searched.update(path.parent for path in self._found_in(job.result))
        for access in job.action.accesses if job.action else ():
            if folder := access.path:
                words = re.findall(COMMAND_WORD, access.command or "")[:MAX_COMMAND_WORDS]
                self._touched.update([folder, *filter(os.path.exists, map(folder.joinpath, words))])

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        self._tell(turn.conversation)

    def on_event(self, event: Event) -> None:
        if isinstance(event, MessageAdded):
            self._see(event.message)
        elif isinstance(event, HistoryReplaced):
            self._told.clear()
            if event.cause != "compaction":
                self._touched.clear()
                self._searched.clear()
            if event.cause == "resume":
                self._keep_in_force(event.messages)

    def _keep_in_force(self, messages: Iterable[Message]) -> None:
        """Has a compaction keep the notes that an earlier run has sent."""
        labels = re.findall(prompt.INSTRUCTIONS_LABEL, notes_in(messages))
        files = self._untold_above(self._workspace.root / label for label in set(labels))
        notes = (self._note(folder, lambda _: None) for folder in {file.parent for file in files})
        self._standing += filter(None, notes)

    def _see(self, message: Message) -> None:
        if not isinstance(message, AssistantMessage):
            self._touched.update(Path(seen.path) for seen in message.seen)

    def _tell(self, conversation: Conversation) -> None:
        files, searched = self._untold_above(self._touched), self._untold_above(self._searched)
        self._touched.clear()
        self._searched.clear()
        files |= searched if len(searched) <= MAX_SEARCHED_FILES else set()
        if not files:
            return
        told = paragraphs(notes_in(conversation.history.messages), *conversation.notes)
        for folder in sorted({file.parent for file in files}):
            note = self._note(folder, lambda text: conversation.emit(Notice(text)))
            if note and note not in told:
                conversation.notes.append(note)
            self._standing += [note] if note else []
        self._told |= files
        self._filter.settle()

    def _note(self, folder: Path, warn: Callable[[str], None]) -> str:
        label = self._workspace.label
        files = load_folder_context(
            folder, self._names_in(folder), self._workspace, self._may_show, warn
        )
        blocks = [
            prompt.instructions(label(file.path), file.text)
            for file in files
            if file.text not in self._loaded
        ]
        return paragraphs(SCOPE.format(label(folder)), *blocks) if blocks else ""

    def _may_show(self, path: Path) -> bool:
        return self._filter.may_show(path, has_consent=self._has_consent(path))

    def _names_in(self, folder: Path) -> list[str]:
        # A .claude/CLAUDE.md is about the folder above it, and was dealt with at the start.
        has_own = folder.name == ".claude" or first_with_text(map(folder.joinpath, self._names))
        return self._names if has_own else self._fallbacks

    def _untold_above(self, paths: Iterable[Path]) -> set[Path]:
        folders = {folder for path in paths for folder in self._subfolders_down_to(real(path))}
        files = {folder / name for folder in folders for name in self._names_in(folder)}
        files -= self._told
        return {
            file
            for file in filter(os.path.isfile, files)
            if not self._workspace.is_git_ignored(file.parent)
        }

    def _subfolders_down_to(self, path: Path) -> Iterator[Path]:
        folder = self._workspace.root
        for name in path.relative_to(folder).parts if path.is_relative_to(folder) else ():
            if name in DEPENDENCIES:
                return
            yield (folder := folder / name)
