"""Copies of files as they were before an edit, each named by its digest."""

import hashlib
from contextlib import suppress
from pathlib import Path

from vivace.store.files import replace_file
from vivace.store.pruning import prune_snapshots


def digest_of(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


class Snapshots:
    """Stores file contents by digest. With no folder, or a full disk, they are kept in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._unsaved: dict[str, bytes] = {}

    def keep(self, digest: str, data: bytes) -> None:
        if self.folder:
            with suppress(OSError):
                if (copy := self.folder / digest).exists():
                    copy.touch(0o600)  # its age counts from its latest use
                else:
                    replace_file(copy, data, private=True)
                prune_snapshots()
                return
        self._unsaved[digest] = data

    def get(self, digest: str) -> bytes | None:
        """Returns the contents with this digest, or None if the copy is gone or damaged."""
        data = self._unsaved.get(digest)
        if data is None and self.folder and (copy := self.folder / digest).is_file():
            data = copy.read_bytes()
        return data if digest_of(data) == digest else None
