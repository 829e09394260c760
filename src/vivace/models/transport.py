"""Sends HTTP requests. Only this module and pages.py import the client library."""

import asyncio
import atexit
import logging
import sys
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

from msgspec.structs import replace
from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import ConnectError, DetailedPyreqwestError, PyreqwestError
from pyreqwest.http import Url
from pyreqwest.proxy import ProxyBuilder
from pyreqwest.response import Response

from vivace.core.errors import ConfigError, ModelError
from vivace.core.version import __version__
from vivace.models.endpoint import Endpoint, Network, public_url
from vivace.models.failures import HINTS, TransientError, failure
from vivace.models.route import Parser, Post
from vivace.models.sse import MAX_EVENT_BYTES, EventParser

CONNECT_TIMEOUT = timedelta(seconds=15)
EXIT_WAIT_MS = 1_000
USER_AGENT = f"vivace/{__version__}"

log = logging.getLogger(__name__)


class UnreachableError(TransientError):
    """No connection could be made."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.kind = "unknown"  # the server may be down, or the address may be wrong


class Transport:
    """A pool of HTTP connections to one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._client: Client | None = None

    async def events(self, post: Post, hints: Mapping[int, str]) -> AsyncGenerator[bytes]:
        """Posts JSON, and yields the data of each event of the reply as it arrives."""
        url = replace(self.endpoint, base_url=post.base_url or self.endpoint.base_url).url(
            post.path
        )
        log_request("POST", url, post.body)
        try:
            request = self._connect().post(self._parsed(url))
            request = request.headers({"content-type": "application/json", **post.headers})
            request = request.body_bytes(post.body).streamed_read_buffer_limit(0)
            async with request.build_streamed() as response:
                honour_cancel()
                async with aclosing(_read(response, post.parser(), hints)) as events:
                    async for event in events:
                        yield event
            honour_cancel()
        except PyreqwestError as error:
            raise self._as_model_error(error) from None

    async def get(self, path: str, headers: Mapping[str, str]) -> bytes:
        log_request("GET", self.endpoint.url(path))
        try:
            request = (
                self._connect().get(self._parsed(self.endpoint.url(path))).headers(dict(headers))
            )
            async with request.timeout(CONNECT_TIMEOUT).build_streamed() as response:
                return b"".join([part async for part in _read(response, EventParser(), HINTS)])
        except PyreqwestError as error:
            raise self._as_model_error(error) from None

    async def post(self, headers: Mapping[str, str], body: bytes) -> tuple[int, bytes]:
        """Posts JSON to the endpoint's own URL, and returns the reply's status and body."""
        try:
            request = self._connect().post(self.endpoint.base_url).body_bytes(body)
            request = request.headers({"content-type": "application/json", **headers})
            async with request.build_streamed() as response:
                # Only the host is logged, because a webhook's path is often its secret.
                log.debug("POST to %s: status %d", self.endpoint.host, response.status)
                return response.status, await _read_body(response)
        except PyreqwestError as error:
            raise self._as_model_error(error) from None

    async def open(self) -> None:
        """Opens a pooled connection with a HEAD request. The library connects only to send one."""
        with suppress(PyreqwestError, ConfigError, ValueError):
            request = self._connect().head(public_url(self.endpoint.base_url))
            await request.timeout(CONNECT_TIMEOUT).build().send()
        honour_cancel()

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    def _parsed(self, url: str) -> Url:
        try:
            return Url(url)
        except ValueError as error:
            shown = public_url(self.endpoint.base_url)
            raise ConfigError(f"The base URL {shown!r} cannot be used: {error}.") from None

    def _connect(self) -> Client:
        if self._client:
            return self._client
        _register_exit_handler()
        try:
            self._client = client_builder(self.endpoint.network).build()
        except (OSError, ValueError, PyreqwestError) as error:
            cause = self.endpoint.without_secrets(str(error))
            raise ConfigError(f"The proxy or the CA file cannot be used: {cause}") from None
        return self._client

    def _as_model_error(self, error: PyreqwestError) -> ModelError:
        cause = cause_of(error)
        if "certificate" in cause:
            hint = "If it is your own CA, name its file in NODE_EXTRA_CA_CERTS"
            message = f"Cannot trust {self.endpoint.host}: {cause}. {hint}."
            return ModelError(message, "unknown", "user")
        if isinstance(error, ConnectError):
            proxy = self.endpoint.network.proxy
            via = f" (the proxy is {public_url(proxy)})" if proxy else ""
            return UnreachableError(
                f"Cannot reach {public_url(self.endpoint.base_url)}{via}: {cause}."
            )
        return TransientError(f"The connection to {self.endpoint.host} failed: {cause}.")


def client_builder(network: Network) -> ClientBuilder:
    # A redirect could carry the key and the code to another host.
    builder = ClientBuilder().follow_redirects(False).connect_timeout(CONNECT_TIMEOUT)
    builder = builder.user_agent(USER_AGENT).danger_accept_invalid_certs(network.is_insecure)
    for file in network.ca_files:
        builder = builder.add_root_certificate_pem(Path(file).read_bytes())
    if network.proxy:
        return builder.proxy(ProxyBuilder.all(network.proxy).no_proxy(network.no_proxy))
    return builder.no_proxy()


def log_request(method: str, url: str, body: bytes = b"") -> None:
    if log.isEnabledFor(logging.DEBUG):
        log.debug("%s %s %s", method, public_url(url), body.decode())


def cause_of(error: PyreqwestError) -> str:
    causes = error.details["causes"] if isinstance(error, DetailedPyreqwestError) else None
    return causes[-1]["message"] if causes else error.message


async def _read(
    response: Response, parser: Parser, hints: Mapping[int, str]
) -> AsyncGenerator[bytes]:
    log.debug("Status %d", response.status)
    if response.status >= 300:
        headers = {name.lower(): value for name, value in response.headers.items()}
        raise failure(
            (await _read_body(response)).decode(errors="replace"), response.status, headers, hints
        )
    media_type = response.get_header("content-type") or ""
    if "html" in media_type:
        message = "The server sent a web page. Check the base URL: it often ends in /v1."
        raise ModelError(message, "unknown", "user")
    if media_type.startswith("application/json"):  # a server that does not stream
        yield await _read_body(response)
        return
    while (chunk := await response.body_reader.read_chunk()) is not None:
        honour_cancel()
        for event in parser.feed(bytes(chunk)):
            yield event


async def _read_body(response: Response) -> bytes:
    body = await response.body_reader.read(MAX_EVENT_BYTES)
    honour_cancel()
    return bytes(body or b"")


@cache
def _register_exit_handler() -> None:
    atexit.register(_wait_for_client_thread)


def _wait_for_client_thread() -> None:
    """Waits for the library's thread to return from waking the event loop.

    Waking gives up the GIL, so the program can end before that thread has it back. Python does not
    know to join the thread, and aborts when it goes on during finalisation.
    """
    waking = ("call_soon_threadsafe", "_write_to_self")
    for _ in range(EXIT_WAIT_MS):
        if not any(frame.f_code.co_name in waking for frame in sys._current_frames().values()):
            return
        time.sleep(0.001)


def honour_cancel() -> None:
    """Raises a pending cancellation. The library drops one that arrives together with data."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
