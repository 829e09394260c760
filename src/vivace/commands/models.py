"""Commands that choose the model and its reasoning effort."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from msgspec.structs import replace

from vivace.config.load import Config
from vivace.core.errors import InputError
from vivace.features.subagents.types import AGENT
from vivace.models.catalogue import facts_of
from vivace.models.endpoint import Endpoint
from vivace.providers.pool import ModelPool
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, pick
from vivace.runtime.options import config_for
from vivace.session.session import Session

EFFORTS = ("default", "none", "minimal", "low", "medium", "high", "xhigh", "max")


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "model",
        "Change the model, or the fast one",
        partial(_model, session),
        hint="[--fast] [id]",
        needs_idle=True,
        choices=lambda: (*session.models.names(), "--fast"),
    )
    yield Command(
        "effort",
        "Choose how hard the model thinks",
        partial(_effort, session),
        hint="[level]",
        needs_idle=True,
        choices=lambda: EFFORTS,
    )
    yield Command(
        "auth",
        "Set up a provider or a local model",
        partial(_auth, session),
        ("login", "connect"),
        needs_idle=True,
    )


def with_effort(endpoint: Endpoint, level: str) -> Endpoint:
    return replace(endpoint, effort=None if level == "default" else level)


async def _model(session: Session, host: Host, argument: str) -> None:
    is_fast, name = option(argument, "--fast")
    if len(name.split()) > 1 or name.startswith("-"):
        raise InputError("Write /model ID or /model --fast ID.")
    what = "fast model" if is_fast else "model"
    current = session.models.fast_name if is_fast else session.models.primary.name
    if not (name := name or await _ask_for_model(session.models, host, what, current)):
        host.say(f"The {what} is {current or 'not set'}.")
        return
    endpoint = session.models.endpoint_named(name)
    if is_fast:
        session.models.fast_name = name
    else:
        if session.models.primary.endpoint.is_priority and not endpoint.is_priority:
            host.say("Priority is off. /fast turns it on for this model.")
        await _switch(session, endpoint)
    host.say(f"The {what} is {endpoint.model}.")


async def _ask_for_model(models: ModelPool, host: Host, what: str, current: str | None) -> str:
    names = models.names()
    labels = [name + " (now)" * (name == current) for name in names]
    if (chosen := await host.choose(f"Which {what}?", [*labels, "Another"])) is None:
        return ""
    return names[chosen] if chosen < len(names) else await host.ask("The model's id:") or ""


async def _effort(session: Session, host: Host, typed: str) -> None:
    endpoint = session.models.primary.endpoint
    if level := await pick(host, "effort", EFFORTS, endpoint.effort or "default", typed):
        await _switch(session, with_effort(endpoint, level))
        host.say(f"The effort is {level}.")
        facts = facts_of(endpoint)
        if facts.reasons is False and level not in ("default", "none"):
            host.warn(f"By the model catalogue, {endpoint.model} does not think at any level.")
        elif facts.can_stop_reasoning is False and level == "none":
            host.warn(f"By the model catalogue, {endpoint.model} cannot stop thinking.")


async def _auth(session: Session, host: Host, _: str) -> None:
    from vivace.commands.first_run.dialogue import choose_model

    session.tool_context.tasks.require_none(AGENT)  # an embedded model would end under it
    with ExitStack() as exit_stack:
        if endpoint := await choose_model(session.options, host, exit_stack):
            await _switch(session, endpoint, config_for(session.options))  # with what it has saved
            session.exit_stack.close()  # an embedded model that is no longer used
            session.exit_stack.enter_context(exit_stack.pop_all())
        else:
            host.say(f"The model is still {session.models.primary.name}.")


async def _switch(session: Session, endpoint: Endpoint, config: Config | None = None) -> None:
    await session.runner.idle()  # a turn may have begun while a question was open
    session.set_endpoint(endpoint, config)
