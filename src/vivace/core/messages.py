"""The messages of a conversation, in no provider's format."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from vivace.core.spans import Span
from vivace.core.text import well_formed

Json = dict[str, Any]
Cut = Literal["", "limit", "filter"]  # what stopped a reply before its end, if anything


class Record(Struct, frozen=True, omit_defaults=True):
    """An immutable value that can be stored as JSON."""


class Seen(Record, frozen=True):
    """A file whose text a message shows to the model, and the digest of its bytes then."""

    path: str
    digest: str
    is_whole: bool
    spans: tuple[Span, ...] = ()  # the lines that are shown, if it is not whole


class Image(Record, frozen=True):
    media_type: str
    base64: str
    scaled_from: str = ""  # the original size, such as "4000x3000", if it was made smaller


class ToolCall(Record, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, so that they go back byte for byte


class UserMessage(Record, frozen=True, tag="user"):
    """What the user typed, between Vivace's notes and its attachments."""

    text: str
    notes: str = ""
    attachments: str = ""
    images: tuple[Image, ...] = ()
    seen: tuple[Seen, ...] = ()
    digests: dict[str, str] = {}  # of the preamble's sections that the notes hold, by key
    summary: str = ""  # after a compaction, the part of the notes that summarizes what was dropped

    @property
    def content(self) -> str:
        return paragraphs(self.notes, self.text, self.attachments)


class AssistantMessage(Record, frozen=True, tag="assistant"):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    model: str = ""
    replay: Json = {}  # signatures and the like, which only the model that made them accepts
    held_calls: tuple[ToolCall, ...] = ()  # not run and not shown, but sent back after `calls`
    cut: Cut = ""


class ToolMessage(Record, frozen=True, tag="tool"):
    call_id: str
    content: str
    is_error: bool = False
    seen: tuple[Seen, ...] = ()
    images: tuple[Image, ...] = ()
    refusals: tuple[str, ...] = ()  # what the user said in declining this call, or a subagent's


class Addendum(Record, frozen=True, tag="addendum"):
    """Text that follows a batch. It is sent as the end of the batch's last result."""

    text: str
    seen: tuple[Seen, ...] = ()
    digests: dict[str, str] = {}  # as in UserMessage


SentMessage = UserMessage | AssistantMessage | ToolMessage
Message = SentMessage | Addendum


def notes_in(messages: Iterable[Message]) -> str:
    """All the notes that Vivace has added to these messages, as one text."""
    notes = []
    for message in messages:
        if isinstance(message, UserMessage):
            notes.append(message.notes)
        elif isinstance(message, Addendum) and not message.seen:
            notes.append(message.text)
    return paragraphs(*notes)


def prompts_in(messages: Iterable[Message]) -> list[str]:
    """All that the user says in these messages."""
    said = []
    for message in messages:
        if isinstance(message, UserMessage) and message.text:
            said.append(message.text)
        elif isinstance(message, ToolMessage):
            said += message.refusals
    return said


def encode_json(value: object) -> bytes:
    """Encodes a value that may name a file whose name is not UTF-8."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        import json

        return well_formed(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)).encode()


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
