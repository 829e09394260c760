"""Runs the doctor's checks. A failed check stops only those that depend on it."""

import asyncio
import shutil
import time
from collections.abc import Iterator

from msgspec.structs import replace

from vivace.commands.doctor.files import check_files, check_settings
from vivace.commands.doctor.finding import Finding
from vivace.commands.doctor.speed import check_speed
from vivace.config.grants import project_grants
from vivace.config.load import Config
from vivace.core.errors import VivaceError
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint, RetryPolicy, public_url
from vivace.providers.local import wants_local
from vivace.runtime.options import Options, load_config_for
from vivace.session.session import Session

TIMEOUT_S = 30
UNCHECKED = Finding("Setup", "The endpoint and the speed are not checked.")


async def run_checks(options: Options, session: Session | None = None) -> list[Finding]:
    """Runs the checks. `session` is the running conversation, if there is one."""
    findings = list(check_settings(options.folder))
    try:
        config = load_config_for(options)
        findings += [*check_files(config), *_check_setup(config)]
        if session:
            findings += await _check_session(session)
        elif wants_local(config, options.choice):
            findings += [Finding("Setup", "model.local is set, and not started here."), UNCHECKED]
        else:
            findings += await _check_new(replace(options, trust=config.is_trusted))
    except VivaceError as error:
        findings += [Finding("Broken", str(error)), UNCHECKED]
    return findings


async def _check_new(options: Options) -> list[Finding]:
    # With `can_ask`, it starts even where an untrusted folder stops a headless run.
    # Built outside the event loop, it starts no hook and no MCP server.
    session = await asyncio.to_thread(Session, replace(options, can_ask=True))
    try:
        findings = [Finding("Broken", text) for text in session.config.warnings]
        return findings + await _check_session(session)
    finally:
        await session.close()


async def _check_session(session: Session) -> list[Finding]:
    return [await _check_endpoint(session.models.primary.endpoint), *check_speed(session)]


def _check_setup(config: Config) -> Iterator[Finding]:
    yield Finding("Setup", f"This folder is {'' if config.is_trusted else 'not '}trusted.")
    if not config.is_trusted:
        for grant in project_grants(config.folder, is_safe_mode=config.is_safe_mode):
            effect = "Stops a headless run" if grant.is_fatal else "Ignored"
            yield Finding("Setup", f"{effect} without --trust: {grant.description}.")
    if config.is_safe_mode:
        yield Finding("Setup", "Safe mode is on, so no customisation is loaded.")
    if not shutil.which("rg", path=config.env.get("PATH")):
        yield Finding("Speed", "rg is not installed. With ripgrep, large searches end sooner.")


async def _check_endpoint(endpoint: Endpoint) -> Finding:
    client = Client(replace(endpoint, retry_policy=RetryPolicy(retries=0)))
    prompt = UserMessage("Say OK.")
    request = Request("Answer in one word.", (), [prompt], may_think=False, is_side=True)
    name, started = f"{endpoint.model} at {public_url(endpoint.base_url)}", time.monotonic()
    try:
        async with asyncio.timeout(TIMEOUT_S):
            await client.reply(request, lambda _: None)
        return Finding("Setup", f"{name} answered in {time.monotonic() - started:.2f} s.")
    except TimeoutError:
        return Finding("Broken", f"{name} did not answer in {TIMEOUT_S} s.")
    except VivaceError as error:
        return Finding("Broken", f"{name}: {error}")
    finally:
        await client.close()
