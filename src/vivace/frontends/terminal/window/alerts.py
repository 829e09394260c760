"""Alerts a user who is away, with a desktop notification or else the terminal's bell."""

import os
import time
from collections.abc import Callable

from vivace.config.schema import General
from vivace.core import events

AWAY_S = 10.0
NOTIFYING_TERMINALS = ("iTerm.app", "WezTerm", "ghostty", "xterm-kitty")  # others misread OSC 9


class Alerts:
    def __init__(
        self,
        general: General,
        write: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.general, self.write, self.clock = general, write, clock
        self._key_at = clock()

    def on_key(self) -> None:
        self._key_at = self.clock()

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested() | events.QuestionAsked():
                if self.general.notification_mode == "all":
                    self._alert("Vivace needs your answer")
            case events.TurnEnded() if event.seconds >= AWAY_S:
                self._alert("Vivace has stopped" if event.error else "Vivace has finished")

    def _alert(self, text: str) -> None:
        if self.general.terminal_bell and self.clock() - self._key_at >= AWAY_S:
            names = os.environ.get("TERM_PROGRAM"), os.environ.get("TERM")
            can_notify = "TMUX" not in os.environ and any(
                name in NOTIFYING_TERMINALS for name in names
            )
            self.write(f"\x1b]9;{text}\x07" if can_notify else "\a")
