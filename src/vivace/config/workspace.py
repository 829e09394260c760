"""The folders that a conversation works in, and what their ignore files hide."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GIT_IGNORE = ".gitignore"
ALWAYS_IGNORES = (".qwenignore", ".vivaceignore")
CUSTOM_IGNORES = (".agentignore", ".aiignore")  # a setting replaces these
AGENT_IGNORES = ALWAYS_IGNORES + CUSTOM_IGNORES


def real(path: Path) -> Path:
    """The path with every link resolved, whether or not it exists."""
    return Path(os.path.realpath(path))


def repository_root(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)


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
        self._specs: dict[Path, tuple[int, GitIgnoreSpec]] = {}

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
        return any(self._matches(path, name) for name in self.agent_ignores)

    def is_git_ignored(self, path: Path) -> bool:
        names = (GIT_IGNORE, ".git/info/exclude")
        return ".git" in path.parts or any(self._matches(path, name) for name in names)

    def is_ignored(self, path: Path) -> bool:
        """Whether listings and searches leave this file out."""
        return self.is_hidden(path) or (self.respects_git_ignore and self.is_git_ignored(path))

    def _matches(self, path: Path, name: str) -> bool:
        """As in git, the nearest ignore file that speaks of the path decides."""
        for form in {Path(os.path.abspath(path)), real(path)}:
            home = next((f for f in self.folders if form.is_relative_to(f)), None)
            if home is None or form == home:
                continue
            top, slash = repository_root(home) or home, "/" if form.is_dir() else ""
            for folder in form.parents[: len(form.parts) - len(top.parts)]:
                spec = self._spec(folder / name)
                found = spec and spec.check_file(f"{form.relative_to(folder)}{slash}").include
                if found is True:
                    return True
                if found is False:
                    break
        return False

    def _spec(self, file: Path) -> "GitIgnoreSpec | None":
        if not file.is_file():
            return None
        stamp = file.stat().st_mtime_ns
        if file not in self._specs or self._specs[file][0] != stamp:
            from pathspec import GitIgnoreSpec

            lines = file.read_text("utf-8-sig", "replace").splitlines()
            self._specs[file] = stamp, GitIgnoreSpec.from_lines(lines)
        return self._specs[file][1]
