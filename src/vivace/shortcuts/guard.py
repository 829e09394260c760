"""A fault in a shortcut costs the shortcut, never the turn."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vivace.core.events import Event, ShortcutDecided
from vivace.core.scheduler import Batch, Job
from vivace.core.turn import Plugin, Round, Turn


class Guarded(Plugin):
    """Passes on the seams that a shortcut may use. None has a say in a call's permission."""

    def __init__(self, name: str, shortcut: Plugin) -> None:
        self.name, self.shortcut = name, shortcut

    async def before_round(self, turn: Turn, round: Round) -> None:
        with self._falling_back(turn):
            await self.shortcut.before_round(turn, round)

    def on_call(self, batch: Batch, job: Job) -> None:
        with self._falling_back(batch.turn):
            self.shortcut.on_call(batch, job)

    async def after_call(self, turn: Turn, job: Job) -> None:
        with self._falling_back(turn):
            await self.shortcut.after_call(turn, job)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        with self._falling_back(turn):
            await self.shortcut.after_batch(turn, batch)

    def on_event(self, event: Event) -> None:
        self.shortcut.on_event(event)

    def on_typing(self, text: str) -> None:
        with suppress(Exception):  # it comes again at Enter, and is logged then
            self.shortcut.on_typing(text)

    async def close(self) -> None:
        await self.shortcut.close()

    @contextmanager
    def _falling_back(self, turn: Turn) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Only its type, since the message may quote a prompt or a file.
            reason = f"a fault of its own ({type(error).__name__})"
            turn.conversation.emit(ShortcutDecided(self.name, False, reason))
