"""Where a project's index is kept. Every file here is safe to delete."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from vivace.store.files import home, project_home

VERSION = 1  # of the tables, and of how words and sections are made
UNUSED_DAYS = 30


class Cache:
    """The folder that holds one project's index."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.database = folder / "index.sqlite"
        self.lock = folder / "lock"  # held by the one process that writes
        self.stamp = folder / "complete"  # its time is the start of the last build that finished

    @classmethod
    def of(cls, root: Path) -> "Cache":
        return cls(home().absolute() / "index" / f"{project_home(root).name}-v{VERSION}")

    def complete_ns(self) -> int:
        """The index has every change from before this time."""
        with suppress(OSError):
            return self.stamp.stat().st_mtime_ns if self.database.exists() else 0
        return 0

    def discard(self) -> None:
        for file in (self.stamp, *self.folder.glob(f"{self.database.name}*")):
            file.unlink(missing_ok=True)

    def prune_others(self) -> None:
        """Deletes the indexes that have not been opened for a long time."""
        for folder in self.folder.parent.iterdir():
            with suppress(OSError):
                # Opening a database makes and deletes its journal, which touches the folder.
                if folder.stat().st_mtime < time.time() - UNUSED_DAYS * 86_400:
                    shutil.rmtree(folder)
