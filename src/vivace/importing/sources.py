"""Finds the files in which Claude Code and Codex keep permissions, hooks and MCP servers."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from vivace.config.other_agents import CLAUDE, CODEX
from vivace.config.places import path_from, project_root
from vivace.workspace.folders import real

AGENTS = {agent.key: agent.title for agent in (CLAUDE, CODEX)}
Format = Literal["settings", "state", "config", "hooks", "rules"]  # "state" is ~/.claude.json


class Source(Struct, frozen=True):
    """One file of another agent."""

    agent: str  # a key of AGENTS
    format: Format
    path: Path
    is_in_project: bool = False  # so that somebody else may have written it
    is_for_project: bool = False  # what it says holds in this project alone

    def label(self, folder: Path) -> str:
        return os.path.relpath(self.path, folder) if self.is_in_project else short_path(self.path)


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def find_sources(folder: Path) -> list[Source]:
    """Lists the files that hold in a folder. Where two of one scope differ, the first wins."""
    root = project_root(folder)
    found = [
        Source("claude", "settings", CLAUDE.home / "settings.json"),
        Source("claude", "state", path_from(CLAUDE.home_variable, Path.home()) / ".claude.json"),
        *_of_codex(CODEX.home, is_in_project=False),
    ]
    local = ".claude/settings.local.json"
    for path in dict.fromkeys((folder / local, root / local, folder / ".claude/settings.json")):
        found.append(Source("claude", "settings", path, True, True))
    for place in (folder, *folder.parents):
        if place.is_relative_to(root):
            found += _of_codex(place / ".codex", is_in_project=True)
    # In the home folder, the user's own files would else count as a project's too.
    by_file = dict[Path, Source]()
    for source in found:
        if os.path.isfile(source.path):
            by_file.setdefault(real(source.path), source)
    return list(by_file.values())


def _of_codex(place: Path, *, is_in_project: bool) -> list[Source]:
    if not os.path.isdir(place):
        return []
    files: list[tuple[Format, Path]] = [("config", place / "config.toml")]
    files.append(("hooks", place / "hooks.json"))
    files += [("rules", path) for path in sorted(place.glob("rules/*.rules"))]
    return [Source("codex", *file, is_in_project, is_in_project) for file in files]
