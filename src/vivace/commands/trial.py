"""Tries a model as a real round would use it, and says what to change if that fails."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from vivace.core.errors import ContextOverflowError, ModelError, VivaceError
from vivace.core.events import CallArrived, Event, ReasoningDelta, TextDelta
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.core.tool import Tool
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.listing import served_models
from vivace.models.transport import UnreachableError

LISTING_TIMEOUT_S = 5
TOOL_SUPPORT = (
    "llama.cpp needs --jinja; vLLM needs --enable-auto-tool-choice and a --tool-call-parser; "
    "on Ollama and LM Studio, pick a model that is marked for tools."
)
ADVICE_BY_KIND = {
    "billing_error": "Check the account's credit, and that it may use this model.",
    "rate_limit": "Wait a minute and try again. If it lasts, raise the account's limits.",
    "server_error": "The fault is the server's. Try again, or choose another model.",
}


class ReadCode(Tool):
    """The tool that a trial offers. It is only declared."""

    name = "read_code"
    description = "Read the code that is written on a card."
    parameters = {
        "type": "object",
        "properties": {"card": {"type": "string"}},
        "required": ["card"],
    }


def trial_client(endpoint: Endpoint) -> Client:
    """Returns a client that reports the first failure, where a turn would try again."""
    policy = replace(endpoint.retry_policy, retries=0, outwaits_busy=False)
    return Client(replace(endpoint, retry_policy=policy))


async def check_answers(endpoint: Endpoint) -> None:
    """Sends one short request. Raises VivaceError unless the model begins to answer.

    It has a tool and the usual thinking, since some models refuse just that pair.
    """
    client, request = (
        trial_client(endpoint),
        Request("Be brief.", [ReadCode()], [UserMessage("Say OK.")]),
    )
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timer:
                await client.reply(request, partial(_stop_at_first_word, timer))
    finally:
        await client.close()


def _stop_at_first_word(timer: asyncio.Timeout, event: Event) -> None:
    """Ends the request at the first word, since some models would go on for minutes."""
    if isinstance(event, TextDelta | ReasoningDelta | CallArrived) and not timer.expired():
        timer.reschedule(0)


async def explained(error: VivaceError, endpoint: Endpoint, env: Mapping[str, str]) -> str:
    """Returns a failed trial's error, followed by what to change."""
    advice = await _advice(error, endpoint, env) if isinstance(error, ModelError) else ""
    said = str(error) if str(error).endswith((".", "!", "?", "…")) else f"{error}."
    return f"{said} {advice}".rstrip()


async def _advice(error: ModelError, endpoint: Endpoint, env: Mapping[str, str]) -> str:
    if isinstance(error, UnreachableError):
        if endpoint.is_loopback:
            return "Start the server, or correct its port."
        return "Check the URL, the network and HTTPS_PROXY."
    if isinstance(error, ContextOverflowError):
        size = f"{error.limit}" if error.limit else "what the server keeps"
        return f"Give the server a larger window, or set contextWindowSize to {size}."
    if error.kind == "authentication_failed":
        return _about_the_key(endpoint, env)
    if error.kind != "invalid_request":
        return ADVICE_BY_KIND.get(error.kind, "")
    served: list[str] = []
    with suppress(VivaceError, TimeoutError):
        served = list(await asyncio.wait_for(served_models(endpoint), LISTING_TIMEOUT_S))
    if served and not {endpoint.model, f"{endpoint.model}:latest"} & set(served):
        nearest = ", ".join(get_close_matches(endpoint.model, served, cutoff=0))
        return f"The server does not list {endpoint.model}. The nearest names are: {nearest}."
    if endpoint.extra_body or endpoint.effort:
        return "Try without your samplingParams, extra_body and reasoning effort."
    if error.fault == "user":  # its message has a hint already
        return ""
    hint = f" {TOOL_SUPPORT}" if endpoint.is_loopback or endpoint.row else ""
    return f"Vivace needs a model that takes tools.{hint}"


def _about_the_key(endpoint: Endpoint, env: Mapping[str, str]) -> str:
    sent = {endpoint.api_key, endpoint.headers.get("Authorization", "").removeprefix("Bearer ")}
    if not any(sent):
        return "No API key is set for this server."
    holders = " and ".join(name for name, value in env.items() if value.strip() in sent - {""})
    source = f"The key came from {holders}. " if holders else ""
    return f"{source}It must be a key for {endpoint.host}: regions and plans have their own."
