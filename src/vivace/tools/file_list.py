"""Lists the files below a folder, leaving out links and what is ignored or private."""

import asyncio
import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, islice
from pathlib import Path

from msgspec.structs import replace

from vivace.process.children import git, installed, started
from vivace.tools.tool_context import ToolContext
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import real
from vivace.workspace.ignore import GIT_IGNORE, GitIgnoreMatcher, excludes_files

BATCH_SIZE = 2_000  # files looked at between two chances to cancel


async def list_files(
    tool_context: ToolContext, folder: Path | None = None, *, with_private: bool = False
) -> list[str]:
    """Returns sorted paths relative to the folder, which is the workspace root by default."""
    folder = real(folder) if folder else tool_context.workspace.root
    rules = FileFilter(tool_context.workspace, tool_context.hides, folder)
    names: Iterable[str]
    if rg := installed(tool_context.launcher, "rg"):
        words = [rg, "--files", "--null", *rg_walk_flags(rules)]
        names = _without_missed(rules, await _by_rg(tool_context, words, folder))
    elif rules.uses_git_ignore and (listed := await _by_git(tool_context, folder)):
        names = _regular_files(rules, listed)
    else:
        names = _walk(rules, "")
    checked = ((name, not with_private and rules.is_private(name)) for name in names)
    files: list[str] = []
    while step := await asyncio.to_thread(list, islice(checked, BATCH_SIZE)):
        files += (name for name, is_private in step if not is_private)
    return sorted(files)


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


async def _by_rg(tool_context: ToolContext, words: list[str], folder: Path) -> list[str]:
    async with started(tool_context.launcher, words, folder) as process:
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
