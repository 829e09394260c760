"""Shows on standard error how far a slow step has come, such as a download or a prefill."""

import os
import sys
import time
from collections.abc import Callable

from vivace.core.events import Event, PrefillProgress, SubagentEvent

QUIET_S = 2.0  # the least time before a plain line, so that a quick step prints nothing
PREFILL_STEPS = 4
ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """Redraws one line on a terminal. Elsewhere, prints a plain line for each of `steps` parts.

    With `say`, the lines are always plain, and go there instead of to standard error.
    """

    def __init__(self, steps: int = 10, say: Callable[[str], None] | None = None) -> None:
        self._steps, self._say = steps, say or (lambda text: print(text, file=sys.stderr))
        self._is_terminal = not say and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_drawn = False
        self._printed_at = time.monotonic()
        self._printed_step = -1

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, text: str, fraction: float = 0) -> None:
        step, now = int(fraction * self._steps), time.monotonic()
        if self._is_terminal:
            # A line that wraps cannot be erased.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(ERASE_LINE + text[: width - 1], end="", file=sys.stderr, flush=True)
            self._is_drawn = True
        elif step != self._printed_step and now - self._printed_at >= QUIET_S:
            self._say(text)
            self._printed_step, self._printed_at = step, now

    def clear(self) -> None:
        if self._is_drawn:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._is_drawn = False


class PrefillLine:
    """Listens to a conversation's events, and shows each prefill on a `ProgressLine`."""

    def __init__(self, say: Callable[[str], None] | None = None) -> None:
        self._say = say
        self._line: ProgressLine | None = None

    def on_event(self, event: Event) -> None:
        if progress := unfinished_prefill(event):
            self._line = self._line or ProgressLine(PREFILL_STEPS, self._say)
            self._line.show(describe_prefill(progress), progress.fraction)
        elif self._line:
            self._line.clear()
            self._line = None


def unfinished_prefill(event: Event) -> PrefillProgress | None:
    """Returns the progress that the event reports, a subagent's included, if it is below 100%."""
    while isinstance(event, SubagentEvent):
        event = event.event
    return event if isinstance(event, PrefillProgress) and event.fraction < 1 else None


def describe_prefill(progress: PrefillProgress) -> str:
    return (
        f"Reading the prompt: {int(progress.fraction * 100)}% of {progress.total_tokens:,} tokens"
    )
