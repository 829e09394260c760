"""Lists the files below a folder, leaving out links and what is ignored or private.

As in git, a tracked file is never ignored.
"""

import asyncio
import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, filterfalse, islice
from pathlib import Path

from msgspec.structs import replace

from vivace.process.children import Launcher, git, installed, started
from vivace.tools.tool_context import ToolContext
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import real
from vivace.workspace.ignore import GIT_IGNORE, GitIgnoreMatcher, excludes_files

BATCH_SIZE = 2_000  # files looked at between two chances to cancel
# With no file monitor and no fetching, git runs none of the programs that a repository may name.
IGNORED_BUT_TRACKED = (
    *("-c", "core.fsmonitor=", "--no-optional-locks"),
    *("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"),
)
NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "none"}


async def list_files(
    tool_context: ToolContext, folder: Path | None = None, *, with_private: bool = False
) -> list[str]:
    """Returns sorted paths relative to the folder, which is the workspace root by default."""
    folder = real(folder) if folder else tool_context.workspace.root
    rules = FileFilter(tool_context.workspace, tool_context.hides, folder)
    tracked = asyncio.create_task(ignored_but_tracked(tool_context, rules))
    try:
        names = chain(await not_ignored(tool_context, rules), await tracked)
    finally:
        tracked.cancel()
    checked = ((name, not with_private and rules.is_private(name)) for name in names)
    files: set[str] = set()
    while step := await asyncio.to_thread(list, islice(checked, BATCH_SIZE)):
        files.update(name for name, is_private in step if not is_private)
    return sorted(files)


async def ignored_but_tracked(tool_context: ToolContext, rules: FileFilter) -> list[str]:
    """Returns the files below the folder that git tracks although a pattern ignores them."""
    if not (rules.uses_git_ignore and os.path.exists(rules.top / ".git")):
        return []
    launcher = replace(tool_context.launcher, env={**tool_context.env, **NO_FETCHING})
    if not (program := installed(launcher, "git")):
        return []
    names = await _listed(launcher, [program, *IGNORED_BUT_TRACKED], rules.folder)
    paths = ((name, rules.folder / name) for name in dict.fromkeys(names))
    present = (name for name, path in paths if os.path.isfile(path) and real(path) == path)
    return await asyncio.to_thread(list, present) if names else []


async def not_ignored(tool_context: ToolContext, rules: FileFilter) -> Iterable[str]:
    """Returns the files that none of git's patterns ignore. Go through them in a thread."""
    folder = rules.folder
    if rg := installed(tool_context.launcher, "rg"):
        words = [rg, "--files", "--null", *rg_walk_flags(rules)]
        return _without_missed(rules, await _listed(tool_context.launcher, words, folder))
    if rules.uses_git_ignore and (listed := await _by_git(tool_context, folder)):
        return _regular_files(rules, listed)
    return _walk(rules, "")


def rg_walk_flags(rules: FileFilter) -> list[str]:
    """Returns the flags with which rg visits the files that git would, in a repository or not."""
    flags = ["--no-config", "--no-messages", "--hidden", "--no-ignore-dot", "--glob=!.git"]
    if not rules.uses_git_ignore:
        return [*flags, "--no-ignore"]
    # rg counts the user's patterns from the folder in which it runs, and git from the top.
    flags.append("--no-ignore-global")
    if rules.folder == rules.top:
        flags.append("--no-ignore-parent")
        exclude, user = excludes_files(rules.top)
        # The later file wins. rg does not find a submodule's exclude file by itself.
        files = [user, exclude] if os.path.isfile(rules.top / ".git") else [user]
        flags += (f"--ignore-file={file}" for file in files if os.path.isfile(file))
    # In a repository, this flag would let the ignore files above its root count.
    return flags if os.path.exists(rules.top / ".git") else [*flags, "--no-require-git"]


def _without_missed(rules: FileFilter, names: list[str]) -> Iterable[str]:
    """Drops the ignored files that rg has listed. Every pattern is tried only where needed."""
    folder, top = rules.folder, rules.top
    files = [folder / name for name in names if name.endswith(GIT_IGNORE)]
    files += [up / GIT_IGNORE for up in (folder, *folder.parents) if up.is_relative_to(top)]
    if any(map(_has_bom, [*files, *excludes_files(top)])):  # rg misses the first line of these
        return filterfalse(rules.is_git_ignored, names)
    if folder == top:
        return names
    # Below the top, rg was not given the excludes files.
    is_excluded = GitIgnoreMatcher(top, only_excludes=True).matches
    return (n for n in names if not (is_excluded(rules.prefix + n) and rules.is_git_ignored(n)))


async def _listed(launcher: Launcher, words: list[str], folder: Path) -> list[str]:
    async with started(launcher, words, folder) as process:
        chunks = [chunk async for chunk in process.output()]
        await process.finish()
    return os.fsdecode(b"".join(chunks)).split("\0")[:-1]


def _has_bom(path: Path) -> bool:
    if os.path.isfile(path):  # a pipe would block
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    return False


async def _by_git(tool_context: ToolContext, folder: Path) -> list[str]:
    if folder != tool_context.workspace.root:
        return []
    # With no index, git lists what is on the disk: no deleted files, and no ignored ones.
    unindexed = replace(tool_context, env={**tool_context.env, "GIT_INDEX_FILE": ""})
    listed = await git(unindexed.launcher, "ls-files", "-z", "--others", "--exclude-standard")
    return (listed or "").split("\0")[:-1]


def _regular_files(rules: FileFilter, names: list[str]) -> Iterator[str]:
    for name in names:
        if name.endswith("/"):  # a repository within this one
            yield from _walk(rules, name)
        elif not os.path.islink(rules.prefix + name):
            yield name


def _walk(rules: FileFilter, start: str) -> Iterator[str]:
    folders = [start]
    while folders:
        folder = folders.pop()
        with suppress(OSError):
            for entry in list(os.scandir(rules.prefix + folder)):
                name = folder + entry.name
                if entry.is_dir(follow_symlinks=False) and not rules.is_git_ignored(name + "/"):
                    folders.append(name + "/")
                elif entry.is_file(follow_symlinks=False) and not rules.is_git_ignored(name):
                    yield name
