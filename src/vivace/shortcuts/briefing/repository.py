"""The state of the git repository: the branch, the changed files and the latest commits."""

import asyncio
import os
from pathlib import Path

from msgspec import Struct

from vivace.core.tool import Access, Kind
from vivace.process.children import git
from vivace.shortcuts.briefing.part import add_if_new, fitting, quoted, shortened, visible
from vivace.shortcuts.briefing.walk import walk
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.shortcuts.outbox.filter import Filter
from vivace.tools.tool_context import ToolContext
from vivace.workspace.branch import git_folder
from vivace.workspace.folders import repository_root

MAX_ENTRIES, MAX_ENTRIES_UNASKED = 100, 25
MAX_NEW_FOLDERS, MAX_NEW_FILES = 10, 20  # for listing the files of untracked folders
MAX_SUBJECT_CHARS = 120
INDEX_BYTES_PER_FILE = 100
STATUS = ("status", "--porcelain", "-z", "--branch", "--untracked-files=normal")
LOG = ("log", "-5", "-z", "--no-show-signature", "--format=%h %s")
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
NOT_SHOWN = "Other changes are not shown."


class Entry(Struct, frozen=True):
    code: str  # git's two letters: what is staged, and what is not
    names: tuple[str, ...]  # relative to the workspace; a rename has the old one first

    @property
    def is_untracked(self) -> bool:
        return self.code == "??"

    @property
    def is_staged(self) -> bool:
        return self.code[0] not in " ?U" and self.code not in ("AA", "DD", "AU", "DU")


class Status(Struct, frozen=True):
    heading: tuple[str, ...]
    entries: list[Entry]
    is_complete: bool
    has_commits: bool
    is_asked_for: bool  # so it is sent at length, even if the model has seen it

    def attach(self, bundle: Bundle, tokens: int) -> None:
        names = visible(bundle, (name for entry in self.entries for name in entry.names))
        shown = [entry for entry in self.entries if names.issuperset(entry.names)]
        shown = shown[: None if self.is_asked_for else MAX_ENTRIES_UNASKED]
        heading = list(filter(bundle.filter.may_send, self.heading))
        rows = [f"{entry.code} {' -> '.join(map(quoted, entry.names))}" for entry in shown]
        if not (lines := fitting([*heading, *rows], tokens)):
            return
        is_complete = self.is_complete and len(lines) == len(self.heading) + len(self.entries)
        if not is_complete:
            lines.append(NOT_SHOWN)
        elif not rows:
            lines.append("Nothing has changed.")
        if self.is_asked_for and rows:
            is_staged = not self.is_complete or any(entry.is_staged for entry in self.entries)
            lines.append(
                "(Column 1: staged. Column 2: unstaged.)" if is_staged else "None is staged."
            )
        if self.is_asked_for:
            bundle.add("git status", "\n".join(lines), NAMED, is_complete=is_complete)
        else:
            add_if_new(bundle, "git status", lines, is_complete=is_complete)


class Log(Struct, frozen=True):
    commits: list[str]

    def attach(self, bundle: Bundle, tokens: int) -> None:
        allowed = filter(bundle.filter.may_send, self.commits)
        lines = fitting((shortened(commit, MAX_SUBJECT_CHARS) for commit in allowed), tokens)
        add_if_new(bundle, "git log -5", lines, is_complete=lines == self.commits)


async def read_status(context: ToolContext, filter: Filter, is_asked_for: bool) -> Status | None:
    root = context.workspace.root
    top = repository_root(root)
    if not top or not await may_run(context, filter, "git status"):
        return None
    if (output := await git(context.launcher, *STATUS)) is None:
        return None
    fields = iter(output.split("\0")[:-1])
    branch, entries = next(fields), []
    for field in fields:
        paths = [next(fields), field[3:]] if {"R", "C"} & set(field[:2]) else [field[3:]]
        names = (os.path.relpath(top / path, root) + "/" * path.endswith("/") for path in paths)
        entries.append(Entry(field[:2], tuple(names)))
        if len(entries) > MAX_ENTRIES:
            break
    entries = await asyncio.to_thread(_with_new_files, context, entries)
    folder = git_folder(top)
    running = [name for file, name in OPERATIONS.items() if os.path.exists(folder / file)]
    return Status(
        (branch, *(f"A {name} is in progress." for name in running[:1])),
        entries[:MAX_ENTRIES],
        is_complete=len(entries) <= MAX_ENTRIES,
        has_commits=not branch.startswith("## No commits yet"),
        is_asked_for=is_asked_for,
    )


async def read_log(context: ToolContext, filter: Filter) -> Log | None:
    if repository_root(context.workspace.root) and await may_run(context, filter, "git log"):
        output = await git(context.launcher, *LOG)
        return Log(output.split("\0")[:-1]) if output else None
    return None


async def may_run(context: ToolContext, filter: Filter, line: str) -> bool:
    access = Access("run_shell_command", Kind.READ, {"command": line}, context.workspace.root, line)
    return await asyncio.to_thread(filter.allows, access)  # judging a git command starts processes


def tracked_files(root: Path) -> int:
    """Estimates how many files git tracks, without running it."""
    top = repository_root(root)
    index = git_folder(top) / "index" if top else None
    return os.path.getsize(index) // INDEX_BYTES_PER_FILE if index and os.path.isfile(index) else 0


def _with_new_files(context: ToolContext, entries: list[Entry]) -> list[Entry]:
    """Puts the files of a small untracked folder in its place, as git names only the folder."""
    listed, left = [], MAX_NEW_FOLDERS
    for entry in entries:
        name, files = entry.names[0], []
        if entry.is_untracked and name.endswith("/") and not name.startswith("../") and left:
            left -= 1
            found, is_all = walk(context, name.removeprefix("./"), 2 * MAX_NEW_FILES)
            files = sorted(found) if is_all and len(found) <= MAX_NEW_FILES else []
        listed += [Entry("??", (file,)) for file in files] or [entry]
    return listed
