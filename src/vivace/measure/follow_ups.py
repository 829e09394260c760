"""Tracks whether the model re-reads attached files, and which command it runs after a skill."""

import os
from collections.abc import Iterable

from vivace.config.skills import Skill
from vivace.core import events
from vivace.core.messages import AssistantMessage
from vivace.store.decisions import SkillEntry, TurnRecord
from vivace.tools.details import CommandDetails


def command_hash(line: str) -> str:
    import hashlib

    return hashlib.sha256(" ".join(line.split()).encode(errors="replace")).hexdigest()[:12]


class FollowUpTracker:
    def __init__(self) -> None:
        self._attached: set[tuple[str, str]] = set()  # paths and digests, until they are read
        self._skill_names: dict[str, str] = {}  # by path
        self._loaded: list[SkillEntry] = []  # skills loaded since the model's last reply
        self._next_call = ""
        self._followed: list[SkillEntry] = []  # skills that `_next_call` came after

    def start_turn(self, skills: Iterable[Skill]) -> None:
        self._skill_names = {os.path.realpath(skill.path): skill.name for skill in skills}
        self._loaded, self._followed = [], []

    def forget(self) -> None:
        self._attached.clear()

    def take(self, turn: TurnRecord, event: events.Event) -> None:
        match event:
            case events.ShortcutDecided(name="attach"):
                turn.attached_tokens += event.tokens
                files = {(seen.path, seen.digest) for seen in event.seen} - self._attached
                turn.attached_files += len(files)
                self._attached |= files
            case events.CallArrived(call) if self._loaded:
                self._next_call, self._followed, self._loaded = call.id, self._loaded, []
            case events.CallEnded():
                self._take_result(turn, event)
            case events.MessageAdded(message) if not isinstance(message, AssistantMessage):
                names = (self._skill_names.get(seen.path) for seen in message.seen)
                entries = [SkillEntry(name) for name in names if name]
                self._loaded += entries
                turn.skills += entries

    def _take_result(self, turn: TurnRecord, event: events.CallEnded) -> None:
        result = event.result
        if event.kind.is_safe:
            again = {(seen.path, seen.digest) for seen in result.seen} & self._attached
            turn.files_read_again += len(again)
            self._attached -= again
        is_command = event.call.name != "skill" and isinstance(result.details, CommandDetails)
        if is_command and event.call.id == self._next_call:
            for entry in self._followed:
                entry.command_hash = command_hash(event.title)
            self._followed = []
