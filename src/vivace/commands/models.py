"""Commands that choose the model, and how hard it thinks."""

from collections.abc import Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from vivace.core.errors import InputError
from vivace.features.subagents.tool import AGENT
from vivace.models.endpoint import Endpoint
from vivace.providers.selection import endpoint_named, known_models
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, pick
from vivace.runtime.options import config_for
from vivace.session.runner import Runner
from vivace.session.session import Parts

EFFORTS = ("default", "none", "minimal", "low", "medium", "high", "xhigh", "max")


def commands(_: Runner) -> Iterator[Command]:
    yield Command(
        "model",
        "Change the model, or the fast one",
        _model,
        hint="[--fast] [id]",
        needs_idle=True,
        choices=lambda runner: (*model_names(runner.parts), "--fast"),
    )
    yield Command(
        "effort",
        "Choose how hard the model thinks",
        _effort,
        hint="[level]",
        needs_idle=True,
        choices=lambda _: EFFORTS,
    )
    yield Command(
        "auth", "Set up a provider or a local model", _auth, ("login", "connect"), needs_idle=True
    )


async def _model(runner: Runner, host: Host, argument: str) -> None:
    parts = runner.parts
    is_fast, name = option(argument, "--fast")
    if len(name.split()) > 1 or name.startswith("-"):
        raise InputError("Write /model ID or /model --fast ID.")
    what, now = ("fast model", parts.fast_model) if is_fast else ("model", parts.client.name)
    if not (name := name or await _ask_for_model(parts, host, what, now)):
        host.say(f"The {what} is {now or 'not set'}.")
        return
    endpoint = endpoint_named(parts.config, name, parts.client.endpoint)
    if is_fast:
        parts.fast_model = name
    else:
        await _switch(runner, endpoint)
    host.say(f"The {what} is {endpoint.model}.")


async def _ask_for_model(parts: Parts, host: Host, what: str, now: str | None) -> str:
    names = model_names(parts)
    labels = [name + " (now)" * (name == now) for name in names]
    if (chosen := await host.choose(f"Which {what}?", [*labels, "Another"])) is None:
        return ""
    return names[chosen] if chosen < len(names) else await host.ask("The model's id:") or ""


def model_names(parts: Parts) -> list[str]:
    return list(dict.fromkeys([parts.client.name, *known_models(parts.config)]))


async def _effort(runner: Runner, host: Host, typed: str) -> None:
    endpoint = runner.parts.client.endpoint
    if level := await pick(host, "effort", EFFORTS, endpoint.effort or "default", typed):
        await _switch(runner, replace(endpoint, effort=None if level == "default" else level))
        host.say(f"The effort is {level}.")


async def _auth(runner: Runner, host: Host, _: str) -> None:
    from vivace.commands.first_run.dialogue import choose_model

    parts = runner.parts
    parts.tasks.require_none(AGENT)  # an embedded model would end under it
    with ExitStack() as exit_stack:
        if endpoint := await choose_model(parts.options, host, exit_stack):
            await _switch(runner, endpoint)
            parts.config = config_for(parts.options)
            parts.exit_stack.close()  # an embedded model that is no longer used
            parts.exit_stack.enter_context(exit_stack.pop_all())
        else:
            host.say(f"The model is still {parts.client.name}.")


async def _switch(runner: Runner, endpoint: Endpoint) -> None:
    await runner.idle()  # a turn may have begun while a question was open
    runner.parts.set_endpoint(endpoint)
