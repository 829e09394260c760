"""Tracks which command the model runs after it has loaded a skill."""

from collections.abc import Mapping

from vivace.core import events
from vivace.core.messages import AssistantMessage
from vivace.store.decisions import SkillEntry, TurnRecord
from vivace.tools.details import CommandDetails


def command_hash(line: str) -> str:
    import hashlib

    return hashlib.sha256(" ".join(line.split()).encode(errors="replace")).hexdigest()[:12]


class FollowUpTracker:
    def __init__(self, skill_names: Mapping[str, str]) -> None:
        self._skill_names = skill_names  # by path
        self._loaded: list[SkillEntry] = []  # skills loaded since the model's last reply
        self._next_call = ""
        self._followed: list[SkillEntry] = []  # skills that `_next_call` came after

    def take(self, turn: TurnRecord, event: events.Event) -> None:
        match event:
            case events.CallArrived(call) if self._loaded:
                self._next_call, self._followed, self._loaded = call.id, self._loaded, []
            case events.CallEnded():
                self._take_result(event)
            case events.MessageAdded(message) if not isinstance(message, AssistantMessage):
                names = (self._skill_names.get(seen.path) for seen in message.seen)
                entries = [SkillEntry(name) for name in names if name]
                self._loaded += entries
                turn.skills += entries

    def _take_result(self, event: events.CallEnded) -> None:
        result = event.result
        is_command = event.call.name != "skill" and isinstance(result.details, CommandDetails)
        if is_command and event.call.id == self._next_call:
            for entry in self._followed:
                entry.command_hash = command_hash(event.title)
            self._followed = []
