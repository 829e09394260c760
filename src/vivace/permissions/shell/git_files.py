"""Asks git which files a `git diff`, or its like, would print."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import Struct

from vivace.permissions.shell.git import git_is_inert, run_git
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.programs import GIT_READERS
from vivace.permissions.shell.words import Word
from vivace.workspace.folders import real, repository_root

NAMES_ONLY = ("--name-status", "-z", "--format=", "--no-relative", "--no-color")
# These clash with NAMES_ONLY, and choose no files.
FORMATS = ("--name-only", "-s", "--no-patch", "--quiet", "--check", "--exit-code", "--graph")
SUMMARIES = ("--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--quiet")
NEUTRAL = ("--cached", "--staged", "--oneline")  # with a summary, these print no content either
LIST_FILES = ("ls-files", "-z", "--full-name", "--cached")
STATUS = r"[A-Z]+\d*"


class GitQuery(Struct, frozen=True):
    """A git command that only reads, and prints what tracked files hold."""

    folder: Path
    words: tuple[str, ...]  # from the subcommand on
    is_after_change: bool = False  # another git command of the line may first stage or commit

    def files(self) -> list[Path] | None:
        """Returns the files whose content it may print, or None if that cannot be told."""
        top = repository_root(real(self.folder))
        if top is None or not git_is_inert(self.folder):
            return None
        try:
            names = self._names()
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
        return None if names is None else [top / name for name in names]

    def _names(self) -> list[str] | None:
        job, *rest = self.words
        end = rest.index("--") if "--" in rest else len(rest)
        before, paths = [word for word in rest[:end] if word not in FORMATS], rest[end:]
        operands = [word for word in before if not word.startswith("-")]
        if job in ("show", "cat-file") and any(":" in word for word in operands):
            # `HEAD:a.py` names its file.
            is_named = all(re.fullmatch(r"[\w./~^@-]+:.*|blob", word) for word in operands)
            return [] if is_named else None
        if job == "grep":
            return self._searched(rest, paths[1:])
        options = [word for word in rest[:end] if word.startswith("-")]
        if set(options) & set(SUMMARIES) and set(options) <= {*SUMMARIES, *NEUTRAL}:
            return []
        # The names in a diff of `HEAD:a` and `HEAD:b` do not start at the repository's root.
        if job not in ("diff", "show", "log") or any(":" in word for word in operands):
            return None
        names = _changed(self._run(job, *before, *NAMES_ONLY, *paths))
        if names is None or not self.is_after_change:
            return names
        present = self._list("--others", "--exclude-standard", *(paths or [":/"]))
        return None if present is None else names + present

    def _searched(self, words: list[str], after_dashes: list[str]) -> list[str] | None:
        """Returns the files that `git grep` searches, or None if it may search a revision."""
        arguments = Arguments([Word(word) for word in words], GIT_READERS["grep"].options)
        has_pattern = arguments.has(GIT_READERS["grep"].script)
        paths = [word.text for word in arguments.operands[0 if has_pattern else 1 :]]
        if "--" in words:
            return self._list("--", *paths) if len(paths) <= len(after_dashes) else None
        are_files = all(os.path.lexists(self.folder / path) for path in paths)
        return self._list("--", *paths) if are_files else None

    def _list(self, *words: str) -> list[str] | None:
        output = self._run(*LIST_FILES, *words)
        return None if output is None else output.split("\0")[:-1]

    def _run(self, *words: str) -> str | None:
        return run_git(self.folder, "--no-optional-locks", *words)


def _changed(output: str | None) -> list[str] | None:
    """Reads the output of --name-status. A rename or a copy has two names."""
    if output is None:
        return None
    names: list[str] = []
    fields = iter(output.split("\0"))
    for status in filter(None, (field.strip("\n") for field in fields)):
        name = next(fields, "")
        if not name or not re.fullmatch(STATUS, status):
            return None
        names += [name, next(fields, "")] if re.fullmatch(r"[RC]\d+", status) else [name]
    return names
