"""Completes /commands and @paths."""

import asyncio
import heapq
import re
import time
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from vivace.commands.dispatch import completions
from vivace.frontends.terminal.lines import one_line
from vivace.session.session import Session
from vivace.tools.file_list import list_files

MAX_COMPLETIONS = 30
FILE_LIST_TTL_S = 10
MENTION = r"(?<![!-~])@((?:\\ |\S)*)$"
CHUNK_SIZE = 200  # names to rank before yielding to the event loop


class Completions(Completer):
    def __init__(self, session: Session) -> None:
        self.session = session
        self._files: list[str] = []
        self._listed = -float(FILE_LIST_TTL_S)

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        if text.startswith("/") and "\n" not in text:
            start = -len(text.rpartition(" ")[2])
            for word, about in completions(self.session, text):
                yield Completion(word, start, one_line(word, 40), one_line(about, 70))

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        found = re.search(MENTION, document.current_line_before_cursor[-300:])
        if not found:
            for completion in self.get_completions(document, event):
                yield completion
            return
        if time.monotonic() - self._listed > FILE_LIST_TTL_S and (not found[1] or not self._files):
            self._files = await list_files(self.session.tool_context)
            self._listed = time.monotonic()
        for name in await best_matches(self._files, found[1].replace("\\ ", " ")):
            if name.isprintable():
                yield Completion(name.replace(" ", "\\ ") + " ", -len(found[1]), name)


async def best_matches(names: list[str], typed: str) -> list[str]:
    """Fuzzy-matches the names. Exact substrings rank first, above all in the base name."""
    typed = typed.lower()
    in_order = re.compile("".join(f"[^{c}]*{c}" for c in map(re.escape, typed))).match

    def rank(name: str) -> tuple[int, int, str]:
        lower = name.lower()
        base = lower.rpartition("/")[2]
        tests = (base.startswith(typed), typed in base, typed in lower, True)
        return tests.index(True), len(name), name

    best: list[tuple[int, int, str]] = []
    for at in range(0, len(names), CHUNK_SIZE):
        matching = (name for name in names[at : at + CHUNK_SIZE] if in_order(name.lower()))
        best = heapq.nsmallest(MAX_COMPLETIONS, [*best, *map(rank, matching)])
        await asyncio.sleep(0)
    return [name for _, _, name in best]
