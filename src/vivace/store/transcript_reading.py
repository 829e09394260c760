"""Lists saved conversations and loads them, skipping damaged lines with a warning."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vivace.core.text import counted
from vivace.store import qwen_chats
from vivace.store.transcript import UNREADABLE, chats_folder, encode
from vivace.store.transcript_records import VERSION, Added, Chat, Line, Outline, Start

EDGE_BYTES = 24  # a record's type is at the start of its line, and a prompt's number at the end


class Loaded(Struct, frozen=True):
    """A conversation as it was read from disk."""

    chat: Chat
    title: str
    lines: bytes  # all but the start, for a fork to begin with
    is_foreign: bool  # not in today's format, so never appended to
    warnings: list[str]


class Saved(Struct, frozen=True):
    """A conversation on disk. One in another format overrides `outline` and `load`."""

    id: str
    path: Path
    changed_at: float
    size: int = 0

    def outline(self) -> Outline:
        """Much quicker than `load`, as it decodes only the lines that it needs."""
        outline = Outline()
        with suppress(OSError), self.path.open("rb") as file:
            for line in file:
                if b'"start"' in line[:EDGE_BYTES] and (start := _start(line)):
                    outline.name, outline.branch = start.name, start.branch
                elif b'"prompt"' in line[-EDGE_BYTES:]:
                    with suppress(*UNREADABLE):
                        if (added := msgspec.json.decode(line, type=Added)).prompt:
                            outline.add_prompt(added.typed)
        return outline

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


class QwenSaved(Saved, frozen=True):
    """A conversation that Qwen Code saved."""

    def outline(self) -> Outline:
        return qwen_chats.read_outline(self.path)

    def load(self) -> Loaded:
        records, title, skipped = qwen_chats.read_chat(self.path)
        chat = Chat()
        for record in records:
            chat.apply(record)
        warnings = [
            f"{self.path}: left out {counted(len(skipped), 'damaged record')}, from line {first}"
            " on. The rest is loaded."
            for first in skipped[:1]
        ]
        return Loaded(chat, title, b"".join(map(encode, records)), True, warnings)


def saved_chats(folder: Path) -> list[Saved]:
    """Lists a project's conversations, latest first.

    One of Qwen Code's is left out if Vivace has a copy of it, until the original changes again.
    """
    own = {saved.id: saved for saved in _files_in(chats_folder(folder), Saved)}
    others = (
        saved
        for saved in _files_in(qwen_chats.chats_folder(folder), QwenSaved)
        if qwen_chats.belongs_to(saved.path, folder)
        and (saved.id not in own or own[saved.id].changed_at < saved.changed_at)
    )
    return sorted([*own.values(), *others], key=lambda saved: saved.changed_at, reverse=True)


def _files_in(folder: Path, kind: type[Saved]) -> Iterator[Saved]:
    for path in folder.glob("*.jsonl") if os.path.isdir(folder) else ():
        with suppress(OSError):
            if path.is_file() and (stat := path.stat()).st_size:
                yield kind(path.stem, path, stat.st_mtime, stat.st_size)


def _start(line: bytes) -> Start | None:
    try:
        return msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=Start)
    except UNREADABLE:
        return None
