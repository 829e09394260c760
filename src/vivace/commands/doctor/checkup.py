"""Runs the doctor's checks. A failed check stops only those that depend on it."""

import asyncio
import shutil
from collections.abc import Iterator

from msgspec.structs import replace

from vivace.commands.doctor.files import check_files, check_settings
from vivace.commands.doctor.finding import Finding
from vivace.commands.doctor.model import check_model
from vivace.commands.doctor.speed import check_speed
from vivace.config.grants import project_grants
from vivace.config.load import Config
from vivace.core.errors import VivaceError
from vivace.importing.notices import import_report
from vivace.providers.local import wants_local
from vivace.runtime.options import Options, load_config_for
from vivace.session.session import Session

UNCHECKED = Finding("Setup", "The endpoint and the speed are not checked.")


async def run_checks(
    options: Options, session: Session | None = None, *, tries_model: bool = False
) -> list[Finding]:
    """Runs the checks. `session` is the running conversation, if there is one.

    With `tries_model`, the model is tried end to end, which costs some thousand tokens.
    """
    findings = list(check_settings(options.folder))
    try:
        config = load_config_for(options)
        findings += [*check_files(config), *_check_setup(config)]
        findings += [Finding("Not in use", text) for text in import_report(config)]
        if session:
            findings += await _check_session(session, tries_model)
        elif wants_local(config, options.choice):
            findings += [Finding("Setup", "model.local is set, and not started here."), UNCHECKED]
        else:
            findings += await _check_new(replace(options, trust=config.is_trusted), tries_model)
    except VivaceError as error:
        findings += [Finding("Broken", str(error)), UNCHECKED]
    return findings


async def _check_new(options: Options, tries_model: bool) -> list[Finding]:
    # With `can_ask`, it starts even where an untrusted folder stops a headless run.
    # Built outside the event loop, it starts no hook and no MCP server.
    session = await asyncio.to_thread(Session, replace(options, can_ask=True))
    try:
        findings = [Finding("Broken", text) for text in session.config.warnings]
        return findings + await _check_session(session, tries_model)
    finally:
        await session.close()


async def _check_session(session: Session, tries_model: bool) -> list[Finding]:
    tools = [Finding("Broken", text) for text in session.tool_set.problems]
    return [*tools, *await check_model(session, is_thorough=tries_model), *check_speed(session)]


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
