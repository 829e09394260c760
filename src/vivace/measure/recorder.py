"""Notes when each event happens. All the rest waits, imports included, until the turn is over."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from vivace.core.events import CallOutput, Event, Notice, TurnEnded, TurnStarted
from vivace.core.turn import Plugin
from vivace.measure.turn_info import TurnInfo as TurnInfo

if TYPE_CHECKING:
    from vivace.measure.telemetry import Telemetry
    from vivace.measure.timeline import Timeline, Trace

PAUSE_S = 0.05  # lets the answer be drawn, and the request of a queued turn leave, first


class Recorder(Plugin):
    def __init__(
        self, setting: Callable[[], TurnInfo], telemetry: Telemetry | None, *, keeps_log: bool
    ) -> None:
        self.setting, self.telemetry, self.keeps_log = setting, telemetry, keeps_log
        self.last: Trace | None = None  # as of the last `flush`
        self._pending: list[tuple[float, Event]] = []
        self._timeline: Timeline | None = None
        self._timer: asyncio.TimerHandle | None = None

    def on_event(self, event: Event) -> None:
        kind, now = type(event), time.monotonic()
        if kind is TurnStarted:
            self._pending.append((now, self.setting()))
        if kind is not CallOutput:
            self._pending.append((now, event))
        if kind is TurnEnded and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(PAUSE_S, self.flush)

    def flush(self) -> None:
        """Logs and exports the turns that have ended."""
        if not self._timer:
            return
        from vivace.measure.timeline import Timeline

        self._timer.cancel()
        pending, self._pending, self._timer = self._pending, [], None
        self._timeline = self._timeline or Timeline()
        for now, event in pending:
            if trace := self._timeline.take(now, event):
                self.last = trace
                if self.keeps_log:
                    self._log(trace)
                if self.telemetry:
                    self.telemetry.send(trace)

    async def close(self) -> None:
        self.flush()
        if self.telemetry:
            await self.telemetry.close()

    def _log(self, trace: Trace) -> None:
        from vivace.store.decisions import DecisionLog

        try:
            DecisionLog().add([*trace.batches.values(), trace.turn])
        except (OSError, UnicodeError) as error:
            self.keeps_log = False
            notice = Notice(f"The decision log is off for this run: {error}.")
            self.setting().conversation.emit(notice)
