"""Saves each subagent's work in a transcript of its own, which only the user is shown."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from vivace.core import events
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.session.observer import Observer
from vivace.store.transcript import Transcript
from vivace.store.transcript_records import Entry


class SubagentWriter:
    """`save` writes a record. With no `save`, the records are kept in `log`."""

    def __init__(self, path: Path, save: Callable[[Transcript, Entry], None] | None) -> None:
        self.observer, self.log = Observer(), list[Entry]()
        self._file, self._save = Transcript(path), save

    def on_event(self, event: events.Event) -> None:
        self.observer.on_event(event)
        match event:
            case events.TurnStarted():
                self._file.begin(event.prompt)
            case events.MessageAdded() if message := _as_shown(event.message):
                self._record(self.observer.added(message))
            case events.TurnEnded():
                self._record(self.observer.ended(event))
                self._file.close()

    def _record(self, record: Entry) -> None:
        if self._save:
            self._save(self._file, record)
        else:
            self.log.append(record)


def _as_shown(message: Message) -> Message | None:
    """A message without what only a model needs, since a subagent is never resumed."""
    match message:
        case UserMessage(text) if text:
            return UserMessage(text)
        case AssistantMessage():
            return replace(message, replay={})
        case ToolMessage():
            return replace(message, seen=(), images=())
    return None
