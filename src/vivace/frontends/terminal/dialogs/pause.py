"""Tells when the user has stopped typing, so that their next key can be meant for a question."""

import asyncio
import math
import time
from collections.abc import Callable

PAUSE_S = 0.7  # longer than a keyboard waits before it repeats a held key
NOTICE_S = 0.3  # a key that follows a request sooner was pressed without seeing it
POLL_S = 0.02


class TypingPause:
    def __init__(self) -> None:
        self._key_at = -math.inf

    def note_key(self) -> None:
        self._key_at = time.monotonic()

    @property
    def has_lasted(self) -> bool:
        return time.monotonic() - self._key_at >= PAUSE_S

    async def wait(self, is_busy: Callable[[], bool] = bool) -> None:
        """Returns once the user has had time to look up, and neither types nor `is_busy`."""
        await asyncio.sleep(NOTICE_S)
        while is_busy() or not self.has_lasted:
            await asyncio.sleep(POLL_S)
