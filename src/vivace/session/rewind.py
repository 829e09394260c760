"""Takes the conversation, or the files that it edited, back to before a prompt."""

from pathlib import Path

from msgspec import Struct

from vivace.context.updates import news
from vivace.core.errors import VivaceError
from vivace.session.session import Parts
from vivace.store.snapshots import digest_of
from vivace.store.transcript_records import Editing, Note, Prompt, Rewound
from vivace.workspace.folders import real


class Undo(Struct):
    path: Path
    wanted: str | None  # the digest to go back to; None deletes the file
    now: str | None  # the digest that it has
    has_other_change: bool = False  # made by the user, or by a command


def undos_for(parts: Parts, prompt: Prompt) -> list[Undo]:
    undos: dict[str, Undo] = {}
    for edit in parts.recording.chat.edits[prompt.edit_count :]:
        undo = undos.setdefault(edit.path, Undo(Path(edit.path), edit.digest, edit.digest))
        undo.has_other_change |= isinstance(edit, Editing) and edit.digest != undo.now
        undo.now = edit.digest
    for undo in undos.values():
        left, undo.now = undo.now, _digest(parts, undo.path)
        undo.has_other_change |= undo.now != left
    return [undo for undo in undos.values() if undo.now != undo.wanted]


def restore(parts: Parts, undo: Undo) -> None:
    recording, path = parts.recording, undo.path
    problem = f"{parts.workspace.label(path)} is not restored"
    if real(path) != path:
        raise VivaceError(f"{problem}: a link has taken its place.")
    if _digest(parts, path) != undo.now:
        raise VivaceError(f"{problem}: it changed in the meantime.")
    try:
        data = recording.snapshots.get(undo.wanted) if undo.wanted else None
        if undo.wanted and data is None:
            raise VivaceError(f"{problem}: its saved copy is gone.")
        recording.before_write(path)
        if data is None:
            parts.tool_context.files.delete(path)
        else:
            parts.tool_context.files.write(path, data)
    except OSError as error:
        raise VivaceError(f"{problem}: {error.strerror}.") from None
    finally:
        recording.after_writes()


def tell_of_restored(parts: Parts, labels: list[str]) -> None:
    note = f"The user undid your recent edits to: {', '.join(labels)}. Read before editing again."
    parts.recording.record(Note(note))
    parts.conversation.notes.append(note)


def rewind_conversation(parts: Parts, prompt: Prompt) -> None:
    conversation, recording = parts.conversation, parts.recording
    recording.record(Rewound(prompt.number))
    conversation.replace_history(recording.chat.history, "rewind")
    waiting = conversation.notes if recording.chat.history else ()
    conversation.notes += news(parts.preamble(), recording.chat.history, waiting)


def _digest(parts: Parts, path: Path) -> str | None:
    try:
        return digest_of(parts.tool_context.files.contents(path))
    except OSError:
        return "unreadable"
