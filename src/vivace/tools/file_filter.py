"""Which files below a folder a listing or a search may show."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vivace.config.workspace import GIT_IGNORE, repository_root
from vivace.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Ignore files, nearest first, each with the length of the path of its folder.
Chain = tuple[tuple[int, "GitIgnoreSpec"], ...]


class IgnoreFiles:
    """The ignore files of one name. Unlike Workspace, it looks at the disk once for each folder."""

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._name = str(top).rstrip("/"), name
        self._chains: dict[str, Chain] = {}

    def match(self, path: str) -> bool:
        """For an absolute path below the top. That of a folder ends in a slash."""
        for start, spec in self._chain(path.rstrip("/").rpartition("/")[0]):
            if (is_ignored := spec.check_file(path[start:]).include) is not None:
                return is_ignored
        return False

    def _chain(self, folder: str) -> Chain:
        if folder not in self._chains:
            chain = self._chain(folder.rpartition("/")[0]) if folder > self._top else ()
            if spec := read_ignore_file(Path(f"{folder}/{self._name}")):
                chain = ((len(folder) + 1, spec), *chain)
            self._chains[folder] = chain
        return self._chains[folder]


def read_ignore_file(file: Path) -> "GitIgnoreSpec | None":
    if not os.path.isfile(file):
        return None
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", "replace").splitlines():
        with suppress(ValueError, re.error):  # git passes over a line that means nothing
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


class FileFilter:
    """Takes names relative to a folder whose links are resolved. A folder's ends in a slash."""

    def __init__(self, toolbox: Toolbox, folder: Path) -> None:
        workspace = toolbox.workspace
        home = next(filter(folder.is_relative_to, workspace.folders), folder)
        top = repository_root(home) or home
        # Whoever names an ignored folder, such as a dependency's, wants what is in it.
        self.uses_git_ignore = workspace.respects_git_ignore and not workspace.is_git_ignored(
            folder
        )
        git_names = (GIT_IGNORE, ".git/info/exclude") if self.uses_git_ignore else ()
        self._git = [IgnoreFiles(top, name) for name in git_names]
        self._agent = [IgnoreFiles(top, name) for name in workspace.agent_ignores]
        self.prefix, self._hides = f"{folder}".rstrip("/") + "/", toolbox.hides

    def is_git_ignored(self, name: str) -> bool:
        path = self.prefix + name
        is_git = path.endswith(("/.git", "/.git/"))
        return is_git or any(files.match(path) for files in self._git)

    def is_private(self, name: str) -> bool:
        """Whether an agent ignore file or a permission rule covers it."""
        path = self.prefix + name
        return any(files.match(path) for files in self._agent) or self._hides(Path(path))
