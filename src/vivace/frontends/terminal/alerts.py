"""Calls back a user who has turned away: a desktop notice where there is one, else the bell."""

import os
import time
from collections.abc import Callable

from vivace.config.schema import General
from vivace.core import events

AWAY_S = 10.0
SHOWS_NOTICES = ("iTerm.app", "WezTerm", "ghostty", "xterm-kitty")  # others misread OSC 9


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
            is_known = "TMUX" not in os.environ and any(name in SHOWS_NOTICES for name in names)
            self.write(f"\x1b]9;{text}\x07" if is_known else "\a")
