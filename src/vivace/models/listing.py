"""Asks a server which models it has."""

import logging
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.core.errors import ModelError
from vivace.models.endpoint import Endpoint
from vivace.models.quirks_table import quirks_of
from vivace.models.transport import Transport, UnreachableError
from vivace.models.wire import wire_of

T = TypeVar("T")
MAX_PAGES = 100  # in case a server's list never ends

log = logging.getLogger(__name__)


class ServedModel(Struct, frozen=True):
    """An entry of a server's list. Each server has its own name for the context window."""

    id: str
    owned_by: str | None = None
    max_input_tokens: int | None = None  # Anthropic
    max_tokens: int | None = None  # Anthropic's limit on output
    max_model_len: int | None = None  # vLLM, SGLang
    max_context_length: int | None = None  # Mistral
    context_length: int | None = None  # OpenRouter, Moonshot
    context_window: int | None = None  # Groq

    @property
    def window(self) -> int | None:
        sizes = [self.max_input_tokens, self.max_model_len, self.max_context_length]
        sizes += [self.context_length, self.context_window]
        return next((size for size in sizes if size and size > 0), None)


class _GeminiModel(Struct, rename="camel"):
    name: str
    input_token_limit: int | None = None


class _Page(Struct):
    data: list[ServedModel] | None = None
    has_more: bool | None = None
    models: list[_GeminiModel] | None = None
    next_page_token: str | None = msgspec.field(default=None, name="nextPageToken")

    def entries(self) -> list[ServedModel]:
        found = self.data or [
            ServedModel(one.name, max_input_tokens=one.input_token_limit)
            for one in self.models or ()
        ]
        return [replace(one, id=one.id.removeprefix("models/")) for one in found]

    def next_query(self) -> str:
        if self.has_more and self.data:
            return urlencode({"after_id": self.data[-1].id})
        return urlencode({"pageToken": self.next_page_token}) if self.next_page_token else ""


async def served_models(endpoint: Endpoint) -> dict[str, ServedModel]:
    """Returns the server's models by id. Many working servers list none, so that is no error."""
    if endpoint.cloud:  # its list needs another API, and says little of what an account may use
        return {}
    models, url = dict[str, ServedModel](), endpoint.base_url
    for _ in range(MAX_PAGES):
        page = await fetch(replace(endpoint, base_url=url), "/models", _Page) or _Page()
        new = {one.id: one for one in page.entries() if one.id not in models}
        models |= new
        if not (new and (query := page.next_query())):
            break
        url = endpoint.base_url + ("&" if "?" in endpoint.base_url else "?") + query
    return models


async def fetch(endpoint: Endpoint, path: str, shape: type[T]) -> T | None:
    """Gets a JSON document. Returns None if the server has none of this shape at the path."""
    transport = Transport(endpoint)
    headers = wire_of(endpoint.api).headers(endpoint, quirks_of(endpoint))
    headers |= {name.lower(): value for name, value in endpoint.headers.items()}
    try:
        return msgspec.json.decode(await transport.get(path, headers), type=shape, strict=False)
    except UnreachableError:
        raise
    except (ModelError, ValueError, RecursionError, msgspec.DecodeError):
        log.debug("The server has no usable %s", path, exc_info=True)
        return None
    finally:
        await transport.close()
