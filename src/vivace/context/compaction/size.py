"""How many tokens the next request will have, and how many it may have."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from vivace.core import events
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.core.text import estimate_tokens
from vivace.core.turn import Conversation

MESSAGE_TOKENS = 5  # the role, and the marks around a message or a call
IMAGE_TOKENS = 1_000


class Goal(Struct, frozen=True):
    window: int  # the model's context window, in tokens
    limit: float  # the size above which the history is compacted
    instructions: str | None = None  # set, if only to "", when the user asks for a summary
    advice: str = ""  # further instructions, which are not the user's


def tokens_of(messages: Iterable[Message]) -> int:
    return sum(map(_tokens, messages))


def _tokens(message: Message) -> int:
    texts, images = [], 0
    match message:
        case UserMessage():
            texts, images = [message.notes, message.text, message.attachments], len(message.images)
        case AssistantMessage(calls=calls) if calls:
            calls += message.held_calls
            texts = [message.text, message.reasoning, *(c.name + c.arguments for c in calls)]
        case ToolMessage():
            texts, images = [message.content], len(message.images)
        case _:
            texts = [message.text]
    return MESSAGE_TOKENS + images * IMAGE_TOKENS + sum(map(estimate_tokens, texts))


class TokenCounter:
    """Estimates the next request's tokens, corrected upwards by the server's last count."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._history = tokens_of(conversation.history.messages)
        self._shortfall = 0

    @property
    def fixed(self) -> int:
        """The tokens of the system text and the tool declarations."""
        request = self.conversation.request()
        tools = [(t.name, t.description, t.parameters) for t in request.tools]
        encoded = msgspec.json.encode(tools).decode()
        return estimate_tokens(request.system) + estimate_tokens(encoded)

    @property
    def tokens(self) -> int:
        return self.fixed + self._history + self._shortfall

    @property
    def scale(self) -> float:
        """The server's tokens for each estimated one."""
        return 1 + self._shortfall / (self.fixed + self._history)

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.MessageAdded():
                self._history += _tokens(event.message)
            case events.HistoryReplaced():
                scale, self._history = self.scale, tokens_of(event.messages)
                is_same_text = event.cause in ("compaction", "rewind")
                self._shortfall = int((scale - 1) * (self.fixed + self._history) * is_same_text)
            case events.RoundEnded(usage=usage) if usage:
                self._shortfall = max(usage.input_tokens - self.fixed - self._history, 0)
