"""Reads text files within a size limit, and keeps their bytes beside their text."""

import hashlib
import os
import stat
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from vivace.core.messages import Seen
from vivace.core.spans import Span
from vivace.core.tool import ToolError
from vivace.store.files import replace_file
from vivace.workspace.encoding import WIDE_MARKS, encoded, encoding_of, guess_note
from vivace.workspace.folders import real

MAX_FILE_BYTES = 20_000_000
DEPENDENCY_FOLDERS = frozenset(("node_modules", "site-packages", "dist-packages", ".venv", "venv"))


class TextFile:
    """A file's bytes, and the text that the model sees for them."""

    def __init__(self, path: Path, data: bytes, encodings: Sequence[str] = ()) -> None:
        """`encodings` are those to choose from if the bytes are not UTF-8."""
        self.path, self.data, self._encodings = real(path), data, encodings

    @cached_property
    def encoding(self) -> str:
        return encoding_of(self.data, self._encodings)

    @property
    def source(self) -> str:
        """The exact text: with its BOM and CRs, and escapes for bytes that are not valid."""
        return self.data.decode(self.encoding, "surrogateescape")

    @cached_property
    def text(self) -> str:
        """The text with no BOM, LF for CRLF, and U+FFFD for bytes that are not valid."""
        text = self.data.decode(self.encoding, "replace")
        return text.removeprefix("\ufeff").replace("\r\n", "\n")

    @cached_property
    def lines(self) -> list[str]:
        """The lines without their endings. Only LF ends a line, as for compilers and grep."""
        return self.text.removesuffix("\n").split("\n") if self.text else []

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    def noted(self, text: str) -> str:
        """Returns text from this file, after a line that names its encoding if that is a guess."""
        return f"[{note}]\n{text}" if (note := guess_note(self.encoding)) else text

    def with_source(self, source: str) -> "TextFile":
        """Returns the file with another text, in the same encoding. Raises UnicodeEncodeError."""
        file = TextFile(self.path, encoded(source, self.encoding, self.data))
        file.encoding = self.encoding
        return file

    def seen(self, is_whole: bool, spans: Iterable[Span] = ()) -> Seen:
        return Seen(str(self.path), self.digest, is_whole, () if is_whole else tuple(spans))


class Files:
    """Reads and writes files on disk. A subclass uses an editor's buffers instead."""

    def __init__(self, encodings: Sequence[str] = (), *, keeps_links: bool = True) -> None:
        self.encodings, self.keeps_links = encodings, keeps_links
        self._written: dict[str, str] = {}  # encodings, by digest

    def read(self, path: Path) -> TextFile:
        """Reads a text file, or raises ToolError. Worker threads call this too."""
        file = read_text_file(path, self.encodings)
        if self._written and (encoding := self._written.get(file.digest)):
            file.encoding = encoding
        return file

    def keep_encoding(self, file: TextFile) -> None:
        """Has these bytes read as they were written, since an edit could tip a close guess."""
        if not file.data.isascii():
            self._written[file.digest] = file.encoding

    def write(self, path: Path, data: bytes) -> None:
        """Gives the file these bytes. Raises OSError."""
        replace_file(path, data, breaks_links=self.breaks_link(path))

    def breaks_link(self, path: Path) -> bool:
        """Whether a write parts the file from its other names.

        It does in a dependency folder, since pnpm and uv link those files to a shared store.
        """
        is_dependency = not DEPENDENCY_FOLDERS.isdisjoint(real(path).parts)
        return (is_dependency or not self.keeps_links) and is_hard_linked(path)

    def contents(self, path: Path) -> bytes | None:
        """Returns the bytes of any file, or None if there is no file. Raises OSError."""
        return path.read_bytes() if path.is_file() else None

    def delete(self, path: Path) -> None:
        """Deletes the file. Raises OSError."""
        path.unlink()


def is_hard_linked(path: Path) -> bool:
    return os.path.isfile(path) and path.stat().st_nlink > 1


def read_text_file(path: Path, encodings: Sequence[str] = ()) -> TextFile:
    return as_text_file(path, _head(path, MAX_FILE_BYTES + 1), encodings)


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


def as_text_file(path: Path, data: bytes, encodings: Sequence[str] = ()) -> TextFile:
    file = TextFile(path, data, encodings)
    if b"\0" in data and (not data.startswith(WIDE_MARKS) or "\0" in file.text):
        raise ToolError("binary", f"{path} is binary, or UTF-16 with no byte-order mark.")
    if len(data) > MAX_FILE_BYTES:
        message = f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Use a shell command."
        raise ToolError("too_large", message)
    return file
