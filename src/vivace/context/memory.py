"""Saved facts: a Markdown list for the user and one for each project, in Vivace's own folder."""

import os
from pathlib import Path

from vivace.config import places
from vivace.config.load import Config
from vivace.context.files import ContextFile
from vivace.core.errors import ConfigError, InputError
from vivace.store.files import append_line, home, project_home
from vivace.store.locks import locked
from vivace.workspace.reading import read_text

SCOPES = ("user", "project")
HEADING = "# Saved memory <!-- version 1 -->"
MAX_FACT_CHARS, MAX_FILE_CHARS = 2_000, 40_000


def memory_file(scope: str, folder: Path) -> Path:
    place = home() if scope == "user" else project_home(places.project_root(folder))
    return place / "memory.md"


def load_memory(config: Config) -> list[ContextFile]:
    """Loads the memory files. An `@path` in one imports nothing, as a model may have written it."""
    files: list[ContextFile] = []
    if config.is_safe_mode:
        return files
    for path in (memory_file(scope, config.folder) for scope in SCOPES):
        try:
            if text := _read(path).strip():
                files.append(ContextFile(path, text))
        except ConfigError as error:
            config.warnings.append(f"{error} It is left out of the context.")
    return files


def remember(path: Path, fact: str) -> None:
    fact = " ".join(fact.split())
    if not 0 < len(fact) <= MAX_FACT_CHARS:
        raise InputError(f"A fact must have from 1 to {MAX_FACT_CHARS:,} characters.")
    with locked(path):
        text = _read(path, to_change=True)
        if f"- {fact}" in text.split("\n"):
            return
        lines = f"- {fact}" if text else f"{HEADING}\n\n- {fact}"
        if len(text) + len(lines) + 2 > MAX_FILE_CHARS:
            raise InputError(f"{path} is full, at {MAX_FILE_CHARS:,} characters. Use /memory edit.")
        append_line(path, lines.encode())


def _read(path: Path, *, to_change: bool = False) -> str:
    text = read_text(path, to_change=to_change) if os.path.isfile(path) else ""
    if len(text) > MAX_FILE_CHARS:
        raise ConfigError(f"{path}: has over {MAX_FILE_CHARS:,} characters.")
    return text
