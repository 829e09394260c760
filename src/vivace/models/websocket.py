"""The Responses API over a WebSocket, where a request sends only the items that are new."""

import json
import logging
import ssl
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.protocol import State

from vivace.core.messages import Json, encode_json
from vivace.models.endpoint import Endpoint
from vivace.models.failures import TransientError, decoding
from vivace.models.responses import ENDINGS, FAILURES, PATH, as_input
from vivace.models.sse import MAX_EVENT_BYTES
from vivace.models.transport import USER_AGENT, log_request

OPEN_TIMEOUT_S = 5
MAX_FAILURES = 2  # in a row; then the conversation stays on HTTP

log = logging.getLogger(__name__)


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Refuses redirects, which could carry the key and the code to another host."""
        return exc


class Socket:
    """One conversation's WebSocket, and what the server already holds for it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection: ClientConnection | None = None
        self._sent_items: list[Json] = []  # the items that the server has under `_previous_id`
        self._previous_id: str | None = None
        self._failures = 0
        self._is_busy = False

    async def events(
        self, headers: Mapping[str, str], body: Json, *, generates: bool
    ) -> AsyncGenerator[bytes]:
        """Sends a request, and yields the reply's events.

        It yields nothing if the caller should use HTTP instead, which also gives clearer errors.
        """
        if self._is_busy or self._failures >= MAX_FAILURES:
            return
        self._is_busy, has_begun = True, False
        try:
            if not (connection := await self._open(headers)):
                return
            async with aclosing(self._exchange(connection, body, generates)) as events:
                async for data, has_failed in events:
                    if has_failed and not has_begun:
                        log.debug("Error response: %s", data.decode(errors="replace"))
                        self._failures += 1
                        return
                    has_begun = True
                    yield data
        except (WebSocketException, OSError):
            log.debug("The WebSocket broke", exc_info=True)
            self._failures += 1
            if has_begun:
                raise TransientError(f"The connection to {self.endpoint.host} was lost.") from None
        finally:
            self._is_busy = False
            if (
                not self._previous_id
            ):  # the rest of an unfinished reply must not reach the next round
                self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.transport.abort()
        self._connection = self._previous_id = None

    async def _exchange(
        self, connection: ClientConnection, body: Json, generates: bool
    ) -> AsyncGenerator[tuple[bytes, bool]]:
        items = list(body["input"])
        message = {"type": "response.create"} | body
        del message["stream"]
        if self._previous_id and items[: len(self._sent_items)] == self._sent_items:
            message |= {
                "input": items[len(self._sent_items) :],
                "previous_response_id": self._previous_id,
            }
        if not generates:
            message["generate"] = False
        self._previous_id = None
        encoded = encode_json(message)
        log_request("WebSocket", self.endpoint.url(PATH), encoded)
        await connection.send(encoded, text=True)
        while True:
            data = await connection.recv(decode=False)
            with decoding():
                event = json.loads(data)
            match event:
                case {"type": "response.output_item.done", "item": dict(item)}:
                    items.append(as_input(item))
                case {"type": kind, "response": {"id": str(response_id)}} if kind in ENDINGS:
                    self._sent_items, self._previous_id, self._failures = items, response_id, 0
                    yield data, False
                    return
                case {"type": kind} if kind in FAILURES:
                    yield data, True
                    return
            yield data, False

    async def _open(self, headers: Mapping[str, str]) -> ClientConnection | None:
        if self._connection and self._connection.state is State.OPEN:
            return self._connection
        self.close()
        url, network = "ws" + self.endpoint.url(PATH)[len("http") :], self.endpoint.network
        is_direct = proxy_bypass_environment(self.endpoint.host, {"no": network.no_proxy or ""})
        try:
            self._connection = await _Connect(
                url,
                additional_headers=headers,
                user_agent_header=None if "user-agent" in headers else USER_AGENT,
                proxy=None if is_direct else network.proxy,
                ssl=self._ssl_context() if url.startswith("wss") else None,
                open_timeout=OPEN_TIMEOUT_S,
                max_size=MAX_EVENT_BYTES,
            )
        except (WebSocketException, OSError, ValueError, ImportError):  # ImportError: SOCKS
            log.debug("The WebSocket did not open", exc_info=True)
            self._failures = MAX_FAILURES
        return self._connection

    def _ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        for file in self.endpoint.network.ca_files:
            context.load_verify_locations(file)
        if self.endpoint.network.is_insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
