"""Where configuration lives. In each list, later entries win."""

import os
import sys
from pathlib import Path

from vivace.store.files import home, project_home
from vivace.workspace.folders import real, repository_root

QWEN, VIVACE, SETTINGS = ".qwen", ".vivace", "settings.json"
LANGUAGE_SERVERS = ".lsp.json"


def path_from(variable: str, default: Path) -> Path:
    """Returns the path in an environment variable, or the default.

    Only the real environment is read, so that no file can redirect another.
    """
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def qwen_home() -> Path:
    return path_from("QWEN_HOME", Path.home() / QWEN)


def user_folders() -> list[Path]:
    return [qwen_home(), home()]


def project_folders(folder: Path, names: tuple[str, ...] = (QWEN, VIVACE)) -> list[Path]:
    """Returns a project's settings folders. In the home folder there are none."""
    return [] if real(folder) == real(Path.home()) else [folder / name for name in names]


def personal_settings(folder: Path) -> Path:
    """Returns the user's own settings file for one project. It is kept outside the project."""
    return project_home(personal_project(folder)) / SETTINGS


def personal_project(folder: Path) -> Path:
    """Returns the folder whose personal settings hold here. A `--worktree` has its project's."""
    folder = real(folder)
    is_worktree = folder.parts[-3:-1] in ((VIVACE, "worktrees"), (QWEN, "worktrees"))
    return folder.parents[2] if is_worktree else folder


def project_root(folder: Path) -> Path:
    """Returns the repository's root, or the folder itself outside a repository.

    A home folder that is kept in git does not count as the root of all that is below it.
    """
    root = repository_root(folder)
    return folder if root is None or real(Path.home()).is_relative_to(root) else root


def context_folders(folder: Path) -> list[Path]:
    """The folders whose context files are read at the start, nearest first."""
    top = (repository_root(folder) or real(Path.home())).parent
    above = [folder, *folder.parents]
    return above[: above.index(top) + 1] if top in above else above


def system_settings() -> Path:
    mac, other = "/Library/Application Support/QwenCode", "/etc/qwen-code"
    usual = Path(mac if sys.platform == "darwin" else other, SETTINGS)
    return path_from("QWEN_CODE_SYSTEM_SETTINGS_PATH", usual)


def system_defaults() -> Path:
    usual = system_settings().parent / "system-defaults.json"
    return path_from("QWEN_CODE_SYSTEM_DEFAULTS_PATH", usual)
