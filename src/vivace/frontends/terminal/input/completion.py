"""Finds the entries of the menu: commands, their arguments, and the paths for an `@`."""

import asyncio
import heapq
import os
import re
import time
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from vivace.runtime.command import Command
from vivace.tools.file_list import list_files
from vivace.tools.tool_context import ToolContext

MAX_PATHS = 30
FILE_LIST_TTL_S = 10
CHUNK_SIZE = 200  # names to rank before yielding to the event loop
MIN_INNER_CHARS = 4  # fewer are found inside a name by chance, as `me` is in `readme`
OPTIONAL = r"\[(?:[^][]|\[[^][]*\])*\]"  # in a hint, as in `[edit [--user]]`
LOOSE = 4  # the rank of a path that merely has the letters in order


class Entry(Struct, frozen=True):
    text: str  # takes the place of what was typed
    label: str
    about: str = ""
    is_exact: bool = False  # it was typed in full
    is_likely: bool = True  # if not, Enter takes it only once the user has moved to it
    is_runnable: bool = False  # a command that needs no argument


def command_entries(commands: list[Command], typed: str) -> list[Entry]:
    """The commands whose name or alias is what was typed, begins with it, or contains it."""
    typed, ranked = typed.casefold(), []
    for command in commands:
        for name in (command.name, *command.aliases):
            if (place := _place(typed, name.casefold())) is not None:
                ranked.append((place, name != command.name, name, command))
    entries: dict[str, Entry] = {}
    for place, _, name, command in sorted(ranked, key=lambda each: each[:2]):
        label = f"/{name} {command.hint}".rstrip()
        is_runnable = not re.sub(OPTIONAL, "", command.hint).strip(" .…")
        entry = Entry(f"/{name} ", label, command.about, not place, is_runnable=is_runnable)
        entries.setdefault(command.name, entry)
    return list(entries.values())


def argument_entries(command: Command, typed: str) -> Iterator[Entry]:
    has_free_text = not command.hint.islower()  # as in `[REVISION] [focus]`
    places = ((_place(typed.casefold(), word.casefold()), word) for word in command.choices())
    for place, word in sorted((p for p in places if p[0] is not None), key=lambda p: p[0] or 0):
        # `gpt-4` may be meant although only `gpt-4o` is listed, but `hi` can only mean `high`.
        is_cut = place == 1 and typed.isalpha() and word[len(typed) :][:1].isalpha()
        is_likely = not place or (is_cut and (word in command.hint or not has_free_text))
        yield Entry(f"{word} ", word, is_exact=not place, is_likely=is_likely)


def _place(typed: str, name: str) -> int | None:
    """0 for the whole name, 1 for its start, 2 for another part of it."""
    tests = (name == typed, name.startswith(typed), typed in name)
    return tests.index(True) if any(tests) else None


class Paths:
    """The files and folders of the workspace. They are listed once they are first wanted."""

    def __init__(self, tool_context: ToolContext) -> None:
        self.tool_context = tool_context
        self._listing: asyncio.Task[list[str]] | None = None
        self._listed_at = 0.0

    def exact(self, typed: str) -> list[Entry]:
        """The entry for a path that exists, even an ignored one or one that ends a sentence."""
        names = (typed, typed.rstrip(".,;:!?)"))
        if any(name and os.path.exists(self.tool_context.workspace.locate(name)) for name in names):
            return [_path_entry(typed, is_exact=True)]
        return []

    def refresh(self) -> None:
        is_old = time.monotonic() - self._listed_at > FILE_LIST_TTL_S
        if is_old and self._listing and self._listing.done():
            self._listing = None

    async def matching(self, typed: str) -> list[Entry]:
        self._listing = self._listing or asyncio.create_task(self._list())
        # Shielded, since each further key cancels this search.
        best = await best_matches(await asyncio.shield(self._listing), typed)
        return [_path_entry(name, is_likely=rank < LOOSE) for rank, name in best if name != typed]

    async def _list(self) -> list[str]:
        try:
            return await asyncio.to_thread(_with_folders, await list_files(self.tool_context))
        finally:
            self._listed_at = time.monotonic()


def _with_folders(files: list[str]) -> list[str]:
    parents = {name.rpartition("/")[0] + "/" for name in files} - {"/"}
    folders = {parent[: slash.end()] for parent in parents for slash in re.finditer("/", parent)}
    return [name for name in (*folders, *files) if name.isprintable()]


def _path_entry(name: str, *, is_exact: bool = False, is_likely: bool = True) -> Entry:
    text = name.replace(" ", "\\ ") + ("" if name.endswith("/") else " ")
    return Entry(text, name, is_exact=is_exact, is_likely=is_likely)


async def best_matches(names: list[str], typed: str) -> list[tuple[int, str]]:
    """Fuzzy-matches the names, and returns the best with their ranks."""
    typed = typed.lower().removeprefix("./")
    letters = list(map(re.escape, typed))
    in_order = re.compile("".join(f"[^{c}]*{c}" for c in letters)).match
    # With a letter left out here and there, as in `shpping`.
    nearly = re.compile("".join(f"{c}[^{after}/]?+" for c, after in pairwise([*letters, "/"])))
    is_long = len(typed) >= MIN_INNER_CHARS

    def rank(name: str) -> tuple[int, bool, int, str]:
        lower = name.lower()
        base = lower[lower.rfind("/", 0, -1) + 1 :]
        if base.startswith(typed) or ("/" in typed and lower.startswith(typed)):
            place = 0
        elif typed in lower:
            place = (1 if typed in base else 2) if is_long else LOOSE
        else:
            place = 3 if is_long and nearly.search(lower) else LOOSE + 1
        # A folder comes after the files, unless it is all of the name.
        return place, name.endswith("/") and base != f"{typed}/", len(name), name

    best: list[tuple[int, bool, int, str]] = []
    for at in range(0, len(names), CHUNK_SIZE):
        matching = (name for name in names[at : at + CHUNK_SIZE] if in_order(name.lower()))
        best = heapq.nsmallest(MAX_PATHS, [*best, *map(rank, matching)])
        await asyncio.sleep(0)
    return [(place, name) for place, *_, name in best]
