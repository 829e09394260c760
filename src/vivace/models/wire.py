"""The interface of a wire format. Each format is a module that does no I/O."""

from collections.abc import Callable
from typing import Protocol

from vivace.core.messages import Json
from vivace.models.assembly import Assembly
from vivace.models.endpoint import Api, Endpoint
from vivace.models.outgoing import Outgoing
from vivace.models.quirks import Quirks


class Reader(Protocol):
    """Parses a reply's events into an Assembly."""

    def feed(self, data: bytes) -> None:
        """Parses one event, or a whole reply. Raises ValueError if it cannot be decoded."""


class Wire(Protocol):
    PATH: str

    @property
    def Reader(self) -> Callable[[Assembly], Reader]: ...

    def headers(self, endpoint: Endpoint, quirks: Quirks) -> dict[str, str]: ...

    def body(self, outgoing: Outgoing) -> Json: ...


def wire_of(api: Api) -> Wire:
    if api == "anthropic":
        from vivace.models import anthropic

        return anthropic
    if api == "openai-responses":
        from vivace.models import responses

        return responses
    if api == "gemini":
        from vivace.models import gemini

        return gemini
    from vivace.models import chat

    return chat
