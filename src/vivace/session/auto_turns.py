"""Starts the turns that the user did not type: notifications and scheduled prompts."""

import asyncio
import os
import time
from collections.abc import Callable

from vivace.core.errors import VivaceError
from vivace.core.events import Event, Notice, TurnEnded
from vivace.core.states import State
from vivace.core.turn import Plugin
from vivace.features.background.cron import Cron
from vivace.runtime.registry import Phase
from vivace.session.session import Session

# Each poll compares jobs with the wall clock, since timers stop while the machine sleeps.
POLL_S = 1.0
AFTER_STOP_S = 10.0  # a user who stops a turn is about to say something


class AutoTurnStarter(Plugin):
    """Starts a turn for a notification or a due job, when the user is doing nothing.

    In a front end without one, a notification waits for the next message, and no job runs.
    """

    def __init__(self, session: Session, is_user_busy: Callable[[], bool]) -> None:
        self.runner, self._emit, self.is_user_busy = session.runner, session.emit, is_user_busy
        self._tasks, self._cron = session.tool_context.tasks, session.registry.require(Cron)
        self._timer: asyncio.TimerHandle | None = None
        self._quiet_until = 0.0
        self._problem = ""
        self._tasks.watchers.append(self._poll_soon)
        session.registry.plugin(Phase.CONTROL, self)
        if self._cron.is_enabled and os.path.exists(self._cron.job_file):
            self._cron.open_schedule()

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            is_stopped = event.outcome in ("cancelled", "declined")
            self._quiet_until = time.monotonic() + AFTER_STOP_S * is_stopped
            self._poll_soon()

    def _poll_soon(self, seconds: float = 0) -> None:
        if self._timer:
            self._timer.cancel()
        if self._tasks.notifications.waiting or self._cron.schedule:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._poll)

    def _poll(self) -> None:
        if self._tasks.is_closed or self.runner.state is not State.IDLE:
            return
        self._poll_soon(POLL_S)
        if self.runner.queue or self.is_user_busy() or time.monotonic() < self._quiet_until:
            return
        # Jobs go first, or a busy monitor would starve them. Notifications go with them.
        if not self._run_job() and (notifications := self._tasks.notifications).waiting:
            self.runner.wake("notification", *notifications.take())

    def _run_job(self) -> bool:
        schedule, emit = self._cron.schedule, self._emit
        try:
            job = schedule.claim(lambda text: emit(Notice(text))) if schedule else None
        except VivaceError as error:
            if self._problem != str(error):
                self._problem = str(error)
                emit(Notice(f"{error} No job runs until that is mended."))
            return False
        if job:
            text = f"The scheduled job {job.id} is due. Its prompt:\n{job.prompt}"
            self.runner.wake("cron", job.prompt, text)
        return bool(job)
