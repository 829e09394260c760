"""The doctor's checks of the chosen model: a short request, or a whole exchange with a call."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec.structs import replace

from vivace.commands.doctor.finding import Finding
from vivace.commands.trial import TOOL_SUPPORT, ReadCode, check_answers, explained, trial_client
from vivace.core.errors import VivaceError
from vivace.core.events import Event, Notice, RoundEnded, Usage
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.core.text import ellipsized, estimate_tokens
from vivace.models.endpoint import Endpoint, public_url
from vivace.models.listing import served_models
from vivace.models.self_hosted import recognise
from vivace.providers.local import wants_local
from vivace.session.session import Session

TIMEOUT_S = 30
EXCHANGE_TIMEOUT_S = 300
MAX_REPLY_CHARS = 80
# Providers cache nothing below a minimum, of which 4,096 tokens is the largest.
CACHEABLE_TOKENS = 5_000
PADDING = "This line only makes the request long enough for the server to cache it.\n"
QUESTION = f'Call {ReadCode.name} for the card "blue". Then reply with only its code.'


async def check_model(session: Session, *, is_thorough: bool) -> list[Finding]:
    """Tries the model. If `is_thorough`, that takes a call, its result and a cache hit."""
    endpoint, findings = session.models.primary.endpoint, list[Finding]()
    name, started = f"{endpoint.model} at {public_url(endpoint.base_url)}", time.monotonic()
    limit_s = TIMEOUT_S
    try:
        async with asyncio.timeout(limit_s):
            await check_answers(endpoint)
        findings.append(Finding("Setup", f"{name} answered in {time.monotonic() - started:.2f} s."))
        if not wants_local(session.config, session.options.choice):  # Vivace starts that one
            findings += await _check_server(endpoint)
        if is_thorough:
            async with asyncio.timeout(limit_s := EXCHANGE_TIMEOUT_S):
                async for finding in _Exchange(endpoint, session.conversation.request()).run():
                    findings.append(finding)
        else:
            how = "`vivace doctor --try-model`, or `/doctor model`,"
            findings.append(Finding("Setup", f"{how} also tries a call and the cache."))
    except TimeoutError:
        advice = "If it was loading, try again. Otherwise choose a quicker model or a lower effort."
        findings.append(Finding("Broken", f"{name} did not answer in {limit_s} s. {advice}"))
    except VivaceError as error:
        text = await explained(error, endpoint, session.config.env)
        findings.append(Finding("Broken", f"{name}: {text}"))
    return findings


async def _check_server(endpoint: Endpoint) -> list[Finding]:
    """Compares the settings with what a server that the user runs says of itself."""
    own = None
    with suppress(VivaceError, TimeoutError):
        async with asyncio.timeout(TIMEOUT_S):
            own = await recognise(endpoint, await served_models(endpoint))
    if not own:
        return []
    name, row = own.software.name, own.software.row
    findings = [Finding("Setup", own.warning)] if own.warning else []
    if row and not endpoint.row and endpoint.api == "openai":
        findings.append(
            Finding("Speed", f'This is {name}. Set generationConfig.quirks to "{row}".')
        )
    if own.window and own.window != endpoint.context_window:
        text = (
            f"{name} keeps {own.window:,} tokens, but Vivace counts on {endpoint.context_window:,}."
            f" Run /auth, or set generationConfig.contextWindowSize to {own.window}."
        )
        findings.append(
            Finding("Broken" if own.window < endpoint.context_window else "Setup", text)
        )
    return findings


class _Exchange:
    """A made-up conversation with the real system text and tools. No call of it is run."""

    def __init__(self, endpoint: Endpoint, real: Request) -> None:
        self.client = trial_client(endpoint)
        wanted = min(CACHEABLE_TOKENS, endpoint.context_window // 8)
        padding = PADDING * (wanted // estimate_tokens(PADDING))
        self.request = Request(f"{real.system}\n\n{padding}", [*real.tools, ReadCode()], [])
        self.usage: Usage | None = None  # of the latest round
        self.notices: list[str] = []

    async def run(self) -> AsyncIterator[Finding]:
        try:
            reply = await self._send(UserMessage(QUESTION))
            if any(call.name == ReadCode.name for call in reply.calls):
                yield Finding("Setup", "It calls a tool.")
                yield await self._check_result(reply)
            else:
                did = f"called {reply.calls[0].name}" if reply.calls else f"said {_quoted(reply)}"
                advice = f"Choose a model that is trained for tools. {TOOL_SUPPORT}"
                yield Finding("Broken", f"Asked to call {ReadCode.name}, it {did}. {advice}")
            if not (self.usage and self.usage.cached_tokens):  # some caches fill a request late
                await self._send(UserMessage("Say OK."))
            yield self._about_the_cache()
            for notice in self.notices:
                yield Finding("Setup", notice)
        finally:
            await self.client.close()

    async def _check_result(self, reply: AssistantMessage) -> Finding:
        code = str(100_000 + secrets.randbelow(900_000))
        answer = await self._send(*(ToolMessage(call.id, code) for call in reply.calls))
        if code in answer.text:
            return Finding("Setup", "It reads the call's result.")
        did = "called a tool again" if answer.calls else f"said {_quoted(answer)}"
        advice = "Choose a stronger model, or check that the server's template shows tool results."
        return Finding("Broken", f"Given the result {code}, it {did}. {advice}")

    def _about_the_cache(self) -> Finding:
        if not self.usage:
            text = "The server reports no usage, so the cache and the cost cannot be checked."
        elif self.usage.cached_tokens:
            cached, whole = self.usage.cached_tokens, self.usage.input_tokens
            return Finding("Setup", f"The cache works: it held {cached:,} of {whole:,} tokens.")
        elif self.usage.cached_tokens is None:
            text = (
                "The server does not say what it cached. vLLM does with "
                "--enable-prompt-tokens-details, and SGLang with --enable-cache-report."
            )
        elif self.client.quirks.marks_cache:
            text = (
                "Nothing was cached, though Vivace sent cache markers. Check that this model has "
                "a cache, and that no gateway drops the markers."
            )
        else:
            text = (
                "Nothing was cached, so each round pays for the whole history. Turn on prefix "
                'caching or, if the server needs markers, set quirks to {"marksCache": true}.'
            )
        return Finding("Speed", text)

    async def _send(self, *messages: Message) -> AssistantMessage:
        history = [*self.request.messages, *messages]
        reply = await self.client.reply(replace(self.request, messages=history), self._hear)
        self.request = replace(self.request, messages=[*history, reply])
        return reply

    def _hear(self, event: Event) -> None:
        if isinstance(event, RoundEnded):
            self.usage = event.usage
        elif isinstance(event, Notice):
            self.notices.append(event.text)


def _quoted(reply: AssistantMessage) -> str:
    return repr(ellipsized(reply.text.strip(), MAX_REPLY_CHARS))
