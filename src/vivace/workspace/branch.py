"""Reads the checked-out branch from git's own files, without starting git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from vivace.workspace.folders import repository_root

MAX_LINE_BYTES = 4096


def git_folder(top: Path) -> Path:
    link = _first_line(top / ".git")  # a worktree or a submodule has a file here
    return top / (link.removeprefix("gitdir:").strip() or ".git")


def current_branch(folder: Path) -> str:
    """The branch, or the commit's short hash if HEAD is detached. Empty if there is neither."""
    top = repository_root(folder)
    head = _first_line(git_folder(top) / "HEAD") if top else ""
    if re.fullmatch("[0-9a-f]{40,64}", head):
        return head[:7]
    # A repository that keeps its branches in a reftable has the placeholder `.invalid` here.
    branch = re.fullmatch(r"ref: *refs/heads/([^.].*)", head)
    return branch[1] if branch else ""


def _first_line(path: Path) -> str:
    with suppress(OSError):
        if os.path.isfile(path):  # opening a FIFO would block
            with path.open("rb") as file:
                return os.fsdecode(file.readline(MAX_LINE_BYTES)).strip()
    return ""
