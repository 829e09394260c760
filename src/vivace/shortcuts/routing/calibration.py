"""Times summaries on the primary with its cache and on the fast model without one."""

import math
import os
import time
from collections.abc import AsyncIterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from vivace.context.compaction.size import tokens_of
from vivace.core.errors import ModelError
from vivace.core.events import Event, RoundEnded, Usage
from vivace.core.history import BRIDGE
from vivace.core.messages import AssistantMessage, Message
from vivace.core.model import Request
from vivace.core.tool import Tool
from vivace.models.client import Client
from vivace.providers.meter import Meter
from vivace.shortcuts.routing.calibration_prompts import exchanges
from vivace.shortcuts.routing.route import SUMMARY_TOKENS

TURNS = 8  # of each made-up conversation, so that histories are of several lengths
PREFIX_TOKENS = 1_200  # the system text and the tools, roughly
P50_TARGET, P95_TARGET = 0.5, 0.6


class Trial(Struct, frozen=True):
    primary_s: float
    fast_s: float  # after a fallback, with the primary's time added
    has_fallen_back: bool


class Verdict(Struct, frozen=True):
    primary_s: tuple[float, float]  # P50 and P95
    fast_s: tuple[float, float]
    net_saving_s: float

    @property
    def targets_met(self) -> tuple[bool, bool, bool]:
        p50, p95 = (fast / slow for fast, slow in zip(self.fast_s, self.primary_s, strict=True))
        return p50 <= P50_TARGET, p95 <= P95_TARGET, self.net_saving_s > 0


def judge(trials: Sequence[Trial], compacting_share: float, compaction_s: float) -> Verdict:
    saved_s = sum(trial.primary_s - trial.fast_s for trial in trials) / len(trials)
    return Verdict(
        _percentiles([trial.primary_s for trial in trials]),
        _percentiles([trial.fast_s for trial in trials]),
        (1 - compacting_share) * saved_s - compacting_share * compaction_s,
    )


def expected_usage(count: int, max_tokens: int) -> Usage:
    """Estimates the tokens that each of the two models uses, before any cache discount."""
    total = size = 0
    reply = min(SUMMARY_TOKENS, max_tokens)
    for number, exchange in enumerate(exchanges(count)):
        size = tokens_of(exchange) + (size + reply if number % TURNS else PREFIX_TOKENS)
        total += size
    return Usage(total, count * reply)


async def trials(
    primary: Client, fast: Client, base_request: Request, count: int, meter: Meter
) -> AsyncIterator[Trial]:
    history: list[Message] = []
    for number, exchange in enumerate(exchanges(count)):
        history = [*(history if number % TURNS else ()), *exchange]
        request = replace(base_request, messages=history)
        is_first = number % TURNS == 0  # the others begin with the request before
        if is_first and (usage := await primary.warm(replace(base_request, messages=history[:1]))):
            meter.warmed(usage)
        began = time.monotonic()
        reply = await _metered(primary, request, meter)
        between = time.monotonic()
        try:
            has_fallen_back = bool((await _metered(fast, _uncached(request), meter)).calls)
        except ModelError:
            if not number:  # a wrong name or key, more likely than a passing fault
                raise
            has_fallen_back = True
        fast_s = time.monotonic() - (began if has_fallen_back else between)
        yield Trial(between - began, fast_s, has_fallen_back)
        history.append(BRIDGE if reply.calls else reply)


async def _metered(client: Client, request: Request, meter: Meter) -> AssistantMessage:
    def on_event(event: Event) -> None:
        if isinstance(event, RoundEnded):
            meter.record(client.endpoint, event)

    return await client.reply(request, on_event)


def _uncached(request: Request) -> Request:
    """Defeats the cache by changing both tools and system text, as either may come first."""
    mark, tool = os.urandom(4).hex(), Tool()
    tool.name, tool.description = f"x{mark}", "Unused."
    system, tools = f"{mark}\n{request.system}", [tool, *request.tools]
    return replace(request, system=system, tools=tools, may_think=False, is_side=True)


def _percentiles(values: list[float]) -> tuple[float, float]:
    p50, p95 = (sorted(values)[math.ceil(share * len(values)) - 1] for share in (0.5, 0.95))
    return p50, p95
