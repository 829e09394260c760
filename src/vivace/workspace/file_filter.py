"""Which files below a folder a listing or a search may show."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.workspace.folders import (
    GIT_IGNORE,
    Workspace,
    read_ignore_file,
    repository_root,
    verdict,
)

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Ignore files, nearest first, each with the length of the path of its folder.
Chain = tuple[tuple[int, "GitIgnoreSpec"], ...]


class IgnoreFiles:
    """The ignore files of one name. Unlike Workspace, it looks at the disk once for each folder."""

    def __init__(self, top: Path, name: str) -> None:
        self._top, self._name = str(top).rstrip("/"), name
        self._chains: dict[str, Chain] = {}
        self._folders: dict[str, bool] = {}  # as in git, nothing below an ignored one comes back

    def match(self, path: str) -> bool:
        """For an absolute path below the top. That of a folder ends in a slash."""
        folder = path.rstrip("/").rpartition("/")[0]
        if not (chain := self._chain(folder)):
            return False
        if folder not in self._folders:
            self._folders[folder] = folder > self._top and self.match(f"{folder}/")
        verdicts = (verdict(spec, path[start:]) for start, spec in chain)
        return self._folders[folder] or next((v for v in verdicts if v is not None), False)

    def _chain(self, folder: str) -> Chain:
        if folder not in self._chains:
            chain = self._chain(folder.rpartition("/")[0]) if folder > self._top else ()
            if spec := read_ignore_file(Path(f"{folder}/{self._name}")):
                chain = ((len(folder) + 1, spec), *chain)
            self._chains[folder] = chain
        return self._chains[folder]


class FileFilter:
    """Takes names relative to a folder whose links are resolved. A folder's ends in a slash."""

    def __init__(self, workspace: Workspace, hides: Callable[[Path], bool], folder: Path) -> None:
        home = next(filter(folder.is_relative_to, workspace.folders), folder)
        top = repository_root(home) or home
        # Whoever names an ignored folder, such as a dependency's, wants what is in it.
        self.uses_git_ignore = workspace.respects_git_ignore and not workspace.is_git_ignored(
            folder
        )
        git_names = (GIT_IGNORE, ".git/info/exclude") if self.uses_git_ignore else ()
        self._git = [IgnoreFiles(top, name) for name in git_names]
        self._agent = [IgnoreFiles(top, name) for name in workspace.agent_ignores]
        self.prefix, self._hides = f"{folder}".rstrip("/") + "/", hides

    def is_git_ignored(self, name: str) -> bool:
        path = self.prefix + name
        is_git = path.endswith(("/.git", "/.git/"))
        return is_git or any(files.match(path) for files in self._git)

    def is_private(self, name: str) -> bool:
        """Whether an agent ignore file or a permission rule covers it."""
        path = self.prefix + name
        return any(files.match(path) for files in self._agent) or self._hides(Path(path))
