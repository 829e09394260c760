"""Reads some lines of a file that is too large to hold in memory."""

import io
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vivace.core.text import counted
from vivace.core.tool import ToolError
from vivace.workspace.encoding import WIDE_MARKS
from vivace.workspace.text_file import as_text_file

CHUNK = 1 << 18
MAX_SECONDS = 20


class LargeFile:
    """A text file that is read forwards, a chunk at a time."""

    def __init__(self, path: Path, stream: io.BufferedReader, encodings: Sequence[str]) -> None:
        head = stream.read(CHUNK)
        if not head.startswith(WIDE_MARKS):  # half a character would spoil the guess
            head = head.rpartition(b"\n")[0] or head.rstrip(bytes(range(128, 256)))
        self.head = as_text_file(path, head, encodings)
        stream.seek(0)
        self._text = io.TextIOWrapper(stream, self.head.encoding, "replace", newline="\n")
        self._deadline = time.monotonic() + MAX_SECONDS
        self._chunk, self._at = self._read().removeprefix("\ufeff"), 0

    @property
    def has_more(self) -> bool:
        if self._at == len(self._chunk):
            self._chunk, self._at = self._read(), 0
        return bool(self._chunk)

    def skip(self, offset: int) -> None:
        """Passes over that many lines. Raises ToolError if no line follows them."""
        passed, is_open = 0, False
        while self.has_more and passed + (count := self._chunk.count("\n")) < offset:
            passed, self._at, is_open = passed + count, len(self._chunk), self._chunk[-1] != "\n"
        while passed < offset and self.has_more:
            passed, self._at, is_open = passed + 1, self._chunk.index("\n", self._at) + 1, False
        if not self.has_more:
            total = counted(passed + is_open, "line")
            message = f"offset {offset} is past the end: {self.head.path} has {total}."
            raise ToolError("invalid_arguments", message)

    def line(self, start: int, size: int) -> tuple[str, int]:
        """Reads one line. Returns up to `size` characters from `start`, and its whole length."""
        kept, length, last = "", 0, ""
        while self.has_more:
            end = self._chunk.find("\n", self._at)
            piece = self._chunk[self._at : end if end >= 0 else None]
            kept += piece[max(start - length, 0) : max(start + size - length, 0)]
            length, last = length + len(piece), piece[-1:] or last
            self._at += len(piece) + (end >= 0)
            if end >= 0:
                break
        length -= last == "\r"
        return kept[: max(length - start, 0)], length

    def _read(self) -> str:
        if time.monotonic() > self._deadline:
            message = f"That part of {self.head.path} was not reached in {MAX_SECONDS} seconds."
            raise ToolError("too_large", f"{message} Use a shell command, such as tail.")
        return self._text.read(CHUNK)


@contextmanager
def open_large(path: Path, encodings: Sequence[str]) -> Iterator[LargeFile]:
    try:
        with path.open("rb") as stream:
            yield LargeFile(path, stream, encodings)
    except OSError as error:
        raise ToolError("unreadable", f"Cannot read {path}: {error.strerror}.") from None
