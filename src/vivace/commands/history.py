"""Commands that begin, resume, shorten, rewind and export a conversation."""

from collections.abc import Iterator

from vivace.commands.export import FORMATS, export
from vivace.commands.rewind import rewind, still_idle
from vivace.core.errors import InputError
from vivace.core.text import new_id
from vivace.runtime.command import Command, Host
from vivace.session import resume as resuming
from vivace.session.runner import Runner


def commands(_: Runner) -> Iterator[Command]:
    for name, about, run, aliases, hint in (
        ("clear", "Begin a new conversation", _clear, ("reset", "new"), ""),
        ("compress", "Summarize to make room", _compress, ("summarize",), "[instructions]"),
        ("resume", "Go on with a saved conversation", _resume, ("continue",), "[id]"),
        ("rewind", "Take the conversation or the files back", rewind, ("rollback",), ""),
    ):
        yield Command(name, about, run, aliases, hint, needs_idle=True)
    yield Command(
        "export",
        "Write the conversation to a file",
        export,
        hint=f"[{'|'.join(FORMATS)}]",
        choices=lambda _: FORMATS,
    )


async def _clear(runner: Runner, host: Host, _: str) -> None:
    parts = runner.parts
    parts.tasks.require_none()
    is_saved = parts.recording.is_on and parts.recording.chat.said
    way_back = f" /resume {parts.id[:8]} brings the last one back." if is_saved else ""
    resuming.begin(parts, new_id())
    host.say(f"New conversation.{way_back}")


async def _compress(runner: Runner, _: Host, instructions: str) -> None:
    if len(runner.parts.conversation.history.messages) < 2:
        raise InputError("There is nothing to summarize yet.")
    await runner.parts.compaction.compress(instructions)


async def _resume(runner: Runner, host: Host, wanted: str) -> None:
    parts, folder = runner.parts, runner.parts.options.folder
    parts.tasks.require_none()
    saved = resuming.find(folder, wanted) if wanted else await resuming.pick(folder, host, parts.id)
    if saved is None:
        return
    if saved.id == parts.id:
        raise InputError("That is this conversation.")
    still_idle(runner)
    warnings = resuming.resume(parts, saved)
    host.replay(parts.recording.chat.said)
    for warning in warnings:
        host.warn(warning)
