"""Decides which files below a folder a listing or a search may show."""

from collections.abc import Callable
from pathlib import Path

from vivace.workspace.folders import Workspace
from vivace.workspace.ignore import GitIgnoreMatcher, IgnoreMatcher


class FileFilter:
    """Applies ignore files and permission rules during one listing or search.

    Names are relative to `folder`, whose links must be resolved. A folder's name ends in a slash.
    """

    def __init__(self, workspace: Workspace, hides: Callable[[Path], bool], folder: Path) -> None:
        self.folder, self.top = folder, workspace.ignore_root(folder) or folder
        self.prefix, self._hides = f"{folder}".rstrip("/") + "/", hides
        # Whoever names an ignored folder, such as a dependency's, wants what is in it.
        self.uses_git_ignore = workspace.respects_git_ignore and not workspace.is_git_ignored(
            folder
        )
        self._git = GitIgnoreMatcher(self.top)
        self._agent = [IgnoreMatcher(self.top, name) for name in workspace.agent_ignores]

    def is_git_ignored(self, name: str) -> bool:
        path = self.prefix + name
        is_git = path.endswith(("/.git", "/.git/"))
        return is_git or (self.uses_git_ignore and self._git.matches(path))

    def is_private(self, name: str) -> bool:
        """Whether an agent ignore file or a permission rule covers it."""
        path = self.prefix + name
        return any(matcher.matches(path) for matcher in self._agent) or self._hides(Path(path))
