"""The Host of a headless session. It declines questions and prints warnings to stderr."""

import asyncio
import signal
from collections.abc import Coroutine

from vivace.core import events
from vivace.core.errors import VivaceError
from vivace.core.messages import paragraphs
from vivace.frontends.headless.host import HeadlessHost
from vivace.models.progress import PrefillLine
from vivace.session.session import Session

INTERRUPTED = 130


async def until_signal(work: Coroutine[None, None, int]) -> int:
    """Runs the work and returns its exit code, or 130 if a signal stops it."""
    task = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A second cancel would cut the cleaning up short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancelling() or task.cancel()
        )
    await asyncio.wait([task])
    return INTERRUPTED if task.cancelled() else task.result()


class UnattendedHost(HeadlessHost):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._prefill = PrefillLine()
        for warning in (*session.warnings, *session.foreign_notices()):
            self.warn(warning)
        session.listeners.append(self._on_event)

    def answer(self) -> str:
        """Returns the answer to the last prompt. Raises the turn's error if it failed."""
        if (end := self._session.runner.last) is None:
            return paragraphs(*self.said)
        if end.error or end.outcome == "cancelled":
            raise end.error or VivaceError("The turn was stopped.")
        return end.answer

    def _on_event(self, event: events.Event) -> None:
        self._prefill.on_event(event)  # first, so that its line is erased before a warning
        match event:
            case events.Notice():
                self.warn(event.text)
            case (events.HeldBack() as held) | events.SubagentEvent(
                event=events.HeldBack() as held
            ):
                self.warn(held.text)
            case events.Retrying():
                self.warn(f"{event.reason} Trying again in {event.wait_s:.1f} s.")
            case events.QuestionAsked():
                event.answer(())
            case events.CallEnded(call) if error := event.result.error:
                if error.code == "denied":
                    self.warn(f"{call.name} {event.title}: {error.message}")
                elif error.code == "unknown_tool" and not self._session.tool_set.offers(call.name):
                    self.warn(f"{call.name} is not on offer. See --allowed-tools and --yolo.")
