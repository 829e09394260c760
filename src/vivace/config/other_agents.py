"""Where Claude Code and Codex keep their files. Every start imports this, so it stays light."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from vivace.config import places
from vivace.config.load import Config
from vivace.workspace.folders import real

LOCAL_NOTES = "CLAUDE.local.md"  # personal, whether or not git ignores it


class OtherAgent(Struct, frozen=True):
    """Another agent, and the names of its files."""

    key: str  # in consent.json and on the command line
    title: str
    home_variable: str
    user_context: tuple[str, ...]  # in its home folder; the first that has text is read
    context: tuple[str, ...]  # in a project's folders
    subfolders: tuple[str, ...]

    @property
    def home(self) -> Path:
        return places.path_from(self.home_variable, Path.home() / f".{self.key}").absolute()

    def settings_folders(self, folder: Path) -> list[tuple[Path, Path | None]]:
        """Its folders, nearest first, each with its project's root. The user's own has None."""
        root, name, home = places.project_root(folder), f".{self.key}", self.home
        inside = (up for up in (folder, *folder.parents) if up.is_relative_to(root))
        own = (place for up in inside for place in places.project_folders(up, (name,)))
        return [*((place, root) for place in own if place != home), (home, None)]


CLAUDE = OtherAgent(
    "claude",
    "Claude Code",
    "CLAUDE_CONFIG_DIR",
    ("CLAUDE.md",),
    ("CLAUDE.md", ".claude/CLAUDE.md", LOCAL_NOTES),
    ("rules", "skills", "commands", "agents"),
)
CODEX = OtherAgent(
    "codex",
    "Codex",
    "CODEX_HOME",
    ("AGENTS.override.md", "AGENTS.md"),
    ("AGENTS.override.md",),
    ("skills", "prompts"),
)
OTHER_AGENTS = (CLAUDE, CODEX)
SUBFOLDER_CONTEXT = {"CLAUDE.md": CLAUDE, LOCAL_NOTES: CLAUDE, "AGENTS.override.md": CODEX}


def has_foreign_files(folder: Path) -> bool:
    """Whether there may be anything to read. It opens no file."""
    above = places.context_folders(folder)
    for agent in OTHER_AGENTS:
        home = agent.home
        paths = [f"{home}/{name}" for name in agent.user_context]
        paths += [f"{up}/{name}" for up in above for name in agent.context]
        present = (place for place, _ in agent.settings_folders(folder) if os.path.isdir(place))
        subfolders = (place / name for place in present for name in agent.subfolders)
        if any(map(os.path.exists, paths)) or any(map(_has_entries, subfolders)):
            return True
    return False


def _has_entries(folder: Path) -> bool:
    """Hidden entries do not count: Codex keeps its bundled skills in one."""
    with suppress(OSError):
        return any(not name.startswith(".") for name in os.listdir(folder))
    return False


def reads_foreign_files(config: Config) -> bool:
    return not config.is_safe_mode and has_foreign_files(config.folder)


class PersonalPlaces:
    """Tells the other agents' personal files by their path alone."""

    def __init__(self) -> None:
        homes = [*(agent.home for agent in OTHER_AGENTS), Path.home() / "CLAUDE.md"]
        self._starts = tuple(f"{real(home)}/" for home in homes)

    def are_near(self, folder: Path) -> bool:
        """Whether an agent's home folder is in this folder, or around it."""
        own = f"{folder}".rstrip("/") + "/"
        return any(start.startswith(own) or own.startswith(start) for start in self._starts)

    def holds(self, path: Path | str) -> bool:
        """Whether this absolute path is CLAUDE.local.md, or in an agent's home folder."""
        text = f"{path}/"
        return text.startswith(self._starts) or text.lower().endswith(f"/{LOCAL_NOTES.lower()}/")
