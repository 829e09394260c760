"""What a list of conversations shows and searches, cached so that only changed files are read."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from vivace.store.files import project_home, replace_file
from vivace.store.transcript import UNREADABLE
from vivace.store.transcript_reading import Saved, saved_chats
from vivace.store.transcript_records import Outline

VERSION = 1


class _Cache(Struct):
    version: int
    outlines: dict[str, Outline]  # by id and time of the last change


def outlined_chats(folder: Path) -> list[tuple[Saved, Outline]]:
    """Lists a project's conversations, latest first."""
    path, cached = project_home(folder) / "listing.json", {}
    with suppress(OSError, *UNREADABLE):
        if (cache := msgspec.json.decode(path.read_bytes(), type=_Cache)).version == VERSION:
            cached = cache.outlines
    chats = [(saved, cached.get(_key(saved)) or saved.outline()) for saved in saved_chats(folder)]
    # One without a title may only have been unreadable for the moment.
    outlines = {_key(saved): outline for saved, outline in chats if outline.title}
    if outlines != cached:
        with suppress(OSError):
            replace_file(path, msgspec.json.encode(_Cache(VERSION, outlines)), private=True)
    return chats


def _key(saved: Saved) -> str:
    return f"{saved.id} {saved.changed_at} {saved.size}"
