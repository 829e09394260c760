"""Reads Qwen Code's saved conversations as Vivace's records. It never writes them."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from vivace.core.messages import Message, ToolMessage, UserMessage
from vivace.store.files import qwen_runtime, tail_lines
from vivace.store.qwen_messages import Content, Converter
from vivace.store.transcript import UNREADABLE
from vivace.store.transcript_records import VERSION, Added, Line, Outline, Replaced, Start
from vivace.store.transcript_shown import Called

END_BYTES = 64_000  # how much of each end of a file a listing reads


class _Payload(Struct, rename="camel"):
    compressed_history: list[Content] | None = None
    custom_title: str = ""


class _Outcome(Struct, rename="camel"):
    call_id: object = None
    result_display: object = None


class _Record(Struct, rename="camel"):
    uuid: str
    type: str
    parent_uuid: str | None = None
    model: str | None = None
    git_branch: str | None = None
    message: Content | None = None
    payload: _Payload | None = field(default=None, name="systemPayload")
    tool_call_result: _Outcome | None = None


def chats_folder(folder: Path) -> Path:
    """Returns where Qwen Code keeps the conversations of this project folder."""
    name = os.path.realpath(folder)
    flat = re.sub("[^A-Za-z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), name)
    return qwen_runtime() / "projects" / flat / "chats"


def belongs_to(path: Path, folder: Path) -> bool:
    """Whether the file records this project folder. Projects a-b and a/b share a chats folder."""
    with suppress(OSError, *UNREADABLE):
        if cwd := re.search(rb'"cwd": ?("(?:[^"\\]|\\.)*")', _head(path)):
            recorded: str = msgspec.json.decode(cwd[1])
            return os.path.realpath(recorded) == os.path.realpath(folder)
    return False


def read_outline(path: Path) -> Outline:
    with suppress(OSError):
        lines = _head(path).splitlines() + tail_lines(path, END_BYTES)
        return _outline(_records([*dict.fromkeys(lines)], []))  # the two ends may overlap
    return Outline()


def read_chat(path: Path) -> tuple[list[Line], str, list[int]]:
    """Returns the conversation as Vivace's records, its title, and the numbers of damaged lines."""
    skipped: list[int] = []
    records = _records(path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), skipped)
    outline = _outline(records)
    named = Start(VERSION, name=outline.name, branch=outline.branch)
    return [*_as_transcript_records(_last_branch(records)), named], outline.title, skipped


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(END_BYTES).removeprefix(codecs.BOM_UTF8)


def _records(lines: list[bytes], skipped: list[int]) -> list[_Record]:
    records, decode = [], msgspec.json.Decoder(_Record).decode
    for number, line in enumerate(lines, 1):
        try:
            records.append(decode(line))
        except UNREADABLE:
            skipped += [number] if line.strip() else []
    return records


def _outline(records: list[_Record]) -> Outline:
    outline = Outline()
    for record in records:
        outline.branch = record.git_branch or outline.branch
        if record.payload and record.payload.custom_title:
            outline.name = " ".join(record.payload.custom_title.split())
        elif record.type == "user" and record.message:
            outline.add_prompt(next(filter(None, (p.text for p in record.message.parts)), ""))
    return outline


def _last_branch(records: list[_Record]) -> list[_Record]:
    """Returns the records that lead to the last one, leaving out what a rewind undid.

    A rewind is a record whose parent is an earlier one.
    """
    places: dict[str, int] = {}
    parents = []
    for at, record in enumerate(records):
        # Pieces of one record share its id. Where a parent is lost, the record before stands in.
        parent = record.uuid if record.uuid in places else record.parent_uuid
        parents.append(-1 if parent is None else places.get(parent, at - 1))
        places[record.uuid] = at
    branch, at = [], len(records) - 1
    while at >= 0:
        branch.append(records[at])
        at = parents[at]
    return branch[::-1]


def _as_transcript_records(branch: list[_Record]) -> Iterator[Added | Replaced]:
    converter, prompts = Converter(), 0
    for record in branch:
        if record.payload and (contents := record.payload.compressed_history) is not None:
            history: list[Message] = [m for each in contents for m in converter.messages(each, "")]
            yield Replaced("compaction", tuple(history))
        elif record.message and record.type != "system":
            for message in converter.messages(record.message, record.model or ""):
                is_prompt = record.type == "user" and isinstance(message, UserMessage)
                prompts += is_prompt
                yield Added(message, _shown(record, message), prompt=prompts if is_prompt else 0)


def _shown(record: _Record, message: Message) -> tuple[Called, ...]:
    """What Qwen Code displayed of a call's result: a diff, or a command's bare output."""
    outcome = record.tool_call_result
    if not (outcome and isinstance(message, ToolMessage)) or outcome.call_id != message.call_id:
        return ()
    match outcome.result_display:
        case {"fileDiff": str(diff), "fileName": str(name)} if "\n@@ " in diff:
            hunks = diff[diff.index("\n@@ ") :]
            return (Called(message.call_id, display=f"--- {name}\n+++ {name}{hunks}"),)
        case str(text) if text and not message.is_error:
            return (Called(message.call_id, display=text),)
    return ()
