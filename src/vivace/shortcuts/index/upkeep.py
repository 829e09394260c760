"""Keeps a project's index fresh, and searches it, without holding up the conversation."""

import asyncio
import logging
import os
import sqlite3
import sys
import time
from contextlib import suppress
from itertools import islice

import msgspec

from vivace.core.tool import ToolError
from vivace.permissions.policy import Policy
from vivace.process.children import Launcher, started
from vivace.shortcuts.guard import spawn
from vivace.shortcuts.index.cache import Cache
from vivace.shortcuts.index.database import is_damage, lacks_table, opened
from vivace.shortcuts.index.order import Order
from vivace.shortcuts.index.ranking import Ranking, rank
from vivace.shortcuts.index.sources import Role, Source, is_project, left_out_by, walk
from vivace.shortcuts.index.words import terms
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import Workspace
from vivace.workspace.text_file import TextFile, read_text_file

SURVEYED_ENTRIES = 2_000  # a project with more is large: only the builder walks all of it
LARGE_GIT_INDEX_BYTES = 400_000  # about 4,000 files, which spares the walk
TINY_BYTES = 30_000  # such a project is indexed in memory for each search
BUILD_BYTES_PER_S = 2_000_000
MUCH_CHANGED = 0.25  # of the source; with less, the old index is nearly as good
SMALL_FRESH_S, LARGE_FRESH_S = 2, 120
LARGE_DELAY_S = 0.1  # so that the request leaves first
BUILDER = "from vivace.shortcuts.index.builder import main; main()"

logger = logging.getLogger(__name__)


class Survey(msgspec.Struct, frozen=True):
    """What a brief walk, which reads no ignore file, has found."""

    sources: list[Source]
    is_large: bool
    complete_ns: int  # as in Cache

    @property
    def is_tiny(self) -> bool:
        return not self.is_large and sum(one.size for one in self.sources) <= TINY_BYTES

    @property
    def changed(self) -> list[Source]:
        return [one for one in self.sources if one.changed_ns >= self.complete_ns]

    def is_worth_waiting(self, seconds: float) -> bool:
        """Whether much of the source is yet to be indexed, and can be within this time."""
        total, changed = (
            sum(one.size for one in sources if one.role is Role.SOURCE)
            for sources in (self.sources, self.changed)
        )
        return not self.is_large and total * MUCH_CHANGED < changed <= seconds * BUILD_BYTES_PER_S


class Upkeep:
    def __init__(self, workspace: Workspace, policy: Policy) -> None:
        self._workspace, self._policy = workspace, policy
        self._cache = Cache.of(workspace.root)
        self._survey: asyncio.Task[Survey] | None = None
        self._fresh_until = 0.0
        self._build: asyncio.Task[None] | None = None
        self._awaited: asyncio.Task[None] | None = None

    async def refresh(self) -> Survey:
        """Starts a build if files may have changed since the last."""
        if self._survey is None or (self._survey.done() and time.monotonic() > self._fresh_until):
            self._survey = spawn(self._refresh())
        return await asyncio.shield(self._survey)

    async def search(self, prompt: str, wait_s: float) -> Ranking | None:
        """Ranks what has been indexed so far. It waits for a build that `wait_s` will finish."""
        survey = await self.refresh()
        if not terms(prompt) or not is_project(self._workspace.root):
            return None
        if survey.is_tiny:
            return await asyncio.to_thread(self._search_in_memory, prompt)
        if self._build and self._build is not self._awaited and survey.is_worth_waiting(wait_s):
            self._awaited = self._build  # once: a build that is late may be very late
            await asyncio.wait([self._build], timeout=wait_s)
        return await asyncio.to_thread(self._search_on_disk, prompt)

    async def close(self) -> None:
        for task in (self._survey, self._build):
            if task and task.cancel():
                await asyncio.wait([task])

    async def _refresh(self) -> Survey:
        survey = await asyncio.to_thread(self._look)
        self._fresh_until = time.monotonic() + (LARGE_FRESH_S if survey.is_large else SMALL_FRESH_S)
        is_stale = survey.is_large or (survey.changed and not survey.is_tiny)
        if is_stale and (self._build is None or self._build.done()):
            self._build = spawn(self._run_builder(LARGE_DELAY_S * survey.is_large))
        return survey

    def _look(self) -> Survey:
        root = self._workspace.root
        if not is_project(root):
            return Survey([], is_large=False, complete_ns=0)
        with suppress(OSError):
            if (root / ".git/index").stat().st_size > LARGE_GIT_INDEX_BYTES:
                return Survey([], is_large=True, complete_ns=0)
        entries = list(islice(walk(root, lambda _: False), SURVEYED_ENTRIES))
        is_large = len(entries) == SURVEYED_ENTRIES
        return Survey(list(filter(None, entries)), is_large, self._cache.complete_ns())

    async def _run_builder(self, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        workspace, rules, folder = self._workspace, self._policy.rules, self._cache.folder
        for one in (folder.parent.parent, folder.parent, folder):
            one.mkdir(0o700, parents=True, exist_ok=True)
        order = Order(
            str(workspace.root),
            str(folder),
            list(workspace.agent_ignores),
            [*rules.deny, *rules.ask],
        )
        words = [sys.executable, "-P", "-c", BUILDER, msgspec.json.encode(order).decode()]
        # Not in the project, nor with its variables, where Python might import its code.
        launcher = Launcher(workspace, os.environ)
        async with started(launcher, words, folder, with_errors=True) as process:
            output = b"".join([chunk async for chunk in process.output()])
            if await process.finish():
                logger.debug("The index was not built: %s", output.decode(errors="replace"))

    def _search_in_memory(self, prompt: str) -> Ranking:
        root = self._workspace.root
        plain = Workspace(root, agent_ignores=self._workspace.agent_ignores)
        entries = walk(root, left_out_by(FileFilter(plain, self._policy.hides, root)))
        with opened("file::memory:") as database:
            database.create()
            for source in filter(None, islice(entries, SURVEYED_ENTRIES)):
                database.put(root, source)
            return rank(database, prompt, self._read)

    def _search_on_disk(self, prompt: str) -> Ranking | None:
        try:
            with opened(f"{self._cache.database.as_uri()}?mode=rw") as database:
                # The best hits among half of the source would mislead.
                is_ready = self._cache.complete_ns() or database.is_past_source()
                return rank(database, prompt, self._read) if is_ready else None
        except sqlite3.Error as error:
            logger.debug("The index was not searched: %s", error)
            if is_damage(error) or (lacks_table(error) and self._cache.complete_ns()):
                self._fresh_until = 0
                with suppress(OSError):
                    self._cache.discard()
            return None

    def _read(self, name: str) -> TextFile | None:
        with suppress(ToolError):
            return read_text_file(self._workspace.root / name)
        return None
