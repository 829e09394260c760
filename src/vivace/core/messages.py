"""The messages of a conversation, in no provider's format."""

from typing import Any

from msgspec import Struct

Json = dict[str, Any]


class Record(Struct, frozen=True, omit_defaults=True):
    """An immutable value that can be stored as JSON."""


class Seen(Record, frozen=True):
    """A file whose text a message shows to the model, and the digest of its bytes then."""

    path: str
    digest: str
    is_whole: bool


class Image(Record, frozen=True):
    media_type: str
    base64: str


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

    @property
    def content(self) -> str:
        return paragraphs(self.notes, self.text, self.attachments)


class AssistantMessage(Record, frozen=True, tag="assistant"):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    model: str = ""
    replay: Json = {}  # signatures and the like, which only the model that made them accepts


class ToolMessage(Record, frozen=True, tag="tool"):
    call_id: str
    content: str
    is_error: bool = False
    seen: tuple[Seen, ...] = ()
    images: tuple[Image, ...] = ()


class Addendum(Record, frozen=True, tag="addendum"):
    """Text that follows a batch. It is sent as the end of the batch's last result."""

    text: str
    seen: tuple[Seen, ...] = ()


SentMessage = UserMessage | AssistantMessage | ToolMessage
Message = SentMessage | Addendum


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
