"""`/export`: writes the whole conversation, as it was before any compaction, to a new file."""

import html
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import msgspec

from vivace.core.errors import InputError, VivaceError
from vivace.core.events import CallEnded, Event, MessageAdded, SubagentEvent
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.core.text import printable
from vivace.core.tool import ToolResult
from vivace.runtime.command import Host
from vivace.session.folder_check import check_folder
from vivace.session.replay import stored_turns
from vivace.session.session import Session
from vivace.store.files import replace_file
from vivace.store.transcript import encode
from vivace.store.transcript_records import VERSION

PAGE = """\
<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Vivace conversation</title>
<style>
:root { color-scheme: light dark; font-family: sans-serif; max-width: 50rem; margin: auto }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
</style>
"""

Block = tuple[str, str, bool]  # a heading, a text, and whether that is a call or its output


class _Document(msgspec.Struct):
    version: int
    messages: Sequence[Message]


async def export(session: Session, host: Host, argument: str) -> None:
    kind = argument.lower().removeprefix(".") or "md"
    if kind not in FORMATS:
        raise InputError(f"/export takes one of {', '.join(FORMATS)}, not {argument}.")
    if not session.transcript.chat.said:
        raise InputError("There is nothing to export yet.")
    check_folder(session.options.folder)
    data = FORMATS[kind](session)
    names = (f"vivace-{session.id[:8]}{f'-{n}' if n > 1 else ''}.{kind}" for n in count(1))
    name = next(name for name in names if not os.path.lexists(session.options.folder / name))
    try:
        replace_file(session.options.folder / name, data)
    except OSError as error:
        raise VivaceError(f"Cannot write {name}: {error.strerror}.") from None
    host.say(f"Wrote {name}.")


def _blocks(session: Session) -> Iterator[Block]:
    for turn in stored_turns(session, session.transcript.chat.log):
        for event in turn.replay():
            yield from _blocks_of(event)


def _blocks_of(event: Event) -> Iterator[Block]:
    match event:
        case MessageAdded(UserMessage(text="", attachments=notification)) if notification:
            yield "Background", notification, True
        case MessageAdded(UserMessage(text)):
            yield "User", text, False
        case MessageAdded(AssistantMessage(text, calls=calls)):
            yield from [("Vivace", text, False)] if text else ()
            yield from (("Call", f"{call.name} {call.arguments}", True) for call in calls)
        case MessageAdded(ToolMessage() as result):
            yield "Error" if result.is_error else "Result", result.content, True
        case CallEnded(result=ToolResult(display=str(diff), syntax="diff", error=None)) if diff:
            yield "Diff", diff, True
        case CallEnded(result=ToolResult(display=str(output), content=content)) if (
            output == content
        ):
            yield "Output", output, True  # of a call that is in no message, such as a `!` line
        case SubagentEvent():
            for heading, text, _ in _blocks_of(event.event):
                yield f"Subagent: {heading.replace('User', 'Prompt')}", text, True


def _markdown(session: Session) -> bytes:
    blocks = (
        f"### {heading}\n\n{fenced(text)}\n" if is_tool else f"## {heading}\n\n{text}\n"
        for heading, text, is_tool in _blocks(session)
    )
    return _as_text("\n".join(blocks))


def fenced(text: str, language: str = "") -> str:
    """Wraps text in a Markdown code block that no backticks inside it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _html(session: Session) -> bytes:
    out = [PAGE]
    for heading, text, is_tool in _blocks(session):
        body = f"<pre>\n{html.escape(text)}</pre>"
        folded = f"<details><summary>{heading}</summary>{body}</details>\n"
        out.append(folded if is_tool else f"<h2>{heading}</h2>{body}\n")
    return _as_text("".join(out))


def _json(session: Session) -> bytes:
    return msgspec.json.format(encode(_Document(VERSION, session.transcript.chat.said))) + b"\n"


def _as_text(text: str) -> bytes:
    return printable(text.replace("\r\n", "\n")).encode()


FORMATS: dict[str, Callable[[Session], bytes]] = {
    "md": _markdown,
    "json": _json,
    "jsonl": lambda session: b"".join(map(encode, session.transcript.chat.said)),
    "html": _html,
}
