"""Commands that begin, resume, shorten, rewind and export a conversation."""

import asyncio
from collections.abc import Iterator
from functools import partial

from vivace.commands.export import FORMATS, export
from vivace.commands.rewind import require_idle, rewind
from vivace.core.errors import InputError
from vivace.core.text import new_id, well_formed
from vivace.runtime.command import Command, Host
from vivace.session import resume
from vivace.session.replay import show_conversation
from vivace.session.session import Session

MAX_NAME_CHARS = 200


def commands(session: Session) -> Iterator[Command]:
    for name, about, run, aliases, hint in (
        ("clear", "Begin a new conversation", _clear, ("reset", "new"), ""),
        ("compress", "Summarize to make room", _compress, ("summarize",), "[instructions]"),
        ("resume", "Go on with a saved conversation", _resume, ("continue",), "[NAME]"),
        ("rewind", "Take the conversation or the files back", rewind, ("rollback",), ""),
    ):
        yield Command(name, about, partial(run, session), aliases, hint, needs_idle=True)
    yield Command("rename", "Name this conversation", partial(_rename, session), ("tag",), "NAME")
    yield Command(
        "export",
        "Write the conversation to a file",
        partial(export, session),
        hint=f"[{'|'.join(FORMATS)}]",
        choices=lambda: FORMATS,
    )


async def _clear(session: Session, host: Host, _: str) -> None:
    session.tool_context.tasks.require_none()
    is_saved = session.transcript.is_on and session.transcript.chat.said
    way_back = f" /resume {session.id[:8]} brings the last one back." if is_saved else ""
    session.begin(new_id())
    host.say(f"New conversation.{way_back}")


async def _compress(session: Session, _: Host, instructions: str) -> None:
    if len(session.conversation.history.messages) < 2:
        raise InputError("There is nothing to summarize yet.")
    await session.context.compaction.compress(instructions)


async def _rename(session: Session, host: Host, typed: str) -> None:
    transcript = session.transcript
    if not (name := _unquoted(" ".join(well_formed(typed).split()))):
        now = f"is named {transcript.chat.name}" if transcript.chat.name else "has no name"
        host.say(f"This conversation {now}. To name it, write /rename NAME.")
        return
    if len(name) > MAX_NAME_CHARS:
        host.fill_input(f"/rename {typed}")
        raise InputError(f"A name can have up to {MAX_NAME_CHARS} characters.")
    namesakes = await asyncio.to_thread(resume.named, session.options.folder, name)
    transcript.rename(name)
    host.say(f"This conversation is now named {name}.")
    if not transcript.is_on:
        host.warn("Recording is off, so the name is not saved.")
    elif any(saved.id != session.id for saved in namesakes):
        host.warn("Another one has that name too, so --resume will ask for an id.")


def _unquoted(name: str) -> str:
    is_quoted = name[:1] in ("'", '"') and name.count(name[0]) == 2 and name[-1] == name[0]
    return name[1:-1].strip() if is_quoted else name


async def _resume(session: Session, host: Host, wanted: str) -> None:
    folder = session.options.folder
    session.tool_context.tasks.require_none()
    saved = (
        resume.find(folder, _unquoted(wanted))
        if wanted
        else await resume.pick(folder, host, session.id)
    )
    if saved is None:
        return
    if saved.id == session.id:
        raise InputError("That is this conversation.")
    require_idle(session.runner)
    warnings = session.resume(saved)
    show_conversation(session, host)
    for warning in warnings:
        host.warn(warning)
