"""The transport for a server at a URL: streamable HTTP, or the older SSE."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import msgspec
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from vivace.config.load import Config
from vivace.config.schema import McpServer
from vivace.features.mcp.authorization import BrowserSignIn, auth_for, sign_in_advice
from vivace.features.mcp.loose import response_in
from vivace.features.mcp.routes import Routes
from vivace.features.mcp.settings import transport_of
from vivace.features.mcp.stdio import MAX_MESSAGE_BYTES, TOO_LARGE, as_text

CONNECT_SECONDS = 30


class HttpTransport:
    """Carries messages to and from a URL. It calls `end` with a reason if it cannot go on."""

    stderr_tail = ""

    def __init__(
        self,
        name: str,
        url: str,
        declared: McpServer,
        config: Config,
        sign_in: BrowserSignIn | None,
        end: Callable[[str], None],
    ) -> None:
        self._name, self._url, self._declared = name, url, declared
        self._config, self._sign_in, self._end = config, sign_in, end
        self.refusal = ""  # what its last answer means, if that was an HTTP error

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        url, most = self._url, MAX_MESSAGE_BYTES
        if transport_of(self._declared) == "sse":
            async with sse_client(
                url, httpx_client_factory=self._client, max_sse_event_size=most
            ) as streams:
                yield streams
        else:
            async with (
                self._client() as client,
                streamable_http_client(url, http_client=client, max_sse_event_size=most) as streams,
            ):
                yield streams

    def _client(self, *_: object, **__: object) -> httpx2.AsyncClient:
        headers = httpx2.Headers({"accept-encoding": "identity"})  # so that bodies can be repaired
        headers.update({name: as_text(value) for name, value in self._declared.headers.items()})
        return httpx2.AsyncClient(
            headers=headers,
            transport=Routes(self._config),
            auth=auth_for(self._name, self._url, self._declared.oauth, self._sign_in),
            timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),
            event_hooks={"response": [self._watch]},
        )

    async def _watch(self, response: httpx2.Response) -> None:
        code, sent = response.status_code, response.request.headers.get("content-type", "")
        is_stream = "text/event-stream" in response.request.headers.get("accept", "")
        # Not the requests for tokens, nor streamable HTTP's GET, which a server is free to refuse.
        if "json" in sent or (is_stream and transport_of(self._declared) == "sse"):
            self.refusal = f"answered HTTP {code}" if code >= 400 else ""
        if code == 401:
            self.refusal = sign_in_advice(self._name)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        has_events = "text/event-stream" in response.headers.get("content-type", "").lower()
        if not has_events:
            response.stream = _RepairedBody(response.stream, self._end)
        elif "content-encoding" not in response.headers:
            response.stream = _RepairedEvents(response.stream, self._end)


class _RepairedBody(httpx2.AsyncByteStream):
    """A body whose response is repaired. It ends the connection if it passes the size limit."""

    def __init__(self, stream: httpx2.AsyncByteStream, end: Callable[[str], None]) -> None:
        self._stream, self._end = stream, end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            held += chunk
            if len(held) > MAX_MESSAGE_BYTES:
                self._end(TOO_LARGE)
                return
            if size := self._complete_size(held, chunk):
                yield self._repaired(bytes(held[:size]))
                del held[:size]
        yield self._repaired(bytes(held))

    async def aclose(self) -> None:
        await self._stream.aclose()

    def _complete_size(self, held: bytearray, last_chunk: bytes) -> int:
        """How many of the held bytes can be passed on before the end."""
        return 0

    def _repaired(self, data: bytes) -> bytes:
        response = response_in(data)
        return msgspec.json.encode(response) if response else data


class _RepairedEvents(_RepairedBody):
    """A stream of events, repaired line by line."""

    def _complete_size(self, held: bytearray, last_chunk: bytes) -> int:
        has_line_end = b"\n" in last_chunk or b"\r" in last_chunk
        return max(held.rfind(b"\n"), held.rfind(b"\r")) + 1 if has_line_end else 0

    def _repaired(self, data: bytes) -> bytes:
        repaired = super()._repaired
        return re.sub(rb"(?m)(?<=^data:)[^\r\n]+", lambda found: repaired(found[0]), data)
