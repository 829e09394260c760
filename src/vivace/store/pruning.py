"""Deletes old saved output and snapshots.

It starts when a new one is saved, so a run that saves none pays nothing.
"""

import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from vivace.store.files import home

OUTPUT_DAYS = 7
SNAPSHOT_DAYS = 30


def prune_output() -> None:
    _start(home() / "output", "*/*.txt", OUTPUT_DAYS)


def prune_snapshots() -> None:
    _start(home() / "projects", "*/snapshots/*", SNAPSHOT_DAYS)


@cache
def _start(root: Path, pattern: str, days: int) -> None:
    """Starts pruning in a thread, once per process. What an exit interrupts waits for the next."""
    cutoff = time.time() - days * 86_400
    threading.Thread(target=_prune, args=(root, pattern, cutoff), daemon=True).start()


def _prune(root: Path, pattern: str, cutoff: float) -> None:
    top = root.resolve()
    with suppress(OSError):
        for file in top.glob(pattern):
            with suppress(OSError):
                if file.lstat().st_mtime < cutoff and file.resolve() == file:
                    file.unlink()
                    file.parent.rmdir()  # fails until its last file has gone
