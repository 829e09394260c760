"""The folders that a conversation works in, and what their ignore files hide."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vivace.workspace.reading import MAX_FILE_BYTES, read_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GIT_IGNORE = ".gitignore"
ALWAYS_IGNORES = (".qwenignore", ".vivaceignore")
CUSTOM_IGNORES = (".agentignore", ".aiignore")  # a setting replaces these
AGENT_IGNORES = ALWAYS_IGNORES + CUSTOM_IGNORES


def real(path: Path) -> Path:
    """The path with every link resolved, whether or not it exists."""
    try:
        return Path(os.path.realpath(path))
    except ValueError:  # a NUL, or a letter that the locale lacks: nothing can open this name
        return Path(os.path.abspath(path))


def repository_root(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


def read_ignore_file(file: Path) -> "GitIgnoreSpec | None":
    """Git's files are read as leniently as git reads them.

    Any other raises ConfigError if it cannot be read, rather than hide nothing.
    """
    if not os.path.isfile(file):
        return None
    from pathspec import GitIgnoreSpec

    if file.name in (GIT_IGNORE, "exclude"):
        text = ""
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as opened:
            text = opened.read(MAX_FILE_BYTES)
    else:
        text = read_text(file)
    patterns: list[Any] = []
    for line in text.split("\n"):
        with suppress(ValueError, re.error):  # git passes over a line that means nothing
            patterns += GitIgnoreSpec.from_lines([line.partition("\0")[0]]).patterns
    return GitIgnoreSpec(patterns)


def verdict(spec: "GitIgnoreSpec", name: str) -> bool | None:
    """Whether the last pattern for this very entry excludes it. A folder's name ends in a slash.

    pathspec's own check also counts patterns for the folders above, so `!src` would uncover all
    that is in it. Its regexes capture the slash after such a folder.
    """
    patterns: Sequence[Any] = spec.patterns
    for pattern in reversed(patterns):
        for found in pattern.regex.finditer(name) if pattern.regex else ():
            is_at_end = found.end() == len(name)
            if is_at_end if found.lastgroup else not (is_at_end and found[0].endswith("/")):
                return bool(pattern.include)
    return None


class Workspace:
    def __init__(
        self,
        root: Path,
        further: Iterable[Path] = (),
        *,
        respects_git_ignore: bool = True,
        agent_ignores: Sequence[str] = AGENT_IGNORES,
    ) -> None:
        self.root = real(root)
        self.folders = [self.root, *map(real, further)]
        self.respects_git_ignore, self.agent_ignores = respects_git_ignore, agent_ignores
        self._specs: dict[str, tuple[tuple[int, int], GitIgnoreSpec | None]] = {}

    def locate(self, text: str) -> Path:
        """The absolute form of a path that the model or the user wrote. Links stay unresolved."""
        return self.root / os.path.expanduser(text)

    def contains(self, path: Path) -> bool:
        return any(map(real(path).is_relative_to, self.folders))

    def label(self, path: Path) -> str:
        """The path as it is shown: from the root, if it is below it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def is_hidden(self, path: Path) -> bool:
        """Whether the user keeps this file from agents, by .qwenignore or the like."""
        return self._matches(path, *([name] for name in self.agent_ignores))

    def is_git_ignored(self, path: Path) -> bool:
        is_gits_own = ".git" in Path(self.label(path)).parts
        return is_gits_own or self._matches(path, [GIT_IGNORE, ".git/info/exclude"])

    def _matches(self, path: Path, *groups: list[str]) -> bool:
        """A link is ignored if its own name is, or its target. No group undoes another."""
        for form in {Path(os.path.abspath(path)), real(path)}:
            home = next((f for f in self.folders if form.is_relative_to(f)), None)
            top = home and (repository_root(home) or home)
            if top and any(self._is_excluded(form, top, names) for names in groups):
                return True
        return False

    def _is_excluded(self, path: Path, top: Path, names: list[str]) -> bool:
        """As in git: the nearest file decides, and nothing returns from an excluded folder."""
        steps = path.relative_to(top).parts
        specs: list[tuple[int, GitIgnoreSpec]] = []  # nearest first, with their depths
        for depth in range(len(steps)):
            folder = os.path.join(top, *steps[:depth])
            if os.path.isdir(folder):
                specs[:0] = [(depth, s) for name in names if (s := self._spec(f"{folder}/{name}"))]
            slash = "/" if depth + 1 < len(steps) or os.path.isdir(path) else ""
            verdicts = (verdict(s, "/".join(steps[at : depth + 1]) + slash) for at, s in specs)
            if next((found for found in verdicts if found is not None), False):
                return True
        return False

    def _spec(self, file: str) -> "GitIgnoreSpec | None":
        if not os.path.isfile(file):
            return None
        status = os.stat(file)
        stamp = status.st_mtime_ns, status.st_size
        if file not in self._specs or self._specs[file][0] != stamp:
            self._specs[file] = stamp, read_ignore_file(Path(file))
        return self._specs[file][1]
