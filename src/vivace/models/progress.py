"""Shows on standard error how far a slow step has come, such as a download or a prefill."""

import os
import sys
import time

QUIET_S = 2.0  # the least time before a plain line, so that a quick step prints nothing
PLAIN_STEPS = 10
ERASE_LINE = "\r\x1b[K"


class ProgressLine:
    """Redraws one line on a terminal. Elsewhere, prints at most a line for each tenth."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_drawn = False
        self._printed_at = time.monotonic()
        self._printed_step = -1

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, text: str, fraction: float = 0) -> None:
        step, now = int(fraction * PLAIN_STEPS), time.monotonic()
        if self._is_terminal:
            # A line that wraps cannot be erased.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(ERASE_LINE + text[: width - 1], end="", file=sys.stderr, flush=True)
            self._is_drawn = True
        elif step != self._printed_step and now - self._printed_at >= QUIET_S:
            print(text, file=sys.stderr, flush=True)
            self._printed_step, self._printed_at = step, now

    def clear(self) -> None:
        if self._is_drawn:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._is_drawn = False
