"""How a wire format's request reaches its server: the path, the credentials and the framing.

Most servers take a request as the wire format wrote it. `clouds/` has the routes of those that
do not.
"""

from collections.abc import Callable, Iterable
from typing import Protocol
from urllib.parse import quote

from msgspec import Struct

from vivace.core.errors import ModelError
from vivace.core.messages import Json, encode_json
from vivace.models.endpoint import Endpoint
from vivace.models.failures import HINTS
from vivace.models.sse import EventParser


class Parser(Protocol):
    def feed(self, chunk: bytes) -> Iterable[bytes]:
        """Returns the data of each event that this piece of a stream completes."""


class Post(Struct, frozen=True):
    """A request that is ready to send, and the parser for its reply."""

    path: str
    headers: dict[str, str]
    body: bytes
    parser: Callable[[], Parser] = EventParser
    base_url: str = ""  # in place of the endpoint's, on the same host

    def __repr__(self) -> str:
        """Omits the credentials."""
        return f"Post({self.path!r})"


class Route:
    """The route to a server that needs only a key."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.hints = HINTS  # what to do about each status

    async def prepare(self) -> None:
        """Gets credentials before they are needed. It never fails."""

    def on_error(self, error: ModelError) -> None:
        """Hears of a request that failed."""

    async def post(self, path: str, headers: dict[str, str], body: Json) -> Post:
        is_gemini = path.startswith(":")  # a method, which follows the model's path
        if is_gemini:
            model = self.endpoint.model
            is_whole = model.startswith(("models/", "tunedModels/"))
            path = ("/" if is_whole else "/models/") + quote(model) + path
        if self.endpoint.other_api and is_gemini != (self.endpoint.api == "gemini"):
            path = self.endpoint.other_api[1] + path
        return Post(path, headers, encode_json(body))
