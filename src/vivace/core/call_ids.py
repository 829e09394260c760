"""Keeps call ids unique in a conversation, since some models count from 0 in every reply."""

from collections.abc import Iterable
from itertools import count
from string import digits

from msgspec.structs import replace

from vivace.core.messages import AssistantMessage, Message, ToolCall


class CallIds:
    """The ids that a conversation and its subagents have used."""

    def __init__(self) -> None:
        self._used: set[str] = set()

    def reserve(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if isinstance(message, AssistantMessage):
                self._used.update(call.id for call in message.calls + message.held_calls)

    def claim(self, call: ToolCall) -> ToolCall:
        """Returns the call, with another id if its own is taken.

        Only the number at the end changes, as Kimi needs the form `functions.name:0` back.
        """
        if call.id in self._used:
            ids = (f"{call.id.rstrip(digits)}{number}" for number in count(len(self._used)))
            call = replace(call, id=next(one for one in ids if one not in self._used))
        self._used.add(call.id)
        return call
