"""Starts the turns that the user did not type: notifications and scheduled prompts."""

import asyncio
import os
import time
from collections.abc import Callable

from vivace.core.errors import VivaceError
from vivace.core.events import Event, Notice, TurnEnded
from vivace.core.states import State
from vivace.core.turn import Plugin
from vivace.session.runner import Runner

# Jobs are held against the wall clock at each look, since a timer stands still in a suspend.
LOOK_S = 1.0
AFTER_STOP_S = 10.0  # a user who stops a turn is about to say something


class AutoTurnStarter(Plugin):
    """Without one, a notification waits for the next message, and no job runs."""

    def __init__(self, runner: Runner, is_user_busy: Callable[[], bool]) -> None:
        self.runner, self.parts, self.is_user_busy = runner, runner.parts, is_user_busy
        self._timer: asyncio.TimerHandle | None = None
        self._quiet_until = 0.0
        self._problem = ""
        self.parts.tasks.watchers.append(self._look_soon)
        self.parts.conversation.plugins.insert(0, self)
        if self.parts.background.has_cron and os.path.exists(self.parts.background.job_file):
            self.parts.background.open_schedule()

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            is_stopped = event.outcome in ("cancelled", "declined")
            self._quiet_until = time.monotonic() + AFTER_STOP_S * is_stopped
            self._look_soon()

    def _look_soon(self, seconds: float = 0) -> None:
        if self._timer:
            self._timer.cancel()
        if self.parts.tasks.notifications.waiting or self.parts.background.schedule:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._look)

    def _look(self) -> None:
        if self.parts.tasks.is_closed or self.runner.state is not State.IDLE:
            return
        self._look_soon(LOOK_S)
        if self.runner.queue or self.is_user_busy() or time.monotonic() < self._quiet_until:
            return
        # Jobs go first, or a busy monitor would starve them. Notifications ride along.
        if not self._run_job() and (notifications := self.parts.tasks.notifications).waiting:
            self.runner.wake("notification", *notifications.take())

    def _run_job(self) -> bool:
        schedule, emit = self.parts.background.schedule, self.parts.emit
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
