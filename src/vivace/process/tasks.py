"""Runs background tasks, and passes their results to the model."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from vivace.core.errors import InputError, VivaceError
from vivace.core.events import Event, HistoryReplaced
from vivace.core.tool import ToolError
from vivace.core.turn import Plugin, Round, Turn
from vivace.process.notifications import Notification, Notifications

MAX_RUNNING = 64
MAX_FINISHED = 100  # of those that are still listed

Status = Literal["running", "completed", "failed", "stopped"]


class Task(Struct):
    """A background command, monitor or subagent."""

    id: str
    kind: str  # "shell", "monitor" or "agent"
    title: str
    work: asyncio.Task[str]
    status: Status = "running"
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    result: str = ""
    glimpse: Callable[[], str] = str  # returns its output so far


class Tasks(Plugin):
    """A conversation's background tasks and their queue of notifications."""

    def __init__(self, output_folder: Path) -> None:
        self.all: dict[str, Task] = {}
        self.notifications = Notifications(output_folder)
        self.watchers: list[Callable[[], None]] = []  # told of each start, end and notification
        self.foreground: set[asyncio.Event] = set()  # set one to background its command
        self._unlisted: dict[asyncio.Task[None], Callable[[], None]] = {}
        self._count = 0
        self.is_closed = False

    @property
    def running(self) -> list[Task]:
        return [task for task in self.all.values() if task.status == "running"]

    def start(self, kind: str, title: str, work: Coroutine[None, None, str]) -> str:
        """Starts a task and returns its id. What `work` returns or raises is notified."""
        try:
            self.check_room()
        except ToolError:
            work.close()
            raise
        self._count += 1
        task = Task(f"{kind}-{self._count}", kind, title, asyncio.create_task(work))
        task.work.add_done_callback(lambda _: self._end(task))
        self.all[task.id] = task
        self.changed()
        return task.id

    def check_room(self) -> None:
        """Raises ToolError if no more tasks may start."""
        if len(self.running) >= MAX_RUNNING:
            raise ToolError("too_many", f"{MAX_RUNNING} tasks are running. Stop one first.")

    def require_none(self, kind: str = "") -> None:
        """Raises InputError if tasks are running, ahead of a change that they would miss."""
        if ids := ", ".join(task.id for task in self.running if kind in ("", task.kind)):
            raise InputError(f"Still running: {ids}. Wait, or write /tasks stop all.")

    def keep(self, work: asyncio.Task[None], stop: Callable[[], None]) -> None:
        """Tracks unlisted work, such as what `&` leaves running, so that `close` ends it."""
        self._unlisted[work] = stop
        work.add_done_callback(self._unlisted.pop)

    def background_all(self) -> None:
        for is_moved in self.foreground:
            is_moved.set()

    def find(self, task_id: str) -> Task:
        if task := self.all.get(task_id.strip().casefold()):
            return task
        running = ", ".join(task.id for task in self.running) or "none"
        raise ToolError("not_found", f"There is no task {task_id}. Running: {running}.")

    async def stop(self, task_id: str) -> Task:
        """Cancels a task and waits until it has cleaned up. No notification follows."""
        task = self.find(task_id)
        if not task.work.cancelling():  # a second cancel would cut the cleaning up short
            task.work.cancel()
        await asyncio.wait([task.work])
        return task

    def notify(self, notification: Notification) -> None:
        self.notifications.add(notification)
        self.changed()

    def on_event(self, event: Event) -> None:
        if isinstance(event, HistoryReplaced) and event.cause in ("clear", "resume"):
            self.all = {task.id: task for task in self.running}
            self.notifications.take()
            self.changed()

    async def before_round(self, turn: Turn, round: Round) -> None:
        if round.message and not turn.outcome:
            self.notifications.hand_over(turn.conversation)

    async def after_batch(self, turn: Turn, batch: object) -> None:
        self.notifications.hand_over(turn.conversation)

    async def close(self) -> None:
        self.is_closed = True
        self.watchers.clear()
        await asyncio.gather(*(self.stop(task.id) for task in self.running))
        for stop in self._unlisted.values():
            stop()
        await asyncio.gather(*self._unlisted, return_exceptions=True)

    def _end(self, task: Task) -> None:
        task.ended = time.monotonic()
        if task.work.cancelled():
            task.status = "stopped"
        elif error := task.work.exception():
            is_expected = isinstance(error, ToolError | VivaceError)
            task.status, task.result = "failed", str(error) if is_expected else repr(error)
        else:
            task.status, task.result = "completed", task.work.result()
        finished = [other for other in self.all.values() if other.ended]
        for old in sorted(finished, key=lambda other: other.ended or 0)[:-MAX_FINISHED]:
            del self.all[old.id]
        if task.status != "stopped":
            notification = Notification(task.id, task.kind, task.status, task.title, task.result)
            self.notifications.add(notification)
        self.changed()

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher()
