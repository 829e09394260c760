"""Finds and opens saved conversations."""

import re
import time
from pathlib import Path

from vivace.core.errors import VivaceError
from vivace.core.text import ellipsized, new_id
from vivace.runtime.command import Host
from vivace.store.transcript import Transcript, transcript_path
from vivace.store.transcript_reading import Saved, saved_chats
from vivace.store.transcript_records import Chat

MAX_LISTED = 500
UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
IN_USE = "That conversation is open in another Vivace."


def find(folder: Path, wanted: str) -> Saved:
    """Finds a saved conversation by its id, or by enough of the start of it."""
    if not wanted:
        raise VivaceError("--resume needs an id here. --continue takes the latest conversation.")
    found = [saved for saved in saved_chats(folder) if saved.id.lower().startswith(wanted.lower())]
    if not found:
        raise VivaceError(f"This folder has no saved conversation {wanted}.")
    if len({saved.id for saved in found}) > 1:
        raise VivaceError(f"{len(found)} conversations begin with {wanted}. Give more of the id.")
    return found[0]


async def pick(folder: Path, host: Host, but: str = "") -> Saved | None:
    chats = [saved for saved in saved_chats(folder) if saved.id != but]
    if not chats:
        host.warn("This folder has no saved conversation to resume.")
        return None
    if len(chats) > MAX_LISTED:
        host.warn(f"These are the latest {MAX_LISTED}. /resume with an id opens an older one.")
    chosen = await host.choose("Resume which conversation?", [*map(_label, chats[:MAX_LISTED])])
    return None if chosen is None else chats[chosen]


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
        transcript.begin(loaded.title, loaded.lines)
    if is_forced:
        warnings.append(f"Going on in a copy, {transcript.path.stem}.")
    return loaded.chat, transcript, warnings


def unused_id(folder: Path, chat_id: str) -> str:
    if not re.fullmatch(UUID, chat_id):
        raise VivaceError(f"--session-id takes a UUID, such as {new_id()}, not {chat_id!r}.")
    if transcript_path(folder, chat_id.lower()).exists():
        raise VivaceError(f"The conversation {chat_id} exists already. --resume goes on with it.")
    return chat_id.lower()


def _label(saved: Saved) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(saved.changed_at))
    return f"{when}  {saved.id[:8]}  {ellipsized(saved.title(), 80)}"
