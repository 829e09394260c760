"""Reads text files within a size limit, and keeps their bytes beside their text."""

import hashlib
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from vivace.core.messages import Seen
from vivace.core.spans import Span
from vivace.core.tool import ToolError
from vivace.store.files import replace_file
from vivace.workspace.folders import real

MAX_FILE_BYTES = 20_000_000


class TextFile:
    """A file's bytes, and the text that the model sees for them."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = real(path), data

    @cached_property
    def text(self) -> str:
        """The text with no BOM, LF for CRLF, and U+FFFD for bytes that are not UTF-8."""
        return self.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        """The lines without their endings. Only LF ends a line, as for compilers and grep."""
        return self.text.removesuffix("\n").split("\n") if self.text else []

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    def seen(self, is_whole: bool, spans: Iterable[Span] = ()) -> Seen:
        return Seen(str(self.path), self.digest, is_whole, () if is_whole else tuple(spans))


class Files:
    """Reads and writes files on disk. A subclass uses an editor's buffers instead."""

    def read(self, path: Path) -> TextFile:
        """Reads a text file, or raises ToolError. Worker threads call this too."""
        return read_text_file(path)

    def write(self, path: Path, data: bytes) -> None:
        """Replaces the file atomically. Raises OSError."""
        replace_file(path, data)

    def contents(self, path: Path) -> bytes | None:
        """Returns the bytes of any file, or None if there is no file. Raises OSError."""
        return path.read_bytes() if path.is_file() else None

    def delete(self, path: Path) -> None:
        """Deletes the file. Raises OSError."""
        path.unlink()


def read_text_file(path: Path) -> TextFile:
    return as_text_file(path, _head(path, MAX_FILE_BYTES + 1))


def read_bytes(path: Path, max_bytes: int) -> bytes:
    if len(data := _head(path, max_bytes + 1)) > max_bytes:
        raise ToolError("too_large", f"{path} is over the limit of {max_bytes:,} bytes.")
    return data


def _head(path: Path, size: int) -> bytes:
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise ToolError("is_folder", f"{path} is a folder, not a file.")
        if not stat.S_ISREG(mode):
            raise ToolError("not_a_file", f"{path} is a pipe, socket or device, not a file.")
        with path.open("rb") as file:
            return file.read(size)
    except FileNotFoundError:
        raise ToolError("not_found", f"{path} does not exist.") from None
    except OSError as error:
        raise ToolError("unreadable", f"Cannot read {path}: {error.strerror}.") from None


def as_text_file(path: Path, data: bytes) -> TextFile:
    if b"\0" in data:
        raise ToolError("binary", f"{path} is binary, or text that is not UTF-8.")
    if len(data) > MAX_FILE_BYTES:
        message = f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Use a shell command."
        raise ToolError("too_large", message)
    return TextFile(path, data)
