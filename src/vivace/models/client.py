"""Sends a conversation's requests to one server, with retries and cache warming."""

import asyncio
import logging
import os
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from vivace.core.errors import ModelError, VivaceError
from vivace.core.events import Emit, Event, Notice, Retrying, RoundEnded, Usage
from vivace.core.messages import AssistantMessage
from vivace.core.model import Request
from vivace.models.assembly import Assembly
from vivace.models.attempt import read_stream
from vivace.models.endpoint import Endpoint, RetryPolicy
from vivace.models.failures import BusyError, MinuteLimitError, RefusedError, TransientError
from vivace.models.outgoing import Outgoing
from vivace.models.quirks import SESSION
from vivace.models.quirks_table import quirks_of
from vivace.models.route import route_of
from vivace.models.transport import Transport, UnreachableError
from vivace.models.wire import wire_of
from vivace.models.written_calls import WrittenCalls

if TYPE_CHECKING:
    from vivace.models.websocket import Socket

MAX_WAIT_S = 300
MAX_DOUBLINGS = 20
MINUTE_DOUBLINGS = 3  # a head start, with which the five usual waits outlast a minute
UNREACHABLE_RETRIES = 2  # a wrong address should fail at once
CUT_BEFORE_TEXT = {
    "limit": "The server cut the reply short before it had any text, at the output limit. Lower "
    "the reasoning effort, or raise model.generationConfig.samplingParams.max_tokens.",
    "filter": "The request was refused, by the model or by the server's content filter.",
}

log = logging.getLogger(__name__)


