"""Types and helpers that the steps of the first-run setup share."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import TypeVar

from msgspec import Struct

from vivace.commands.trial import check_answers, explained
from vivace.core.errors import VivaceError
from vivace.core.messages import Json
from vivace.models.endpoint import Endpoint
from vivace.runtime.command import Host

T = TypeVar("T")
OFFER_STOP_AFTER_S = 1.0


class Setup(Struct, frozen=True):
    """A chosen model, and the settings to save for it."""

    endpoint: Endpoint
    settings: Json  # by dotted key


SetupOption = Callable[[], Awaitable[Setup]]


class StepCancelled(Exception):
    """The user cancelled a step, so the setup returns to its first question."""


def or_cancel(answer: T | None) -> T:
    """Returns the user's answer. Raises StepCancelled if they cancelled the question."""
    if answer is None:
        raise StepCancelled
    return answer


async def cancellable(host: Host, activity: str, work: Coroutine[None, None, T]) -> T:
    """Awaits the work. If it takes a while, says so and lets the user stop it."""

    async def offer_to_stop() -> None:
        await asyncio.sleep(OFFER_STOP_AFTER_S)
        await host.choose(f"{activity}…", ["Stop"])

    working, offer = asyncio.create_task(work), asyncio.create_task(offer_to_stop())
    try:
        await asyncio.wait([working, offer], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        offer.cancel()
        await asyncio.wait([working, offer])
    if working.cancelled():
        raise StepCancelled
    return working.result()


async def check_model(host: Host, endpoint: Endpoint, env: Mapping[str, str]) -> None:
    """Tests that the model answers. Otherwise raises a VivaceError that says what to change."""
    try:
        await cancellable(host, f"Testing {endpoint.model}", check_answers(endpoint))
    except VivaceError as error:
        raise VivaceError(await explained(error, endpoint, env)) from error
