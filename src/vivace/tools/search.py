"""Finds lines in files, with rg where it is installed."""

import os
import re
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from vivace.core.tool import ToolError
from vivace.permissions.secrets import looks_secret
from vivace.process.children import Process, installed, started
from vivace.tools.details import Match, SearchDetails
from vivace.tools.file_list import list_files, rg_walk_flags
from vivace.tools.tool_context import ToolContext
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import Workspace, real
from vivace.workspace.globs import Glob

MAX_LINE_CHARS = 300
MAX_LINE_BYTES = 4 * (MAX_LINE_CHARS + 1)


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
    folder, target = (place, ".") if place.is_dir() else (place.parent, f"./{place.name}")
    rules, wanted = (
        FileFilter(tool_context.workspace, tool_context.hides, folder),
        Glob(glob or "*"),
    )

    withheld: list[Path] = []

    @cache
    def may_show(name: str) -> bool:
        path = folder / name
        is_wanted = wanted.matches(name) or (
            not wanted.is_negated and wanted.matches(tool_context.workspace.label(path))
        )
        # rg misses some of git's ignore rules; see `file_list`.
        if not is_wanted or (target == "." and rules.is_git_ignored(name)):
            return False
        if is_withheld := rules.is_private(name) or looks_secret(path):
            withheld.append(path)
        return not is_withheld

    if rg := installed(tool_context.launcher, "rg"):
        words = [rg, *rg_walk_flags(rules), *_rg_flags(limit, is_word), "-e", pattern, target]
        searcher = started(tool_context.launcher, words, folder, with_errors=True)
    else:
        names = [place.name]
        if target == ".":
            names = await list_files(tool_context, folder, with_private=is_word)
        regex = rf"(?<!\w){re.escape(pattern)}(?!\w)" if is_word else f"(?i){pattern}"
        searcher = _worker(tool_context, regex, folder, names)
    async with searcher as process:
        matches = await _collect(process, folder, may_show, limit)
    is_complete = len(matches) <= limit
    return SearchDetails(tuple(sorted(matches[:limit])), is_complete, pattern, tuple(withheld))


def resolve_place(workspace: Workspace, path: Path) -> Path:
    """Returns the real folder or file to search. Refuses a link out of the workspace."""
    label, place = workspace.label(path), real(path)
    if not os.path.isdir(place) and not os.path.isfile(place):
        raise ToolError("not_found", f"There is no folder or file {label}.")
    seems_inside = any(map(Path(os.path.abspath(path)).is_relative_to, workspace.folders))
    if seems_inside and not workspace.contains(place):
        raise ToolError("outside", f"{label} is a link that leaves the workspace, for {place}.")
    return place


def _rg_flags(limit: int, is_word: bool) -> list[str]:
    matching = "--fixed-strings --word-regexp" if is_word else "--ignore-case --engine=auto"
    return (
        f"{matching} --null --with-filename --line-number --no-heading --crlf --line-buffered "
        f"--max-count={limit + 1} --max-columns={MAX_LINE_BYTES} --max-columns-preview "
        "--no-ignore-messages"
    ).split()


@asynccontextmanager
async def _worker(
    tool_context: ToolContext, regex: str, folder: Path, names: list[str]
) -> AsyncIterator[Process]:
    from tempfile import NamedTemporaryFile

    program = str(Path(__file__).with_name("search_worker.py"))
    with NamedTemporaryFile() as listing:
        listing.write(os.fsencode("".join(f"./{name}\0" for name in names)))
        listing.flush()
        words = [sys.executable, "-IS", program, regex, str(MAX_LINE_BYTES), listing.name]
        async with started(tool_context.launcher, words, folder, with_errors=True) as process:
            yield process


async def _collect(
    process: Process, folder: Path, may_show: Callable[[str], bool], limit: int
) -> list[Match]:
    """Parses the searcher's output, and stops at the first match past the limit."""
    matches: list[Match] = []
    errors: list[bytes] = []
    rest = b""
    async for chunk in process.output():
        *rows, rest = (rest + chunk).split(b"\n")
        for row in rows:
            if not row.startswith(b"./"):
                errors.append(row)
            elif b"\0" in row:  # the other rows are notes on binary files
                name, _, found = row[2:].partition(b"\0")
                if may_show(os.fsdecode(name)):
                    matches.append(_match(folder / os.fsdecode(name), found))
                if len(matches) > limit:
                    return matches
    if await process.finish() > 1 and errors and not matches:
        reason = b"\n".join(errors).decode(errors="replace")
        raise ToolError("bad_pattern", f"The pattern is not a valid regex: {reason}")
    return matches


def _match(path: Path, found: bytes) -> Match:
    number, _, text = found.decode(errors="replace").rstrip("\r").partition(":")
    if len(text) > MAX_LINE_CHARS:
        text = text[:MAX_LINE_CHARS] + " [line cut]"
    return Match(path, int(number), text)
