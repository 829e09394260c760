"""One conversation's file, which one process at a time appends to."""

import fcntl
import io
import os
import time
from pathlib import Path

import msgspec

from vivace.core.messages import encode_json
from vivace.store.files import project_home
from vivace.store.transcript_records import VERSION, Line, Start

TITLE_CHARS = 200
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)  # what a damaged line raises


def chats_folder(folder: Path) -> Path:
    return project_home(folder) / "chats"


def transcript_path(folder: Path, chat_id: str) -> Path:
    return chats_folder(folder) / f"{chat_id}.jsonl"


class Transcript:
    """Appends records to a conversation's file. What fails to be written is tried again first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_begun = False
        self._file: io.FileIO | None = None
        self._unwritten = bytearray()

    def begin(self, title: str, lines: bytes = b"") -> None:
        """Queues the first record, then the `lines` of a conversation that this one continues."""
        start = Start(VERSION, " ".join(title[:TITLE_CHARS].split()), int(time.time()))
        is_cut = lines and not lines.endswith(b"\n")
        self._unwritten += encode(start) + lines + b"\n" * bool(is_cut)
        self.has_begun = True

    def reopen(self) -> None:
        """Opens an existing file. Raises BlockingIOError if another process has it."""
        self._file = file = _locked(self.path, 0)
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            self._unwritten += b"\n"
        self.has_begun = bool(size)

    def append(self, record: Line) -> None:
        self._unwritten += encode(record)
        if self._file is None:
            for folder in (self.path.parent.parent, self.path.parent):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._file = _locked(self.path, os.O_CREAT | os.O_EXCL)
        while self._unwritten:
            del self._unwritten[: os.write(self._file.fileno(), self._unwritten)]

    def close(self) -> None:
        if self._file:
            self._file.close()


def encode(record: msgspec.Struct) -> bytes:
    return encode_json(record) + b"\n"


def _locked(path: Path, flags: int) -> io.FileIO:
    """Opens and locks a file. The lock is released however the process ends."""
    file = io.FileIO(os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600), "r+")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise
    except OSError:
        pass  # some network file systems have no locks
    return file