class _ListenerError(Exception):
    """Carries a listener's exception past the handlers for decoding and server errors."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Client:
    """Implements `Model` for one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.quirks = quirks_of(endpoint)
        self.cache_key = os.urandom(16).hex()
        self._wire = wire_of(endpoint.api)
        self._route = route_of(endpoint)
        self._transport = Transport(endpoint)
        self._socket: Socket | None = None
        self._dropped: set[str] = set()  # optional fields that the server has refused
        # Kept apart, because a side request must not change the main requests.
        self._dropped_in_side_requests: set[str] = set()

    @property
    def name(self) -> str:
        return self.endpoint.model

    @property
    def can_skip_thinking(self) -> bool:
        return self.quirks.cache_survives_no_thinking and bool(self.quirks.no_thinking)

    @property
    def can_forbid_calls(self) -> bool:
        return self.quirks.cache_survives_no_calls

    @property
    def can_warm(self) -> bool:
        return self.quirks.warming is not None

    @property
    def cache_lifetime_s(self) -> float:
        return self.quirks.cache_lifetime_s

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        def emit_wrapping_errors(event: Event) -> None:
            try:
                emit(event)
            except Exception as error:
                raise _ListenerError(error) from None

        try:
            return await self._reply_with_retries(request, emit_wrapping_errors)
        except _ListenerError as wrapper:
            error = wrapper.error
        raise error  # outside the handler, so that the wrapper stays out of its traceback

    async def _reply_with_retries(self, request: Request, emit: Emit) -> AssistantMessage:
        known = self._dropped_in_side_requests if request.is_side else self._dropped
        suspect_fields: set[str] = set()
        failures = 0
        while True:
            dropped = self._dropped | known | suspect_fields
            outgoing = Outgoing(request, self.endpoint, self.quirks, self.cache_key, dropped)
            try:
                reply = await self._attempt(outgoing, emit)
                break
            except ModelError as error:
                error.args = (self.endpoint.without_secrets(str(error)),)
                log.debug("The request failed (%s)", error.kind, exc_info=True)
                if isinstance(error, RefusedError) and (named := error.named(outgoing.offered)):
                    suspect_fields |= named
                    log.debug("Retrying without %s", ", ".join(sorted(named)))
                    emit(Retrying(str(error)))
                    continue
                if (wait_s := _retry_delay(error, failures, self.endpoint.retry_policy)) is None:
                    raise
                failures += 1
                log.debug("Retry %d in %.2f s", failures, wait_s)
                emit(Retrying(str(error), wait_s))
                await asyncio.sleep(wait_s)
        if suspect_fields:  # the request worked without them, so they were the cause
            known |= suspect_fields
            names = ", ".join(sorted(suspect_fields))
            emit(Notice(f"Left out from now on, as {self.name} refuses it: {names}."))
        return reply

    async def connect(self) -> None:
        """Opens a connection before it is needed. It sends no key and no text, and never fails."""
        self._websocket()  # this only loads the library, since a handshake needs the key
        await self._transport.open()
        await self._route.prepare()

    async def warm(self, request: Request) -> Usage | None:
        """Asks the server to cache this request as the prefix of the next one. It never fails."""
        if not self.can_warm:
            return None
        outgoing = Outgoing(
            request, self.endpoint, self.quirks, self.cache_key, self._dropped, is_warming=True
        )
        assembly = Assembly(lambda _: None, WrittenCalls((), ()))
        try:
            await self._read(outgoing, assembly)
        except VivaceError:
            log.debug("Warming failed", exc_info=True)
        return assembly.usage

    async def close(self) -> None:
        if self._socket:
            self._socket.close()
        await self._transport.close()

    async def _attempt(self, outgoing: Outgoing, emit: Emit) -> AssistantMessage:
        request, started = outgoing.request, time.monotonic()
        tools = request.tools if outgoing.may_call and self.quirks.writes_calls_as_text else ()
        continues = any(isinstance(m, AssistantMessage) and m.cut for m in request.messages[-2:])
        assembly = Assembly(emit, WrittenCalls(tools, request.messages), continues=continues)
        first_token = await self._read(outgoing, assembly)
        reply = assembly.finish(self.name)
        if not reply.text.strip() and not reply.calls:
            if reply.cut:
                raise ModelError(CUT_BEFORE_TEXT[reply.cut])
            raise TransientError("The reply was empty.")
        emit(
            RoundEnded(self.name, assembly.usage, first_token - started, time.monotonic() - started)
        )
        return reply

    async def _read(self, outgoing: Outgoing, assembly: Assembly) -> float:
        reader = self._wire.Reader(assembly)
        return await read_stream(
            self._events(outgoing), reader, assembly, self.endpoint.retry_policy
        )

    async def _events(self, outgoing: Outgoing) -> AsyncGenerator[bytes]:
        body, has_begun = self._wire.body(outgoing), False
        headers = self._wire.headers(self.endpoint, self.quirks) | {
            name.lower(): value.replace(SESSION, self.cache_key)
            for name, value in self.endpoint.headers.items()
        }
        if not outgoing.request.is_side and (socket := self._websocket()):
            events = socket.events(headers, body, generates=not outgoing.is_warming)
            async with aclosing(events):
                async for event in events:
                    has_begun = True
                    yield event
        if not has_begun:
            events = self._transport.events(await self._route.post(self._wire.PATH, headers, body))
            async with aclosing(events):
                async for event in events:
                    yield event

    def _websocket(self) -> "Socket | None":
        if (
            not self._socket
            and self.quirks.has_websocket
            and self.endpoint.api == "openai-responses"
        ):
            from vivace.models.websocket import Socket

            self._socket = Socket(self.endpoint)
        return self._socket


def _retry_delay(error: ModelError, failures: int, retry_policy: RetryPolicy) -> float | None:
    """Returns the seconds to wait before a retry, or None if there should be no retry."""
    if not isinstance(error, TransientError):
        return None
    doublings = failures + (MINUTE_DOUBLINGS if isinstance(error, MinuteLimitError) else 0)
    delay_s = retry_policy.first_delay_s * 2.0 ** min(doublings, MAX_DOUBLINGS)
    jitter = random.uniform(0.75, 1)
    if retry_policy.outwaits_busy and isinstance(error, BusyError):
        return min(error.wait_s or delay_s * jitter, MAX_WAIT_S)
    if failures >= retry_policy.retries:
        return None
    if isinstance(error, UnreachableError) and failures >= UNREACHABLE_RETRIES:
        return None
    if error.wait_s is not None:
        return error.wait_s if error.wait_s <= MAX_WAIT_S else None
    return min(delay_s, retry_policy.max_delay_s) * jitter
