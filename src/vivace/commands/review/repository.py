"""Reads a git repository without running any program that its settings name."""

import os
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path

from vivace.core.errors import InputError
from vivace.process.children import Launcher, installed
from vivace.shortcuts.outbox.filter import MAX_SCANNED_BYTES
from vivace.workspace.folders import repository_root

TIMEOUT_S = 60
MAX_TOTAL_BYTES = 50_000_000
BRANCHES_FRESH_S = 5
NO_PROGRAMS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}  # as a partial clone would
DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")

_recent: dict[Path, tuple[float, list[str]]] = {}


class Repository:
    """The repository that holds the working folder. Its methods block, and raise InputError."""

    def __init__(self, launcher: Launcher) -> None:
        if (top := repository_root(launcher.workspace.root)) is None:
            raise InputError(f"{launcher.workspace.root} is not in a git repository.")
        if (program := installed(launcher, "git")) is None:
            raise InputError("/review needs git, which is not installed.")
        self.top, self.folder = top, launcher.workspace.root
        self._program, self._env = program, launcher.env

    def git(self, *words: str, folder: Path | None = None) -> str:
        return os.fsdecode(self._run(words, self._safe_settings, folder=folder))

    def commit(self, name: str) -> str:
        """The id of the commit that the user's word names, or "" if it names none."""
        if name.startswith(("-", "^")) or "\0" in name:
            return ""
        try:
            return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").strip()
        except InputError:
            if "@{" in name:  # git fails on a reflog entry or an upstream that is not there
                return ""
            raise

    def branches(self) -> list[str]:
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes")
        return self.git(*listing).splitlines()

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The contents of these files, without those that are too large."""
        asked = "".join(f"{one}\n" for one in ids)
        listing = self._run(["cat-file", "--batch-check"], self._safe_settings, asked).decode()
        rows = [row.split() for row in listing.splitlines()]
        if any(row[1] == "missing" for row in rows):
            raise InputError("This clone lacks some of the files. Fetch them with !git diff first.")
        sizes, total = {}, 0
        for size, one in sorted((int(size), one) for one, _, size in rows):
            if size <= MAX_SCANNED_BYTES and (total := total + size) <= MAX_TOTAL_BYTES:
                sizes[one] = size
        asked = "".join(f"{one}\n" for one in sizes)
        stream = BytesIO(self._run(["cat-file", "--batch"], self._safe_settings, asked))
        # Each comes as a line of heading, its bytes and a newline.
        return {
            one: stream.readline() and stream.read(size + 1)[:-1] for one, size in sizes.items()
        }

    @cached_property
    def _safe_settings(self) -> dict[str, str]:
        """Switches the repository's filters off. The user's own, such as Git LFS, are trusted."""
        listing = self._run(["config", "--list", "--name-only", "--show-scope", "-z"], {})
        fields, settings = os.fsdecode(listing).split("\0"), dict(NO_PROGRAMS)
        for scope, key in zip(fields[::2], fields[1::2], strict=False):
            if scope in ("local", "worktree") and key.startswith("filter."):
                name = key.rpartition(".")[0]
                settings |= {f"{name}.{part}": "" for part in ("clean", "process", "required")}
        return settings

    def _run(
        self,
        words: Iterable[str],
        settings: dict[str, str],
        stdin: str = "",
        folder: Path | None = None,
    ) -> bytes:
        # Through variables, since `-c` would split a filter's name at an equals sign.
        values = {f"VIVACE_GIT_{number}": value for number, value in enumerate(settings.values())}
        options = [f"--config-env={key}={name}" for key, name in zip(settings, values, strict=True)]
        try:
            done = subprocess.run(
                [self._program, "--no-optional-locks", *options, *words],
                cwd=folder or self.top,
                env={**self._env, **values, **NO_FETCH},
                input=stdin.encode(),
                capture_output=True,
                timeout=TIMEOUT_S,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"Git took over {TIMEOUT_S} seconds.") from None
        if done.returncode not in (0, 1):  # 1 means that there is none, or that files differ
            raise InputError(f"Git says: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout


def recent_branches(launcher: Launcher) -> list[str]:
    """The branches, for completion. They are kept for a while, since every key asks for them."""
    listed_at, names = _recent.get(launcher.workspace.root, (float("-inf"), []))
    if time.monotonic() - listed_at > BRANCHES_FRESH_S:
        with suppress(InputError):
            names = [name for name in Repository(launcher).branches() if name.isprintable()]
        _recent[launcher.workspace.root] = time.monotonic(), names
    return names
