"""Lists what is below a folder, within a limit."""

import os
from itertools import islice
from pathlib import Path

MAX_ENTRIES = 30_000


def entries_below(folder: Path) -> list[str] | None:
    """Lists all that is below a folder, following no links. Returns None if there is too much."""
    walk = os.walk(folder)
    found = (os.path.join(up, name) for up, folders, files in walk for name in folders + files)
    entries = list(islice(found, MAX_ENTRIES + 1))
    return entries if len(entries) <= MAX_ENTRIES else None
