"""Takes the conversation, or the files that it edited, back to before a prompt."""

from pathlib import Path

from msgspec import Struct

from vivace.core.errors import VivaceError
from vivace.core.messages import prompts_in
from vivace.session.session import Session
from vivace.store.snapshots import digest_of
from vivace.store.transcript_records import Editing, Note, Prompt, Rewound
from vivace.workspace.folders import real


class Undo(Struct):
    path: Path
    wanted: str | None  # the digest to go back to; None deletes the file
    now: str | None  # the digest that it has
    has_other_change: bool = False  # made by the user, or by a command


def undos_for(session: Session, prompt: Prompt) -> list[Undo]:
    undos: dict[str, Undo] = {}
    for edit in session.transcript.chat.edits[prompt.edit_count :]:
        undo = undos.setdefault(edit.path, Undo(Path(edit.path), edit.digest, edit.digest))
        undo.has_other_change |= isinstance(edit, Editing) and edit.digest != undo.now
        undo.now = edit.digest
    for undo in undos.values():
        left, undo.now = undo.now, _digest(session, undo.path)
        undo.has_other_change |= undo.now != left
    return [undo for undo in undos.values() if undo.now != undo.wanted]


def restore(session: Session, undo: Undo) -> None:
    transcript, path = session.transcript, undo.path
    problem = f"{session.tool_context.workspace.label(path)} is not restored"
    if real(path) != path:
        raise VivaceError(f"{problem}: a link has taken its place.")
    if _digest(session, path) != undo.now:
        raise VivaceError(f"{problem}: it changed in the meantime.")
    try:
        data = transcript.snapshots.get(undo.wanted) if undo.wanted else None
        if undo.wanted and data is None:
            raise VivaceError(f"{problem}: its saved copy is gone.")
        transcript.before_write(path)
        if data is None:
            session.tool_context.files.delete(path)
        else:
            session.tool_context.files.write(path, data)
    except OSError as error:
        raise VivaceError(f"{problem}: {error.strerror}.") from None
    finally:
        transcript.after_writes()


def tell_of_restored(session: Session, labels: list[str]) -> None:
    note = f"The user undid your recent edits to: {', '.join(labels)}. Read before editing again."
    session.transcript.record(Note(note))
    session.conversation.notes.append(note)


def rewind_conversation(session: Session, prompt: Prompt) -> None:
    conversation, transcript = session.conversation, session.transcript
    transcript.record(Rewound(prompt.number))
    conversation.prompts = prompts_in(transcript.chat.said)
    conversation.replace_history(transcript.chat.history, "rewind")
    session.context.preamble.send_changes(transcript.chat.history)


def _digest(session: Session, path: Path) -> str | None:
    try:
        return digest_of(session.tool_context.files.contents(path))
    except OSError:
        return "unreadable"
