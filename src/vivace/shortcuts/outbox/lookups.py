"""Searches that start while the user types, and are given little time after Enter."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from vivace.core.tool import ToolError
from vivace.shortcuts.guard import spawn
from vivace.tools.details import SearchDetails
from vivace.tools.file_list import list_files
from vivace.tools.search import search
from vivace.tools.tool_context import ToolContext

# After this long, files may have changed behind Vivace's back. Matches go to the model as
# current, so they must be newer than a trip to another window; an old list only misses a file.
LIST_FRESH_S, MATCHES_FRESH_S = 15, 2
MAX_MATCHES = 40
STEP_S = 0.005

T = TypeVar("T")


class Lookups:
    def __init__(self, tool_context: ToolContext, allowed_s: float) -> None:
        self.tool_context, self.allowed_s = tool_context, allowed_s
        self._tasks: dict[str, tuple[float, asyncio.Task[Any]]] = {}
        self._left_s: float | None = None
        self._is_first = True
        self.entered = 0.0  # when the user sent the prompt

    def files(self) -> Awaitable[list[str] | None]:
        return self._start("", lambda: list_files(self.tool_context))

    def matches(self, word: str) -> Awaitable[SearchDetails | None]:
        return self._start(
            word, lambda: search(self.tool_context, word, limit=MAX_MATCHES, is_word=True)
        )

    async def in_time(self, lookup: Awaitable[T | None]) -> T | None:
        """Awaits a lookup. Returns None if the time that all waits share runs out first.

        That time counts from Enter, or from the start of the search if that came later.
        """
        task, now = asyncio.ensure_future(lookup), time.monotonic()
        if self._left_s is None:
            began = next((at for at, known in self._tasks.values() if known is task), now)
            self._left_s = self.allowed_s - (now - max(began, self.entered))
        try:
            while self._left_s > 0 and not task.done():
                before = time.monotonic()
                await asyncio.wait([task], timeout=min(self._left_s, STEP_S))
                spent_s = time.monotonic() - before
                # The first time, a long stall is our own imports, and no fault of the search.
                self._left_s -= min(spent_s, 2 * STEP_S) if self._is_first else spent_s
            return task.result() if task.done() and not task.cancelled() else None
        finally:
            task.cancel()  # a search that ran on would take the cores from the request

    def keep_only(self, words: set[str]) -> None:
        """Drops the searches for words that were only half typed."""
        for word in self._tasks.keys() - words - {""}:
            self._tasks.pop(word)[1].cancel()

    def forget(self) -> None:
        for _, task in self._tasks.values():
            task.cancel()
        self._tasks.clear()
        self._is_first &= self._left_s is None
        self._left_s = None

    def _start(
        self, key: str, lookup: Callable[[], Coroutine[None, None, T]]
    ) -> asyncio.Task[T | None]:
        async def quietly() -> T | None:
            with suppress(ToolError, OSError):
                return await lookup()
            return None

        fresh_s = MATCHES_FRESH_S if key else LIST_FRESH_S
        if key in self._tasks and time.monotonic() - self._tasks[key][0] > fresh_s:
            self._tasks.pop(key)[1].cancel()
        if key not in self._tasks:
            self._tasks[key] = time.monotonic(), spawn(quietly())
        return self._tasks[key][1]
