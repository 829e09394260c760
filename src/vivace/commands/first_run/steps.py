"""What the ways of choosing a model share."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import TypeVar

from msgspec import Struct

from vivace.core.messages import Json
from vivace.models.endpoint import Endpoint
from vivace.runtime.command import Host

T = TypeVar("T")
QUIET_S = 1.0


class Setup(Struct, frozen=True):
    endpoint: Endpoint
    settings: Json  # by dotted key: what makes the next start find it


Way = Callable[[], Awaitable[Setup]]


class BackedOut(Exception):
    """The user wants the first question again."""


def given(answer: T | None) -> T:
    if answer is None:
        raise BackedOut
    return answer


async def patiently(host: Host, doing: str, work: Coroutine[None, None, T]) -> T:
    """Awaits the work. If it takes a while, says so and lets the user stop it."""

    async def offer_to_stop() -> None:
        await asyncio.sleep(QUIET_S)
        await host.choose(f"{doing}…", ["Stop"])

    working, offer = asyncio.create_task(work), asyncio.create_task(offer_to_stop())
    try:
        await asyncio.wait([working, offer], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        offer.cancel()
        await asyncio.wait([working, offer])
    if working.cancelled():
        raise BackedOut
    return working.result()
