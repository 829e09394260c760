"""Tells the model of a rule or a skill with `paths`, once a file that it is about is touched."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vivace.config.load import Config
from vivace.config.places import project_root
from vivace.config.skills import Skill
from vivace.context.files import PathRule
from vivace.context.prompt import skill_line
from vivace.core.errors import ConfigError
from vivace.core.events import Event, HistoryReplaced, MessageAdded
from vivace.core.job import Job
from vivace.core.messages import AssistantMessage, Message, notes_in, paragraphs
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.workspace.globs import PathPattern


class PathNotes(Plugin):
    def __init__(self, notes: dict[str, list[PathPattern]], standing: list[str]) -> None:
        standing += notes  # all of them, since a resumed history may hold any
        self.notes = notes
        self._untold = list(notes)
        self._touched: set[Path] = set()

    async def before_round(self, turn: Turn, round: Round) -> None:
        if round.message:
            self._see(round.message)
            self._tell(turn)

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.action:
            self._touched.update(access.path for access in job.action.accesses if access.path)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        self._tell(turn)

    def on_event(self, event: Event) -> None:
        if isinstance(event, MessageAdded):
            self._see(event.message)
        elif isinstance(event, HistoryReplaced):
            told = notes_in(event.messages)
            self._untold = [note for note in self.notes if note not in told]
            self._touched.clear()

    def _see(self, message: Message) -> None:
        if not isinstance(message, AssistantMessage):
            self._touched.update(Path(seen.path) for seen in message.seen)

    def _tell(self, turn: Turn) -> None:
        paths = [Path(os.path.normpath(path)) for path in self._touched]
        self._touched.clear()
        for note in list(self._untold):
            if any(pattern.matches(path) for pattern in self.notes[note] for path in paths):
                self._untold.remove(note)
                turn.conversation.notes.append(note)


def load_path_notes(
    config: Config, rules: Iterable[PathRule], skills: Iterable[Skill]
) -> dict[str, list[PathPattern]]:
    """Each note for the model, with the paths that call for it."""
    roots, notes = {config.folder, project_root(config.folder)}, {}
    for file, globs, note in _declared(rules, skills):
        try:
            notes[note] = [
                PathPattern(g, root, is_restriction=False) for g in globs for root in roots
            ]
        except (ConfigError, ValueError) as error:
            config.warn(f"{file}: paths: {error}")
    return notes


def _declared(
    rules: Iterable[PathRule], skills: Iterable[Skill]
) -> Iterator[tuple[Path, tuple[str, ...], str]]:
    for rule in rules:
        if rule.files:
            text = paragraphs(*(file.text for file in rule.files))
            globs = ", ".join(rule.paths)
            note = f'<instructions-for files="{globs}">\n{text}\n</instructions-for>'
            yield rule.files[0].path, rule.paths, note
    for skill in skills:
        if skill.paths and not skill.disable_model_invocation:
            note = f"One more skill for the skill tool:\n{skill_line(skill)}"
            yield skill.path, skill.paths, note
