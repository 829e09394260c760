"""Finds the files in which Claude Code and Codex keep permissions, hooks and MCP servers."""

import os
import sys
from glob import glob
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from vivace.config.other_agents import CLAUDE, CODEX, OtherAgent
from vivace.config.places import path_from
from vivace.workspace.folders import real

# "state" is ~/.claude.json. Of "restrictions", only the deny and ask rules are taken.
Format = Literal["settings", "restrictions", "state", "config", "hooks", "rules", "unsupported"]
Formats = dict[str, Format]  # by the pattern of a file's name
# What an organisation has set for all users of a machine.
CLAUDE_MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
CODEX_MANAGED = Path("/etc/codex")
OF_CLAUDE_MANAGED: Formats = {
    "managed-settings.json": "restrictions",
    "managed-settings.d/*.json": "restrictions",
    "managed-mcp.json": "unsupported",
    "CLAUDE.md": "unsupported",
}
OF_CODEX: Formats = {
    "config.toml": "config",
    "hooks.json": "hooks",
    "rules/*.rules": "rules",
    "*.config.toml": "unsupported",  # profiles
    "agents/*.toml": "unsupported",
}


class Source(Struct, frozen=True):
    """One file of another agent."""

    agent: OtherAgent
    format: Format
    path: Path
    is_in_project: bool = False  # so that somebody else may have written it
    is_for_project: bool = False  # what it says holds in this project alone
    is_above: bool = False  # it belongs to a folder above the working folder

    def label(self, folder: Path) -> str:
        return os.path.relpath(self.path, folder) if self.is_in_project else short_path(self.path)


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def find_sources(folder: Path) -> list[Source]:
    """Lists the files that hold in a folder. Where two of one scope differ, the first wins."""
    found = [
        Source(CLAUDE, "settings", CLAUDE.home / "settings.json"),
        Source(CLAUDE, "state", path_from(CLAUDE.home_variable, Path.home()) / ".claude.json"),
        *_in(CLAUDE, CLAUDE_MANAGED, OF_CLAUDE_MANAGED),
        *_in(CODEX, CODEX.home, OF_CODEX),
        *_in(CODEX, CODEX_MANAGED, {"*.toml": "unsupported"}),
    ]
    for agent in (CLAUDE, CODEX):
        for place, root in agent.settings_folders(folder):
            if root:
                is_above = place.parent != folder
                # Claude Code reads no shared settings from above, but their limits are meant.
                shared: Format = "restrictions" if is_above else "settings"
                of_claude: Formats = {"settings.local.json": "settings", "settings.json": shared}
                found += (
                    replace(source, is_in_project=True, is_for_project=True, is_above=is_above)
                    for source in _in(agent, place, of_claude if agent is CLAUDE else OF_CODEX)
                )
    # A link to one of the user's own files does not make it a project's.
    by_file = dict[Path, Source]()
    for source in found:
        if os.path.isfile(source.path):
            by_file.setdefault(real(source.path), source)
    return list(by_file.values())


def _in(agent: OtherAgent, place: Path, formats: Formats) -> list[Source]:
    if not os.path.isdir(place):
        return []
    return [
        Source(agent, format, place / name)
        for pattern, format in formats.items()
        for name in (sorted(glob(pattern, root_dir=place)) if "*" in pattern else [pattern])
    ]
