"""Sends a conversation's requests to one server, with retries and cache warming."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vivace.core.errors import ModelError, VivaceError
from vivace.core.events import Emit, Event, Notice, Retrying, RoundEnded, Usage
from vivace.core.messages import AssistantMessage
from vivace.core.model import Request
from vivace.core.text import CHARS_PER_TOKEN
from vivace.models.assembly import Assembly
from vivace.models.attempt import read_stream
from vivace.models.billing import estimated, priced
from vivace.models.clouds.table import route_of
from vivace.models.endpoint import Api, Endpoint, RetryPolicy
from vivace.models.failures import BusyError, MinuteLimitError, TransientError
from vivace.models.ledger import Ledger
from vivace.models.outgoing import Outgoing
from vivace.models.quirks import SESSION, Quirks
from vivace.models.transport import Transport, UnreachableError
from vivace.models.wire import wire_of
from vivace.models.workarounds import Workarounds
from vivace.models.written_calls import WrittenCalls

if TYPE_CHECKING:
    from vivace.models.remedies import Search
    from vivace.models.websocket import Socket

FAST_MODE_BETA = "fast-mode-2026-02-01"  # some Claude models need it, beside the user's betas
MAX_WAIT_S = 300
MAX_RESUMPTIONS = 8  # then the reply counts as cut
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
        self._workarounds = Workarounds()
        # Kept apart, because a side request must not change the main requests.
        self._side_workarounds = Workarounds()
        self._has_taken_images = False
        in_use, self.quirks = self._workarounds.applied_to(endpoint)
        self.api = in_use.api  # for the main requests, which may differ from the endpoint's
        wire_of(self.api)  # loads it before the first request
        self.cache_key = os.urandom(16).hex()
        self.ledger = Ledger()
        self._last_usage: Usage | None = None
        self._route = route_of(endpoint)
        self._transport = Transport(endpoint)
        self._socket: Socket | None = None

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
        known = self._side_workarounds | self._workarounds if request.is_side else self._workarounds
        search: Search | None = None
        failures = 0
        while True:
            found = search.workarounds if search else Workarounds()
            outgoing = self._outgoing(request, known | found)
            try:
                reply = await self._attempt(outgoing, emit)
                break
            except ModelError as error:
                error.args = (self.endpoint.without_secrets(str(error)),)
                log.debug("The request failed (%s)", error.kind, exc_info=True)
                self._route.on_error(error)
                search = search or self._new_search(outgoing)
                if search.advance(error, outgoing):
                    log.debug("Retrying with %s", search.workarounds)
                    emit(Retrying(str(error)))
                    continue
                if (wait_s := _retry_delay(error, failures, self.endpoint.retry_policy)) is None:
                    raise
                failures += 1
                log.debug("Retry %d in %.2f s", failures, wait_s)
                emit(Retrying(str(error), wait_s))
                await asyncio.sleep(wait_s)
        self._remember(found, outgoing)  # the request worked with them, so they were needed
        for notice in found.notices:
            emit(Notice(notice))
        return reply

    def _outgoing(
        self, request: Request, workarounds: Workarounds, *, is_warming: bool = False
    ) -> Outgoing:
        endpoint, quirks = workarounds.applied_to(self.endpoint)
        return Outgoing(
            request, endpoint, quirks, self.cache_key, workarounds, is_warming=is_warming
        )

    def _new_search(self, failed: Outgoing) -> "Search":
        from vivace.models.remedies import Search

        is_api_a_guess = not failed.workarounds.api and failed.endpoint.api != self.endpoint.api
        return Search(has_taken_images=self._has_taken_images, is_api_a_guess=is_api_a_guess)

    def _remember(self, found: Workarounds, accepted: Outgoing) -> None:
        self._has_taken_images |= bool(accepted.images)
        if accepted.request.is_side:
            self._side_workarounds |= found
        else:
            self._workarounds |= replace(found, api=accepted.endpoint.api)
            in_use, self.quirks = self._workarounds.applied_to(self.endpoint)
            self.api = in_use.api

    async def connect(self) -> None:
        """Opens a connection before it is needed. It sends no key and no text, and never fails."""
        # This only loads the library, since a handshake needs the key.
        self._websocket(self.api, self.quirks)
        await self._transport.open()
        await self._route.prepare()

    async def warm(self, request: Request) -> Usage | None:
        """Asks the server to cache this request as the prefix of the next one. It never fails."""
        if not self.can_warm:
            return None
        outgoing = self._outgoing(request, self._workarounds, is_warming=True)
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
        tools = request.tools if outgoing.may_call and outgoing.quirks.writes_calls_as_text else ()
        continues = any(isinstance(m, AssistantMessage) and m.cut for m in request.messages[-2:])
        assembly = Assembly(emit, WrittenCalls(tools, request.messages), continues=continues)
        first_token = await self._read(outgoing, assembly)
        for _ in range(MAX_RESUMPTIONS):
            if assembly.resumption:
                outgoing.resumption = assembly.resume()
                await self._read(outgoing, assembly)
        reply = assembly.finish(self.name)
        if not reply.text.strip() and not reply.calls:
            if reply.cut:
                raise ModelError(CUT_BEFORE_TEXT[reply.cut])
            raise TransientError("The reply was empty.")
        emit(
            RoundEnded(self.name, assembly.usage, first_token - started, time.monotonic() - started)
        )
        return replace(reply, replay=reply.replay | outgoing.stamp) if reply.replay else reply

    async def _read(self, outgoing: Outgoing, assembly: Assembly) -> float:
        reader = wire_of(outgoing.endpoint.api).Reader(assembly)
        self.ledger.check(self.endpoint)
        try:
            return await read_stream(
                self._events(outgoing), reader, assembly, self.endpoint.retry_policy
            )
        finally:  # a reply that fails or is cancelled is billed too
            self._charge(outgoing, assembly)

    def _charge(self, outgoing: Outgoing, assembly: Assembly) -> None:
        has_asked = (
            self.endpoint.is_priority and outgoing.offered >= outgoing.quirks.priority.keys()
        )
        tier = "priority" if has_asked else ""
        if usage := assembly.usage:
            if not assembly.is_finished:  # some servers count the prompt first, and the reply last
                streamed = assembly.size // CHARS_PER_TOKEN
                usage = replace(usage, output_tokens=max(usage.output_tokens, streamed))
            usage = self._last_usage = assembly.usage = priced(usage, self.endpoint, tier)
        elif assembly.size or assembly.is_finished:
            guess = estimated(outgoing.request, assembly.size, self._last_usage)
            usage = priced(guess, self.endpoint, tier)
        else:
            return
        self.ledger.add(self.name, usage)

    async def _events(self, outgoing: Outgoing) -> AsyncGenerator[bytes]:
        wire = wire_of(outgoing.endpoint.api)
        body, has_begun = wire.body(outgoing), False
        headers = wire.headers(self.endpoint, outgoing.quirks) | {
            name.lower(): value.replace(SESSION, self.cache_key)
            for name, value in self.endpoint.headers.items()
        }
        if body.get("speed") == "fast" and self.endpoint.api == "anthropic":
            betas = [*filter(None, [headers.get("anthropic-beta")]), FAST_MODE_BETA]
            headers["anthropic-beta"] = ",".join(betas)
        if not outgoing.request.is_side and (
            socket := self._websocket(outgoing.endpoint.api, outgoing.quirks)
        ):
            events = socket.events(headers, body, generates=not outgoing.is_warming)
            async with aclosing(events):
                async for event in events:
                    has_begun = True
                    yield event
        if not has_begun:
            post = await self._route.post(wire.PATH, headers, body)
            events = self._transport.events(post, self._route.hints)
            async with aclosing(events):
                async for event in events:
                    yield event

    def _websocket(self, api: Api, quirks: Quirks) -> "Socket | None":
        if api != "openai-responses" or not quirks.has_websocket:
            return None
        if not self._socket:
            from vivace.models.websocket import Socket

            self._socket = Socket(self.endpoint)
        return self._socket


def _retry_delay(error: ModelError, failures: int, retry_policy: RetryPolicy) -> float | None:
    """Returns the seconds to wait before a retry, or None if there should be no retry."""
    if not isinstance(error, TransientError):
        return None
    import random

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
