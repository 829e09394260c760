"""How a wire format's request reaches its server: the path, the credentials and the framing.

Most servers take a request as the wire format wrote it. `clouds/` has the routes of those that
do not.
"""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from vivace.core.messages import Json, encode_json
from vivace.models.endpoint import Endpoint
from vivace.models.sse import EventParser


class Parser(Protocol):
    def feed(self, chunk: bytes) -> list[bytes]:
        """Returns the data of each event that this piece of a stream completes."""


class Post(Struct, frozen=True):
    """A request that is ready to send, and the parser for its reply."""

    path: str
    headers: dict[str, str]
    body: bytes
    parser: Callable[[], Parser] = EventParser

    def __repr__(self) -> str:
        """Omits the credentials."""
        return f"Post({self.path!r})"


class Route:
    """The plain route, which changes nothing."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    async def prepare(self) -> None:
        """Gets credentials before they are needed. It never fails."""

    async def post(self, path: str, headers: dict[str, str], body: Json) -> Post:
        return Post(path, headers, encode_json(body))


def route_of(endpoint: Endpoint) -> Route:
    return Route(endpoint)
