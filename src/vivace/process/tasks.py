"""Work that goes on beside the conversation, and the news of it that waits for the model."""

import asyncio
import time
from collections.abc import Callable, Coroutine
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
    id: str
    kind: str  # "shell", "monitor" or "agent"
    title: str
    work: asyncio.Task[str]
    status: Status = "running"
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    result: str = ""
    glimpse: Callable[[], str] = str  # what it has to show while it runs


class Tasks(Plugin):
    def __init__(self) -> None:
        self.all: dict[str, Task] = {}
        self.notifications = Notifications()
        self.watchers: list[Callable[[], None]] = []  # told of each start, end and notification
        self.foreground: set[asyncio.Event] = set()  # set one to move its command here
        self._kept: dict[asyncio.Task[None], Callable[[], None]] = {}
        self._count = 0
        self.is_closed = False

    @property
    def running(self) -> list[Task]:
        return [task for task in self.all.values() if task.status == "running"]

    def start(self, kind: str, title: str, work: Coroutine[None, None, str]) -> str:
        """Returns the id. What `work` returns or raises becomes a notification."""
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
        if len(self.running) >= MAX_RUNNING:
            raise ToolError("too_many", f"{MAX_RUNNING} tasks are running. Stop one first.")

    def require_none(self, kind: str = "") -> None:
        """For a change to the conversation that running work would not follow."""
        if ids := ", ".join(task.id for task in self.running if kind in ("", task.kind)):
            raise InputError(f"Still running: {ids}. Wait, or write /tasks stop all.")

    def keep(self, work: asyncio.Task[None], stop: Callable[[], None]) -> None:
        """For unlisted work, such as what `&` leaves running, that must end with the rest."""
        self._kept[work] = stop
        work.add_done_callback(self._kept.pop)

    def background_all(self) -> None:
        for is_moved in self.foreground:
            is_moved.set()

    def find(self, task_id: str) -> Task:
        if task := self.all.get(task_id.strip().casefold()):
            return task
        running = ", ".join(task.id for task in self.running) or "none"
        raise ToolError("not_found", f"There is no task {task_id}. Running: {running}.")

    async def stop(self, task_id: str) -> Task:
        """Returns once it has cleaned up. No notification follows."""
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
        for stop in self._kept.values():
            stop()
        await asyncio.gather(*self._kept, return_exceptions=True)

    def _end(self, task: Task) -> None:
        task.ended = time.monotonic()
        if task.work.cancelled():
            task.status = "stopped"
        elif error := task.work.exception():
            is_worded = isinstance(error, ToolError | VivaceError)
            task.status, task.result = "failed", str(error) if is_worded else repr(error)
        else:
            task.status, task.result = "completed", task.work.result()
        finished = [other for other in self.all.values() if other.ended]
        for old in sorted(finished, key=lambda other: other.ended or 0)[:-MAX_FINISHED]:
            del self.all[old.id]
        if task.status != "stopped":
            news = Notification(task.id, task.kind, task.status, task.title, task.result)
            self.notifications.add(news)
        self.changed()

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher()
