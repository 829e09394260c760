"""Checks whether a repository can make git run a program of its choosing."""

import os
import subprocess
from collections.abc import Hashable
from fnmatch import fnmatchcase
from functools import lru_cache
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
# With one of these set, git's files are not where `_state` looks for them.
MOVING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG")


def git_is_inert(folder: Path) -> bool:
    """Whether `git status`, `git diff` and the like run nothing that the repository names.

    The user's own and the system's configuration are trusted. Asking again starts no process,
    unless a file that the answer rests on has changed.
    """
    try:
        return _is_inert(real(folder), 0)
    except (OSError, ValueError, subprocess.SubprocessError):
        return False


def _is_inert(folder: Path, depth: int) -> bool:
    state = _state(folder)
    hook_path = "hooks/post-index-change"  # runs when a status refreshes the index
    places = run_git(
        folder, "rev-parse", "--show-toplevel", "--git-dir", "--git-path", hook_path, state=state
    )
    listing = ("config", "--list", "--no-includes", "--show-scope", "-z")
    config = run_git(folder, *listing, state=state if places else None)
    if config is None or depth > MAX_DEPTH:
        return False
    fields = config.split("\0")
    entries = zip(fields[::2], fields[1::2], strict=False)
    if any(_may_run_program(entry) for scope, entry in entries if scope in ("local", "worktree")):
        return False
    if places is None:
        return True  # no work tree, and so no index or submodule
    top, git_folder, hook = (folder / line for line in places.removesuffix("\n").split("\n"))
    if top != repository_root(folder) or hook.exists():
        return False
    return all(_is_inert(inner, depth + 1) for inner in _submodules(top, git_folder, state))


def _state(folder: Path) -> Hashable:
    """Returns all that decides which repository and config git finds, or None if that is unsure.

    It holds the files' bytes, since a quick change may leave their size and time as they were.
    """
    top = repository_root(folder)
    between = (up for up in (folder, *folder.parents) if top and up.is_relative_to(top))
    may_be_bare = any(os.path.lexists(up / "HEAD") for up in between)
    if top is None or may_be_bare or any(name in os.environ for name in MOVING):
        return None
    own = top / ".git"
    if own.is_file():  # a linked worktree or a submodule
        own = top / own.read_text().removeprefix("gitdir: ").rstrip("\r\n")
    common = own / os.fsdecode(_content(own / "commondir") or b"").rstrip("\r\n")
    xdg = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    env = {name: value for name, value in os.environ.items() if name.startswith("GIT_")}
    files = [own / "HEAD", own / "config.worktree", common / "config"]
    files += [Path.home() / ".gitconfig", xdg / "git/config", Path("/etc/gitconfig")]
    files += [Path(value) for name, value in env.items() if name.startswith("GIT_CONFIG_")]
    is_whole = all(os.access(common / name, os.X_OK) for name in ("objects", "refs"))
    return (real(own), real(common), *env.items(), *map(_content, files)) if is_whole else None


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if os.path.isfile(file) and os.access(file, os.R_OK) else None


def _may_run_program(entry: str) -> bool:
    key, _, value = entry.lower().partition("\n")
    if key.startswith(SWITCHES) and value == "false":
        return False
    return any(fnmatchcase(key, pattern) for pattern in PROGRAM_KEYS)


def _submodules(top: Path, git_folder: Path, state: Hashable) -> list[Path]:
    """Lists the submodules in the index. `git status` enters each, whatever .gitmodules says."""
    indexes = tuple(file.read_bytes() for file in git_folder.glob("*index*") if file.is_file())
    if not any(SUBMODULE_MODE.to_bytes(4) in index for index in indexes):
        return []
    state = state and (state, hash(indexes))
    entries = (run_git(top, "ls-files", "--stage", "-z", state=state) or "").split("\0")
    found = (top / e.partition("\t")[2] for e in entries if e.startswith(f"{SUBMODULE_MODE:o}"))
    return [real(inner) for inner in found if (inner / ".git").exists()]


def run_git(folder: Path, *words: str, state: Hashable = None) -> str | None:
    """Returns git's output, or None if it fails. It is remembered for as long as `state` holds."""
    try:
        return _remembered(folder, words, state) if state else _output(folder, words)
    except subprocess.CalledProcessError:
        return None


@lru_cache(maxsize=32)
def _remembered(folder: Path, words: tuple[str, ...], _state: Hashable) -> str:
    return _output(folder, words)


def _output(folder: Path, words: tuple[str, ...]) -> str:
    done = subprocess.run(
        ["git", *words],
        cwd=folder,
        env=with_fixed_path(os.environ),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
        check=True,
    )
    return done.stdout.decode(errors="surrogateescape")
