"""The window's title: what Vivace is doing, the conversation's name and the folder."""

import os
from collections.abc import Callable
from contextlib import suppress

from vivace.core.states import State
from vivace.frontends.terminal.text import lines
from vivace.session.session import Session

SET = "\x1b]2;{}\x1b\\"
SAVE, RESTORE = "\x1b[22;2t", "\x1b[23;2t"
MAX_COLUMNS = 60


class WindowTitle:
    def __init__(self, session: Session, is_asking: Callable[[], bool]) -> None:
        self._session, self._is_asking = session, is_asking
        self._folder = session.options.folder.name or "/"
        self._shown: tuple[str, str] | None = None
        self._is_restored = False

    def update(self) -> None:
        state = self._session.runner.state
        doing = "" if state is State.IDLE else "Working"
        if state is State.CONFIRMING or self._is_asking():
            doing = "Waiting for you"
        if (
            now := (doing, self._session.transcript.chat.name)
        ) != self._shown and not self._is_restored:
            parts = (lines.one_line(part, MAX_COLUMNS) for part in (*now, self._folder) if part)
            _write(SAVE * (self._shown is None) + SET.format(" · ".join([*parts, "Vivace"])))
            self._shown = now

    def restore(self) -> None:
        self._is_restored = True
        if self._shown:  # an empty title is the default, for a terminal that saves none
            _write(SET.format("") + RESTORE)


def _write(sequence: str) -> None:
    with suppress(OSError):  # the terminal may have gone
        os.write(1, sequence.encode())
