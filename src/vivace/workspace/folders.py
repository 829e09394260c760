"""The folders that a conversation works in, and what their ignore files hide."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from vivace.workspace.ignore import AGENT_IGNORES, GitIgnoreMatcher, IgnoreMatcher


def real(path: Path) -> Path:
    """Returns the path with every link resolved, whether or not it exists."""
    try:
        return Path(os.path.realpath(path))
    except ValueError:  # a NUL, or a letter that the locale lacks: nothing can open this name
        return Path(os.path.abspath(path))


def files_below(folder: Path, bound: Path | None, on_escape: Callable[[Path], None]) -> list[Path]:
    """Lists the files in and below a folder, through links.

    A folder that leads out of `bound` is not entered, and is passed to `on_escape`.
    """

    def may_enter(place: Path) -> bool:
        if bound and not real(place).is_relative_to(bound):
            on_escape(place)
            return False
        return True

    files, seen = list[Path](), set[Path]()
    for place, folders, names in os.walk(folder, followlinks=True) if may_enter(folder) else ():
        seen.add(real(Path(place)))
        targets = {real(Path(place, name)): name for name in sorted(folders)}
        folders[:] = [
            name
            for target, name in targets.items()
            if may_enter(Path(place, name))
            if target not in seen and not real(folder).is_relative_to(target)
        ]
        files += (Path(place, name) for name in names)
    return sorted(filter(os.path.isfile, files))


def repository_root(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


class Workspace:
    """The working folder, the extra folders that the user added, and their ignore files."""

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

    def locate(self, text: str) -> Path:
        """Makes a path that the model or the user wrote absolute. Links stay unresolved."""
        return self.root / os.path.expanduser(text)

    def contains(self, path: Path) -> bool:
        return any(map(real(path).is_relative_to, self.folders))

    def label(self, path: Path) -> str:
        """Returns the path for display: relative to the root, if it is below it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def is_hidden(self, path: Path) -> bool:
        """Whether the user keeps this file from agents, by .qwenignore or the like."""
        return any(self._matches(path, partial(IgnoreMatcher, name=n)) for n in self.agent_ignores)

    def is_git_ignored(self, path: Path) -> bool:
        return ".git" in Path(self.label(path)).parts or self._matches(path, GitIgnoreMatcher)

    def ignore_root(self, path: Path) -> Path | None:
        """Returns the highest folder whose ignore files apply, or None outside the workspace."""
        folder = next(filter(path.is_relative_to, self.folders), None)
        return folder and (repository_root(folder) or folder)

    def _matches(self, path: Path, matcher_for: Callable[[Path], IgnoreMatcher]) -> bool:
        """Tests both the path and its real target, so that a link uncovers nothing."""
        return any(
            matcher_for(top).matches(str(form) + "/" * os.path.isdir(form))
            for form in {Path(os.path.abspath(path)), real(path)}
            if (top := self.ignore_root(form))
        )
