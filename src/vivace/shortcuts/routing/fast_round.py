"""Tries one round on the fast model, and falls back to the primary unless it only answers."""

import asyncio
import logging
import time
from collections.abc import Callable

from msgspec.structs import replace

from vivace.core.events import (
    CallArrived,
    CallDelta,
    Emit,
    Event,
    FallbackReason,
    ReasoningDelta,
    Retrying,
    RouteFellBack,
    TextDelta,
)
from vivace.core.messages import AssistantMessage
from vivace.core.model import Model, Request
from vivace.core.text import estimate_tokens

logger = logging.getLogger(__name__)


class _FallbackError(Exception):
    def __init__(self, reason: FallbackReason) -> None:
        self.reason = reason


class FastRound:
    """A Model that serves one reply. `wait_s` is the fast model's longest allowed silence."""

    def __init__(
        self,
        fast: Model,
        primary: Model,
        tokens: int,
        wait_s: float,
        report: Callable[[bool], None],
    ) -> None:
        self.fast, self.primary, self.wait_s, self.report = fast, primary, wait_s, report
        self.tokens = tokens  # of the request
        self._has_fallen_back = False
        self._ttft_s: float | None = None
        self._streamed: list[str] = []

    @property
    def name(self) -> str:
        return (self.primary if self._has_fallen_back else self.fast).name

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        def pass_on(event: Event) -> None:
            if not isinstance(event, CallDelta):  # its calls are never made, so none is shown
                emit(event)

        try:
            reply = await self._attempt(replace(request, may_think=False, is_side=True), pass_on)
        except _FallbackError as fallback:
            self._fall_back(fallback.reason, emit)
        else:
            self.report(False)
            return reply
        return await self.primary.reply(request, emit)

    async def _attempt(self, request: Request, emit: Emit) -> AssistantMessage:
        started, has_listener_failed = time.monotonic(), False

        def on_event(event: Event) -> None:
            nonlocal has_listener_failed
            # Raising here unwinds the fast model's reply, which closes its stream.
            if isinstance(event, Retrying):
                raise _FallbackError("error")
            if isinstance(event, TextDelta | ReasoningDelta | CallArrived):
                self._ttft_s = self._ttft_s or time.monotonic() - started
                if isinstance(event, CallArrived):
                    self._streamed.append(event.call.arguments)
                    raise _FallbackError("tool_call_seen")
                self._streamed.append(event.text)
                if not timer.expired():
                    timer.reschedule(asyncio.get_running_loop().time() + self.wait_s)
            try:
                emit(event)
            except Exception:
                has_listener_failed = True
                raise

        try:
            async with asyncio.timeout(self.wait_s) as timer:
                return await self.fast.reply(request, on_event)
        except _FallbackError:
            raise
        except Exception:
            if has_listener_failed:  # Vivace's own fault, which another request would not fix
                raise
            logger.debug("The fast model's round failed", exc_info=True)
            raise _FallbackError("timeout" if timer.expired() else "error") from None

    def _fall_back(self, reason: FallbackReason, emit: Emit) -> None:
        self._has_fallen_back = True
        # The stream was closed before its usage came.
        tokens = self.tokens + estimate_tokens("".join(self._streamed))
        emit(RouteFellBack(reason, self._ttft_s, tokens))
        emit(Retrying(""))
        self.report(True)
