"""Keeps a bug in a shortcut from failing the turn: it is logged, and the plain loop goes on."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TypeVar

from vivace.core.events import Emit, Event, ShortcutDecided, TurnEnded, TurnStarted
from vivace.core.job import Job
from vivace.core.turn import Batch, Plugin, Round, Turn

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Guard:
    """Holds one shortcut's switch, and catches and reports its exceptions."""

    def __init__(self, name: str, emit: Emit, switch: Callable[[], bool] = lambda: True) -> None:
        self._name, self._emit, self._switch = name, emit, switch
        self._is_broken = self._is_in_turn = False
        self._reported: set[type[Exception]] = set()  # in this turn

    def is_on(self) -> bool:
        return not self._is_broken and self._switch()

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Switches the shortcut off for good if its setup fails, as half of it may be missing."""
        with self.catching():
            self._is_broken = True
            yield
            self._is_broken = False

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._report(error)

    def follow(self, event: Event) -> None:
        if isinstance(event, TurnStarted | TurnEnded):
            self._is_in_turn = isinstance(event, TurnStarted)
            self._reported.clear()

    def _report(self, error: Exception) -> None:
        logger.debug("The shortcut %s failed", self._name, exc_info=error)
        # Once a turn, since the report is an event too, on which the shortcut may fail again.
        if self._is_in_turn and type(error) not in self._reported:
            self._reported.add(type(error))
            # Only the type goes in the decision log: the message may quote a prompt or a file.
            reason = f"a fault of its own ({type(error).__name__})"
            self._emit(ShortcutDecided(self._name, False, reason))


class GuardedPlugin(Plugin):
    """Calls a shortcut's plugin methods while its switch is on, and catches their exceptions.

    `before_call`, `before_asking` and `watches` are left out: no shortcut has a say in permissions.
    """

    def __init__(self, guard: Guard, shortcut: Plugin) -> None:
        self.guard, self.shortcut = guard, shortcut

    async def before_round(self, turn: Turn, round: Round) -> None:
        with self.guard.catching():
            await self._target.before_round(turn, round)

    def on_call(self, batch: Batch, job: Job) -> None:
        with self.guard.catching():
            self._target.on_call(batch, job)

    async def after_call(self, turn: Turn, job: Job) -> None:
        with self.guard.catching():
            await self._target.after_call(turn, job)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        with self.guard.catching():
            await self._target.after_batch(turn, batch)

    async def at_answer(self, turn: Turn) -> None:
        with self.guard.catching():
            await self._target.at_answer(turn)

    def on_event(self, event: Event) -> None:
        self.guard.follow(event)
        with self.guard.catching():
            self._target.on_event(event)

    def on_typing(self, text: str) -> None:
        with self.guard.catching():
            self._target.on_typing(text)

    async def close(self) -> None:
        with self.guard.catching():
            await self.shortcut.close()

    @property
    def _target(self) -> Plugin:
        return self.shortcut if self.guard.is_on() else Plugin()  # which does nothing


def spawn(work: Coroutine[None, None, T]) -> asyncio.Task[T]:
    """Starts a shortcut's background work. An exception goes to the log, and not to the screen."""

    def log_failure(task: asyncio.Task[T]) -> None:
        if not task.cancelled() and task.exception():
            logger.debug("A shortcut's background work failed", exc_info=task.exception())

    task = asyncio.create_task(work)
    task.add_done_callback(log_failure)
    return task
