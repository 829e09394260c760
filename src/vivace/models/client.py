"""One round against a server: sending, watching for stalls, and trying again."""

import asyncio
import random
import time
from contextlib import aclosing
from itertools import count

import msgspec

from vivace.core.errors import ModelError
from vivace.core.events import Emit, Notice, Retrying, RoundEnded
from vivace.core.messages import AssistantMessage
from vivace.core.model import Request
from vivace.models import chat
from vivace.models.assembly import Assembly
from vivace.models.endpoint import Endpoint
from vivace.models.failures import TransientError
from vivace.models.transport import Transport, UnreachableError

MAX_RETRY_AFTER_S = 300
UNREACHABLE_RETRIES = 2  # a wrong address should fail at once
USAGE_WAIT_S = 2  # usage follows the end of the reply
CLOSE_WAIT_S = 0.02  # reading to the end of the body keeps the connection for the next round
MIN_SECRET_CHARS = 8  # shorter keys are placeholders such as "none"


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.transport = Transport(endpoint)

    @property
    def name(self) -> str:
        return self.endpoint.model

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        body = msgspec.json.encode(chat.body(request, self.endpoint) | self.endpoint.extra_body)
        for failures in count():
            try:
                return await self._attempt(body, emit)
            except ModelError as error:
                if len(key := self.endpoint.api_key) >= MIN_SECRET_CHARS:
                    error.args = (str(error).replace(key, "[key]"),)
                if (wait_s := self._wait_after(error, failures)) is None:
                    raise
                emit(Retrying(str(error), wait_s))
                await asyncio.sleep(wait_s)
        raise AssertionError

    async def close(self) -> None:
        await self.transport.close()

    def _wait_after(self, error: ModelError, failures: int) -> float | None:
        patience = self.endpoint.patience
        if not isinstance(error, TransientError) or failures >= patience.retries:
            return None
        if isinstance(error, UnreachableError) and failures >= UNREACHABLE_RETRIES:
            return None
        if error.wait_s is not None:
            return error.wait_s if error.wait_s <= MAX_RETRY_AFTER_S else None
        delay_s = min(patience.first_delay_s * 2.0**failures, patience.max_delay_s)
        return delay_s * random.uniform(0.75, 1)

    async def _attempt(self, body: bytes, emit: Emit) -> AssistantMessage:
        assembly, started = Assembly(emit), time.monotonic()
        first_token = await self._read(body, assembly)
        if not assembly.is_finished:
            raise TransientError("The reply was cut off.")
        reply = assembly.finish(self.name)
        if not reply.text.strip() and not reply.calls:
            if assembly.is_cut_short:
                raise ModelError("The server cut the reply short before it had any text.")
            raise TransientError("The reply was empty.")
        if assembly.is_cut_short:
            emit(Notice("The server cut this reply short, at its output limit or by a filter."))
        emit(
            RoundEnded(self.name, assembly.usage, first_token - started, time.monotonic() - started)
        )
        return reply

    async def _read(self, body: bytes, assembly: Assembly) -> float:
        """Fills the assembly, and returns when its first token came."""
        reader, patience = chat.Reader(assembly), self.endpoint.patience
        headers = chat.headers(self.endpoint) | self.endpoint.headers
        events = self.transport.events(chat.PATH, headers, body)
        first_token, size, wait_s = 0.0, 0, patience.first_event_s
        try:
            async with asyncio.timeout(wait_s) as timer, aclosing(events):
                async for event in events:
                    reader.feed(event)
                    if assembly.is_finished:
                        allowed_s = CLOSE_WAIT_S if assembly.is_closed else USAGE_WAIT_S
                        wait_s = min(allowed_s, wait_s or allowed_s)
                    elif assembly.size > size:
                        wait_s = patience.stall_s
                    else:
                        continue
                    first_token, size = first_token or time.monotonic(), assembly.size
                    timer.reschedule(wait_s and asyncio.get_running_loop().time() + wait_s)
        except (TimeoutError, TransientError, ValueError, RecursionError) as error:
            if not assembly.is_finished:
                raise _as_transient(error, wait_s) from None
        return first_token


def _as_transient(error: Exception, waited_s: float | None) -> TransientError:
    if isinstance(error, TransientError):
        return error
    if isinstance(error, TimeoutError):
        return TransientError(f"The model sent nothing for {waited_s:g} s.")
    return TransientError(f"The server sent an event that cannot be read: {error}.")
