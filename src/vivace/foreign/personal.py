"""Tells a project's shared files from the user's personal ones."""

from pathlib import Path

from vivace.config.other_agents import PersonalPlaces
from vivace.config.places import project_root
from vivace.process.children import Launcher
from vivace.process.git_ignores import GitIgnores
from vivace.workspace.folders import Workspace, real, repository_root


class PersonalFiles:
    """A file is personal if it is outside the project, or if git ignores it. Close this after use.

    When the working folder is the home folder, or above it, every file is personal.
    """

    def __init__(self, launcher: Launcher) -> None:
        self._root = project_root(launcher.workspace.root)
        self._is_home = real(Path.home()).is_relative_to(self._root)
        self._places, self._git = PersonalPlaces(), GitIgnores(launcher)

    def holds(self, path: Path) -> bool:
        """Judges the file and, if it is a link, its target too."""
        return self._is_home or any(map(self._holds, {real(path.parent) / path.name, real(path)}))

    def close(self) -> None:
        self._git.close()

    def _holds(self, path: Path) -> bool:
        if not path.is_relative_to(self._root) or self._places.holds(path):
            return True
        # Our own matcher needs no git, and only git knows all of its settings.
        if Workspace(self._root).is_git_ignored(path):
            return True
        top = repository_root(path.parent)
        try:
            return bool(top and self._git.among(top, [str(path.relative_to(top))]))
        except OSError:  # no answer came in time
            return True
