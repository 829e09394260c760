"""Lists saved conversations, and reads back all that is whole in one."""

import codecs
import io
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vivace.core.text import counted
from vivace.store.transcript import chats_folder
from vivace.store.transcript_records import VERSION, Chat, Line, Start

MAX_START_BYTES = 4_000
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Loaded(Struct, frozen=True):
    chat: Chat
    title: str
    lines: bytes  # all but the start, for a fork to begin with
    is_foreign: bool  # not in today's format, so never appended to
    warnings: list[str]


class Saved(Struct, frozen=True):
    """A conversation on disk. One in another format overrides `title` and `load`."""

    id: str
    path: Path
    changed_at: float

    def title(self) -> str:
        with suppress(OSError), self.path.open("rb") as file:
            if start := _start(file.readline(MAX_START_BYTES)):
                return start.title
        return ""

    def load(self) -> Loaded:
        data = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)
        lines, chat, skipped = io.BytesIO(data), Chat(), []
        decode = msgspec.json.Decoder(Line).decode
        for number, line in enumerate(lines, 1):
            try:
                chat.apply(decode(line))
            except UNREADABLE:
                if line.strip():
                    skipped.append(number)
        warnings = []
        if skipped:
            warnings.append(
                f"{self.path}: left out {counted(len(skipped), 'record')}, damaged or of an unknown"
                f" kind, from line {skipped[0]} on. The rest is loaded."
            )
        first, _, rest = data.partition(b"\n")
        if (start := _start(first)) is None:
            return Loaded(chat, "", data, False, warnings)
        if start.version > VERSION:
            warnings.append(f"{self.path} is from a newer Vivace, and stays as it is.")
        return Loaded(chat, start.title, rest, start.version > VERSION, warnings)


def saved_chats(folder: Path) -> list[Saved]:
    """The latest first. It opens none of them."""
    found = []
    for path in chats_folder(folder).glob("*.jsonl"):
        with suppress(OSError):
            if path.is_file() and (stat := path.stat()).st_size:
                found.append(Saved(path.stem, path, stat.st_mtime))
    return sorted(found, key=lambda saved: saved.changed_at, reverse=True)


def _start(line: bytes) -> Start | None:
    try:
        return msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=Start)
    except UNREADABLE:
        return None
