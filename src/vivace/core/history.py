"""A conversation's history, and the repair that makes it valid to send."""

from collections.abc import Iterable

from msgspec.structs import replace

from vivace.core.messages import (
    Addendum,
    AssistantMessage,
    Message,
    Seen,
    SentMessage,
    ToolMessage,
    UserMessage,
    paragraphs,
)
from vivace.core.spans import Span, merged

INTERRUPTED = "This call was interrupted. It may or may not have taken effect."
RECEIVED = "Received."  # the result of a held call
# A placeholder for a missing assistant message, since some providers reject an empty one.
BRIDGE = AssistantMessage("Noted.")


class History:
    """The messages so far, and which files they show."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.seen: dict[str, Seen] = {}
        self.reset(messages)

    def reset(self, messages: Iterable[Message]) -> None:
        self.messages, self.seen = [], {}
        for message in messages:
            self.append(message)

    def append(self, message: Message) -> None:
        self.messages.append(message)
        if isinstance(message, AssistantMessage):
            return
        for seen in message.seen:
            if not self.has_whole(seen.path, seen.digest):
                spans = merged([*self.spans_of(seen.path, seen.digest), *seen.spans])
                self.seen[seen.path] = seen if seen.is_whole else replace(seen, spans=tuple(spans))

    def spans_of(self, path: str, digest: str) -> tuple[Span, ...]:
        """The lines of this version of a file that were shown, if it was not shown whole."""
        seen = self.seen.get(path)
        return seen.spans if seen and seen.digest == digest else ()

    def has_whole(self, path: str, digest: str) -> bool:
        return self.seen.get(path) == Seen(path, digest, is_whole=True)


def repaired(messages: Iterable[Message], *, must_alternate: bool) -> list[SentMessage]:
    """Adds a result for each unanswered call, and an assistant message between user messages.

    It never looks ahead, so the repair of a longer history starts with the repair of a shorter one.
    That is also why two user messages are separated and not merged: the first has already been
    sent.
    """
    out: list[SentMessage] = []
    open_calls: list[str] = []
    held_calls: list[str] = []
    needs_bridge = (UserMessage, ToolMessage) if must_alternate else (UserMessage,)

    def close_calls() -> None:
        out.extend(ToolMessage(call_id, INTERRUPTED, is_error=True) for call_id in open_calls)
        out.extend(ToolMessage(call_id, RECEIVED) for call_id in held_calls)
        open_calls.clear()
        held_calls.clear()

    for message in messages:
        match message:
            case ToolMessage() if message.call_id in open_calls:
                open_calls.remove(message.call_id)
                out.append(message)
            case Addendum() if out and isinstance(last := out[-1], ToolMessage):
                out[-1] = replace(last, content=paragraphs(last.content, message.text))
            case AssistantMessage():
                close_calls()
                open_calls.extend(call.id for call in message.calls)
                held_calls.extend(call.id for call in message.held_calls)
                calls = message.calls + message.held_calls
                out.append(replace(message, calls=calls, held_calls=()))
            case UserMessage():
                close_calls()
                if out and isinstance(out[-1], needs_bridge):
                    out.append(BRIDGE)
                out.append(message)
    close_calls()
    return out
