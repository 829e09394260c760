"""Checks whether a repository can make git run a program of its choosing."""

import os
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

from vivace.config.environment import with_fixed_path
from vivace.workspace.folders import real, repository_root

TIMEOUT = 2  # seconds; a config file may be a pipe
MAX_DEPTH = 4  # of submodules
SUBMODULE_MODE = 0o160000
PROGRAM_KEYS = (
    *("core.fsmonitor", "core.pager", "pager.*", "core.alternaterefscommand", "hook.*"),
    *("diff.external", "diff.*.command", "diff.*.textconv", "filter.*", "merge.*.driver"),
    *("gpg.*program", "gpg.*command", "log.showsignature", "include.*", "includeif.*"),
    *("extensions.partialclone", "remote.*.promisor"),  # these fetch what is missing
)
SWITCHES = ("core.fsmonitor", "log.showsignature", "pager.")  # for which `false` names no program


def git_is_inert(folder: Path) -> bool:
    """Whether `git status`, `git diff` and the like run nothing that the repository names.

    The user's own and the system's configuration are trusted.
    """
    try:
        return _is_inert(real(folder), 0)
    except (OSError, ValueError, subprocess.SubprocessError):
        return False


def _is_inert(folder: Path, depth: int) -> bool:
    config = _git(folder, "config", "--list", "--no-includes", "--show-scope", "-z")
    if config is None or depth > MAX_DEPTH:
        return False
    fields = config.split("\0")
    entries = zip(fields[::2], fields[1::2], strict=False)
    if any(_may_run_program(entry) for scope, entry in entries if scope in ("local", "worktree")):
        return False
    hook_path = "hooks/post-index-change"  # runs when a status refreshes the index
    places = _git(folder, "rev-parse", "--show-toplevel", "--git-dir", "--git-path", hook_path)
    if places is None:
        return True  # no work tree, and so no index or submodule
    top, git_folder, hook = (folder / line for line in places.removesuffix("\n").split("\n"))
    if top != repository_root(folder) or hook.exists():
        return False
    return all(_is_inert(inner, depth + 1) for inner in _submodules(top, git_folder))


def _may_run_program(entry: str) -> bool:
    key, _, value = entry.lower().partition("\n")
    if key.startswith(SWITCHES) and value == "false":
        return False
    return any(fnmatchcase(key, pattern) for pattern in PROGRAM_KEYS)


def _submodules(top: Path, git_folder: Path) -> list[Path]:
    """Lists the submodules in the index. `git status` enters each, whatever .gitmodules says."""
    indexes = (file for file in git_folder.glob("*index*") if file.is_file())
    if not any(SUBMODULE_MODE.to_bytes(4) in index.read_bytes() for index in indexes):
        return []
    entries = (_git(top, "ls-files", "--stage", "-z") or "").split("\0")
    found = (top / e.partition("\t")[2] for e in entries if e.startswith(f"{SUBMODULE_MODE:o}"))
    return [real(inner) for inner in found if (inner / ".git").exists()]


def _git(folder: Path, *words: str) -> str | None:
    done = subprocess.run(
        ["git", *words],
        cwd=folder,
        env=with_fixed_path(os.environ),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
    )
    return None if done.returncode else done.stdout.decode(errors="surrogateescape")
