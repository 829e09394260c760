"""Timestamps each event. All other work, imports included, waits until the turn is over."""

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

FLUSH_DELAY_S = 0.05  # time to draw the answer and to send a queued turn's request


class Recorder(Plugin):
    """Collects a turn's events, then sends its trace to the decision log and to telemetry."""

    def __init__(
        self, turn_info: Callable[[], TurnInfo], telemetry: Telemetry | None, *, keeps_log: bool
    ) -> None:
        self.turn_info, self.telemetry, self.keeps_log = turn_info, telemetry, keeps_log
        self.last: Trace | None = None  # as of the last `flush`
        self._pending: list[tuple[float, Event]] = []
        self._timeline: Timeline | None = None
        self._timer: asyncio.TimerHandle | None = None

    def on_event(self, event: Event) -> None:
        kind, now = type(event), time.monotonic()
        if kind is TurnStarted:
            self._pending.append((now, self.turn_info()))
        if kind is not CallOutput:
            self._pending.append((now, event))
        if kind is TurnEnded and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_DELAY_S, self.flush)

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
            self.turn_info().conversation.emit(notice)
