"""A text file as the model sees it, and the bytes behind that."""

import hashlib
import stat
from functools import cached_property
from pathlib import Path

from vivace.core.messages import Seen
from vivace.core.tool import ToolError
from vivace.store.files import replace_file
from vivace.workspace.folders import real

MAX_FILE_BYTES = 20_000_000


class TextFile:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = real(path), data

    @cached_property
    def text(self) -> str:
        """For the model: no BOM, LF for CRLF, and U+FFFD for bytes that are not UTF-8."""
        return self.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        """Without their endings. Only LF ends a line, as for compilers and grep."""
        return self.text.removesuffix("\n").split("\n") if self.text else []

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    def seen(self, is_whole: bool) -> Seen:
        return Seen(str(self.path), self.digest, is_whole)


class Files:
    """Where text is read and written: the disk, unless an editor's buffers stand before it."""

    def read(self, path: Path) -> TextFile:
        """Raises ToolError. Called from threads too."""
        return read_text_file(path)

    def write(self, path: Path, data: bytes) -> None:
        """Raises OSError."""
        replace_file(path, data)

    def contents(self, path: Path) -> bytes | None:
        """Of any file, text or not, and None if there is none. Raises OSError."""
        return path.read_bytes() if path.is_file() else None

    def delete(self, path: Path) -> None:
        """Raises OSError."""
        path.unlink()


def read_text_file(path: Path) -> TextFile:
    return as_text_file(path, _head(path, MAX_FILE_BYTES + 1))


def read_bytes(path: Path, most: int) -> bytes:
    if len(data := _head(path, most + 1)) > most:
        raise ToolError("too_large", f"{path} is over the limit of {most:,} bytes.")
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
