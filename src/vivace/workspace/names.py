"""Finds the file that a person or a compiler means by a name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from vivace.workspace.folders import Workspace


def split_line(name: str) -> tuple[str, int | None]:
    """Splits a line number off a file's name: `a.py:12:3` is a.py and line 12."""
    found = re.fullmatch(r"(.+?):(\d{1,9})(?:[-:]\d+)?", name)
    return (found[1], int(found[2])) if found else (name, None)


def existing_file(folder: Path, name: str) -> Path | None:
    path = folder / os.path.expanduser(name)
    return Path(os.path.normpath(path)) if os.path.isfile(path) else None


def unique_file(workspace: Workspace, files: Iterable[str], name: str) -> Path | None:
    """Returns the one listed file whose path ends in this name. README also finds README.md."""
    ending = f"/{name}"
    found = [file for file in files if file.endswith(ending)]
    if not found and name.isupper():
        found = [file for file in files if file.startswith(f"{name}.")]
    return workspace.root / found[0] if len(found) == 1 else None
