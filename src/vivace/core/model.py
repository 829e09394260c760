"""The interface through which the loop calls a model."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from vivace.core.events import Emit
from vivace.core.messages import AssistantMessage, Message
from vivace.core.tool import Tool


class Request(Struct, frozen=True):
    """Everything that is sent to a model for one round."""

    system: str
    tools: Sequence[Tool]
    messages: Sequence[Message]
    # Hints. A model follows them only if that does not invalidate its prompt cache.
    may_think: bool = True
    may_call: bool = True
    is_side: bool = False  # no later request builds on this one, so the hints always apply


class Model(Protocol):
    @property
    def name(self) -> str: ...

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        """Streams one round, and raises ModelError if it cannot.

        It emits the deltas, CallArrived for each call of the reply in order, Retrying before each
        new attempt, and RoundEnded. The reply has text or calls.
        """
