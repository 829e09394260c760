"""Finds and opens saved conversations."""

import asyncio
import re
import time
from pathlib import Path

from vivace.core.errors import VivaceError
from vivace.core.text import counted, first_few, new_id
from vivace.runtime.command import Entry, Host
from vivace.store.transcript import Transcript, encode, transcript_path
from vivace.store.transcript_reading import Saved, saved_chats
from vivace.store.transcript_records import VERSION, Chat, Outline, Start

SHORT_ID_CHARS = 8
AGES = (("year", 365 * 86_400), ("month", 30 * 86_400), ("day", 86_400), ("hour", 3600))
UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
IN_USE = "That conversation is open in another Vivace."


def find(folder: Path, wanted: str) -> Saved:
    """Finds a saved conversation by its name, its id, or enough of the start of its id."""
    if not wanted:
        raise VivaceError(
            "--resume needs an id or a name here. --continue takes the latest conversation."
        )
    found = _with_id(folder, wanted)
    if not (found and len(wanted) >= SHORT_ID_CHARS) and (chats := named(folder, wanted)):
        if len(ids := list(dict.fromkeys(saved.id for saved in chats))) > 1:
            raise VivaceError(
                f"{len(ids)} conversations are named {wanted}. Give an id: {first_few(ids)}."
            )
        return chats[0]
    if not found:
        raise VivaceError(f"This folder has no saved conversation {wanted}.{_hint(folder, wanted)}")
    if len({saved.id for saved in found}) > 1:
        raise VivaceError(f"{len(found)} conversations begin with {wanted}. Give more of the id.")
    return found[0]


def named(folder: Path, name: str) -> list[Saved]:
    wanted = name.casefold().split()
    return [s for s, one in _outlined(folder) if one.name and one.name.casefold().split() == wanted]


def short_id(folder: Path, chat_id: str) -> str:
    """The start of an id, if that is enough to find the conversation, or else all of it."""
    short = chat_id[:SHORT_ID_CHARS]
    return short if {saved.id for saved in _with_id(folder, short)} == {chat_id} else chat_id


async def pick(folder: Path, host: Host, but: str = "") -> Saved | None:
    chats = [pair for pair in await asyncio.to_thread(_outlined, folder) if pair[0].id != but]
    if not chats:
        host.warn(f"This folder has no {'other ' * bool(but)}saved conversation to resume.")
        return None
    chosen = await host.search("Resume which conversation?", [_entry(*pair) for pair in chats])
    return None if chosen is None else chats[chosen][0]


def open_saved(
    folder: Path, saved: Saved, *, is_recording: bool, is_fork: bool
) -> tuple[Chat, Transcript, list[str]]:
    """Loads a conversation. Returns it, the file to go on in, and warnings."""
    transcript, warnings = Transcript(saved.path), []
    is_own = saved.path == transcript_path(folder, saved.id)
    # Locked before it is read, so that nothing is added in between.
    if is_own and is_recording and not is_fork:
        try:
            transcript.reopen()
        except BlockingIOError:
            warnings.append(IN_USE)
        except OSError as error:
            warnings.append(f"Cannot write to {saved.path}: {error.strerror}.")
    try:
        loaded = saved.load()
    except OSError as error:
        transcript.close()
        raise VivaceError(f"Cannot read {saved.path}: {error.strerror}.") from None
    is_forced = bool(warnings) or loaded.is_foreign
    warnings += loaded.warnings
    if is_fork or is_forced:
        transcript.close()
        # One from Qwen Code keeps its id if it can, so that the same --resume finds the copy.
        is_taken = is_fork or transcript_path(folder, saved.id).exists()
        transcript = Transcript(transcript_path(folder, new_id() if is_taken else saved.id))
        lines, chat = loaded.lines, loaded.chat
        if is_taken and chat.name:  # so that the name still finds the original
            chat.name += " (copy)"
            renamed = Start(VERSION, name=chat.name, branch=chat.branch)
            lines = lines.removesuffix(b"\n") + b"\n" + encode(renamed)
        transcript.begin(loaded.title, lines)
    if is_forced:
        warnings.append(f"Going on in a copy, {transcript.path.stem}.")
    return loaded.chat, transcript, warnings


def unused_id(folder: Path, chat_id: str) -> str:
    if not re.fullmatch(UUID, chat_id):
        raise VivaceError(f"--session-id takes a UUID, such as {new_id()}, not {chat_id!r}.")
    if transcript_path(folder, chat_id.lower()).exists():
        raise VivaceError(f"The conversation {chat_id} exists already. --resume goes on with it.")
    return chat_id.lower()


def _with_id(folder: Path, start: str) -> list[Saved]:
    return [saved for saved in saved_chats(folder) if saved.id.lower().startswith(start.lower())]


def _outlined(folder: Path) -> list[tuple[Saved, Outline]]:
    from vivace.store.listing import outlined_chats

    return outlined_chats(folder)


def _hint(folder: Path, wanted: str) -> str:
    from difflib import get_close_matches

    names = [outline.name for _, outline in _outlined(folder) if outline.name]
    nearest = [name for name in names if wanted.casefold() in name.casefold()]
    nearest += get_close_matches(wanted, names, 1)
    return f' Did you mean "{nearest[0]}"?' if nearest else ""


def _entry(saved: Saved, outline: Outline) -> Entry:
    size = counted(len(outline.prompts), "prompt")
    details = " · ".join(filter(None, [_age(saved.changed_at), outline.branch, size]))
    texts = [*outline.prompts, outline.branch, saved.id[:SHORT_ID_CHARS]]
    return Entry(outline.title or saved.id, details, texts)


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in AGES:
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return f"{seconds // 60:.0f} min ago" if seconds >= 60 else "just now"
