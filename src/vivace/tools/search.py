"""Finds lines in files, and notes what it could not search."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import aclosing
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath

from vivace.core.text import first_few
from vivace.core.tool import ToolError
from vivace.permissions.secrets import CUES, looks_secret
from vivace.process.children import installed
from vivace.tools.details import Match, SearchDetails
from vivace.tools.file_list import ignored_but_tracked, not_ignored, rg_walk_flags
from vivace.tools.search_engines import Engine, Ripgrep, Worker
from vivace.tools.search_worker import TOO_SLOW
from vivace.tools.tool_context import ToolContext
from vivace.workspace.encoding import SETTING, is_guess
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import Workspace, real
from vivace.workspace.globs import Glob

MAX_LINE_CHARS = 300
CHARS_BEFORE_MATCH = 100  # in a line that is cut
LINE_CUT = "[line cut]"
MAX_SECONDS = 20
MAX_DECODED_FILES = 500
# It changes no line's answer, and makes Python's `re` try a long line from every character.
LEADING_WILDCARD = r"^\.\*\??(?![*+?{])"
BEYOND_ASCII = r"[^\x00-\x7f]|\\[puUx]"


async def search(
    tool_context: ToolContext,
    pattern: str,
    *,
    folder: Path | None = None,
    glob: str | None = None,
    limit: int,
    is_word: bool = False,
) -> SearchDetails:
    """Looks below a folder, or in one file, for a regex in any case or for an exact word."""
    place = resolve_place(tool_context.workspace, folder or tool_context.workspace.root)
    regex = pattern if is_word else re.sub(LEADING_WILDCARD, "", pattern)
    run = _Search(tool_context, place, Glob(glob or "*"), regex, limit, is_word)
    try:
        async with asyncio.timeout(MAX_SECONDS):
            await run.find()
    except TimeoutError:
        run.gaps.append(
            f"Stopped after {MAX_SECONDS} seconds, so there may be more matches. "
            "Use a simpler pattern, or narrow path or glob."
        )
    matches, gaps = sorted(run.matches.values()), run.all_gaps()
    notes, secret_files = (*gaps, *run.remarks), tuple(run.secret_files)
    return SearchDetails(tuple(matches), not gaps, pattern, (*run.withheld,), secret_files, notes)


def resolve_place(workspace: Workspace, path: Path) -> Path:
    """Returns the real folder or file to search. Refuses a link out of the workspace."""
    label, place = workspace.label(path), real(path)
    if not os.path.isdir(place) and not os.path.isfile(place):
        raise ToolError("not_found", f"There is no folder or file {label}.")
    seems_inside = any(map(Path(os.path.abspath(path)).is_relative_to, workspace.folders))
    if seems_inside and not workspace.contains(place):
        raise ToolError("outside", f"{label} is a link that leaves the workspace, for {place}.")
    return place


def split_glob(glob: str) -> tuple[str, str]:
    """Splits a glob into the folder that it names, and a glob within that folder."""
    parts = PurePath(glob + "**" * glob.endswith("/")).parts
    plain = list(takewhile(frozenset("*?[{").isdisjoint, parts[:-1]))
    return os.path.join("", *plain), "./" + "/".join(parts[len(plain) :])


def enter_named(workspace: Workspace, place: Path, glob: str) -> tuple[Path, str]:
    """Moves to the folder that a glob names, if no walk would enter it: a link, or ignored."""
    start, rest = split_glob(glob)
    is_below = start and not glob.startswith(("!", "/")) and ".." not in start.split("/")
    if is_below and os.path.isdir(folder := place / start):
        is_linked = real(folder) != real(place) / start
        if is_linked or workspace.is_git_ignored(folder):
            return folder, rest
    return place, glob


class _Search:
    """One search. What it has found stays if it is stopped."""

    def __init__(
        self, context: ToolContext, place: Path, glob: Glob, pattern: str, limit: int, is_word: bool
    ) -> None:
        self.context, self.place, self.glob = context, place, glob
        self.folder = place if place.is_dir() else place.parent
        self.rules = FileFilter(context.workspace, context.hides, self.folder)
        self.engine: Engine = Worker(context.launcher, pattern, limit, is_word=is_word)
        if rg := installed(context.launcher, "rg"):
            self.engine = Ripgrep(context.launcher, pattern, limit, is_word=is_word)
            self.engine.program, self.engine.walk_flags = rg, rg_walk_flags(self.rules)
        self.matches: dict[tuple[str, int], Match] = {}  # by the file's name and the line
        self.withheld: dict[Path, None] = {}
        self.secret_files: list[Path] = []
        self.gaps: list[str] = []  # why there may be more matches
        self.remarks: list[str] = []
        self._slow_lines: list[str] = []
        self._not_utf8: dict[str, None] = {}
        self._is_cut = False
        self._may_show = cache(self._judge)

    async def find(self) -> None:
        if self.place == self.folder:
            await self._look_below()
        else:
            await self._look_in([self.place.name])
            self._note_secret_files([self.place.name])
        if self._not_utf8:
            await self._look_in_decoded(list(self._not_utf8))

    def all_gaps(self) -> list[str]:
        gaps = list(self.gaps)
        if self._is_cut:
            gaps.append(f"Cut at {self.engine.limit} matches; there are more. Narrow the search.")
        if self._slow_lines:
            lines = first_few(self._slow_lines)
            gaps.append(f"Skipped, as the pattern is too slow there: {lines}. Use a simpler one.")
        if self.engine.has_failed:
            gaps.append("Some files could not be searched. grep -r in a shell names them.")
        return gaps

    async def _look_below(self) -> None:
        tracked = asyncio.create_task(ignored_but_tracked(self.context, self.rules))
        listed = asyncio.create_task(self._listed())
        try:
            if isinstance(self.engine, Ripgrep):
                await self._look_in(["."])
                await self._look_in(await tracked)
            else:
                names = filter(self._is_wanted, sorted({*await listed, *await tracked}))
                await self._look_in(await asyncio.to_thread(list, names))
            await asyncio.to_thread(self._note_secret_files, [*await listed, *await tracked])
        finally:
            tracked.cancel()
            listed.cancel()

    async def _listed(self) -> list[str]:
        if self.engine.is_word and isinstance(self.engine, Ripgrep):
            return []  # rg finds its own files, and a shortcut has no use for `secret_files`
        return await asyncio.to_thread(list, await not_ignored(self.context, self.rules))

    def _note_secret_files(self, names: list[str]) -> None:
        has_cue = _cues().search  # far quicker than the other tests
        self.secret_files = sorted(
            self.folder / name
            for name in set(names)
            if has_cue(name.lower())
            and looks_secret(self.folder / name)
            and self._is_wanted(name)
            and not self.rules.is_private(name)
        )

    async def _look_in(self, names: Sequence[str]) -> None:
        if self._is_cut or not names:
            return
        # rg misses some of git's ignore rules; see `file_list`.
        is_ignored = cache(self.rules.is_git_ignored if names == ["."] else lambda _: False)
        async with aclosing(self.engine.matches(self.folder, names)) as rows:
            async for name, found in rows:
                if not is_ignored(name) and self._may_show(name):
                    self._add(name, found)
                    if "\ufffd" in found.decode(errors="replace"):
                        self._not_utf8[name] = None
                if self._is_cut:
                    return
        if self.engine.has_failed or re.search(BEYOND_ASCII, self.engine.pattern):
            async with aclosing(self.engine.not_utf8(self.folder, names)) as rows:
                async for name, _ in rows:
                    if not is_ignored(name) and self._is_open(name) and self._is_wanted(name):
                        self._not_utf8[name] = None

    async def _look_in_decoded(self, names: list[str]) -> None:
        """Searches UTF-8 copies of files in other encodings, with the same engine."""
        from tempfile import TemporaryDirectory

        copies: dict[str, str] = {}  # the name of each copy, and of its file
        guesses, undecoded = [], names[MAX_DECODED_FILES:]
        with TemporaryDirectory(prefix="vivace-search-") as folder:
            for number, name in enumerate(names[:MAX_DECODED_FILES]):
                try:
                    encoding = await asyncio.to_thread(self._copy, name, Path(folder, str(number)))
                except (ToolError, OSError) as error:
                    undecoded += [name] * (getattr(error, "code", "") != "binary")
                else:
                    copies[str(number)] = name
                    guesses += [f"{self._label(name)} as {encoding}"] * is_guess(encoding)
            async with aclosing(self.engine.matches(Path(folder), list(copies))) as rows:
                async for copy, found in rows:
                    self._add(copies[copy], found)
        if guesses:
            self.remarks.append(f"Read by a guess, which {SETTING} can set: {first_few(guesses)}.")
        if undecoded and re.search(BEYOND_ASCII, self.engine.pattern):
            listing = first_few([*map(self._label, undecoded)])
            self.gaps.append(f"Not decoded: {listing}. Narrow the search, or use iconv and grep.")

    def _copy(self, name: str, target: Path) -> str:
        """Writes the file's text as UTF-8, and returns its own encoding."""
        file = self.context.files.read(self.folder / name)
        target.write_bytes(file.text.encode())
        return file.encoding

    def _add(self, name: str, found: bytes) -> None:
        number, column, text = found.rstrip(b"\r").split(b":", 2)
        key = name, int(number)
        if column == TOO_SLOW:
            self._slow_lines.append(f"{self._label(name)}:{int(number)}")
        elif key in self.matches or len(self.matches) < self.engine.limit:
            self.matches[key] = Match(self.folder / name, int(number), _around(text, int(column)))
        else:
            self._is_cut = True

    def _judge(self, name: str) -> bool:
        """Whether a file that has a match may be shown."""
        if self._is_wanted(name) and not self._is_open(name):
            self.withheld[self.folder / name] = None
        return self._is_wanted(name) and self.folder / name not in self.withheld

    def _is_wanted(self, name: str) -> bool:
        """Whether the glob picks a file, counting from the folder or from the root."""
        return self.glob.matches(name) or (
            not self.glob.is_negated and self.glob.matches(self._label(name))
        )

    def _is_open(self, name: str) -> bool:
        return not (self.rules.is_private(name) or looks_secret(self.folder / name))

    def _label(self, name: str) -> str:
        return self.context.workspace.label(self.folder / name)


@cache
def _cues() -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, CUES)))


def _around(line: bytes, column: int) -> str:
    """Returns the line, or of a long one the part around the match. `column` counts bytes."""
    text = line.decode(errors="replace")
    if len(text) <= MAX_LINE_CHARS:
        return text
    at = len(line[: column - 1].decode(errors="replace"))
    start = max(min(at - CHARS_BEFORE_MATCH, len(text) - MAX_LINE_CHARS), 0)
    end = start + MAX_LINE_CHARS
    before = f"{LINE_CUT} " if start else ""
    return before + text[start:end] + f" {LINE_CUT}" * (end < len(text))
