"""Reads and writes files through the editor's buffers, so that unsaved changes count."""

import errno
from pathlib import Path

from acp import RequestError

from vivace.core.text import well_formed
from vivace.core.tool import ToolError
from vivace.frontends.acp.editor import Editor
from vivace.workspace.folders import real
from vivace.workspace.text_file import Files, TextFile, as_text_file

NO_ANSWER = "the editor did not answer"


class Buffers(Files):
    """File access through the editor. Files not in UTF-8 use the disk, to keep their bytes."""

    def __init__(self, editor: Editor, disk: Files, *, can_write: bool) -> None:
        super().__init__(disk.encodings, keeps_links=disk.keeps_links)
        self._editor, self._wire, self._can_write = editor, editor.wire, can_write

    def read(self, path: Path) -> TextFile:
        try:
            saved = super().read(path)
        except ToolError as error:
            # Some editors give an empty buffer for any name.
            if error.code == "not_found" and (unsaved := self._buffer(path)) and unsaved.data:
                return unsaved
            raise
        return (self._buffer(path) or saved) if _is_utf8(saved.data) else saved

    def write(self, path: Path, data: bytes) -> None:
        if not (self._can_write and _is_utf8(data)):
            super().write(path, data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        editor, name = self._editor, self._editor.name_of(path)
        try:
            self._wire.wait(
                self._wire.editor.write_text_file(editor.session_id, name, data.decode())
            )
        except RequestError as error:
            raise OSError(errno.EIO, f"the editor refused ({error})") from None
        except (TimeoutError, ConnectionError):
            raise OSError(errno.EIO, NO_ANSWER) from None

    def contents(self, path: Path) -> bytes | None:
        try:
            return self.read(path).data
        except ToolError as error:
            if error.code == "no_answer":
                raise OSError(errno.EIO, NO_ANSWER) from None
            return super().contents(path)

    def delete(self, path: Path) -> None:
        """Empties the buffer and deletes the file, since the protocol cannot close a buffer."""
        self.write(path, b"")
        path.unlink(missing_ok=True)

    def _buffer(self, path: Path) -> TextFile | None:
        editor, name = self._editor, self._editor.name_of(real(path))
        try:
            reply = self._wire.wait(self._wire.editor.read_text_file(editor.session_id, name))
        except RequestError:  # it has no such buffer, as for a file outside its project
            return None
        except (TimeoutError, ConnectionError, ValueError):
            raise ToolError("no_answer", f"Cannot read {path}: {NO_ANSWER}.") from None
        return as_text_file(path, well_formed(reply.content).encode())


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
