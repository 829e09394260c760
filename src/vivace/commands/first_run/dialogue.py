"""Asks the user where the model is, tests that it answers, and saves the choice."""

import asyncio
from contextlib import ExitStack, suppress
from functools import partial

from msgspec.structs import replace

from vivace.commands.first_run import embedded, servers
from vivace.commands.first_run.steps import Setup, SetupOption, StepCancelled, cancellable
from vivace.config.save import save_setting, user_settings
from vivace.core.errors import VivaceError
from vivace.core.events import Event, ReasoningDelta, TextDelta
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.providers.local import wants_local
from vivace.providers.selection import ModelChoice, find_endpoint
from vivace.runtime.command import Host
from vivace.runtime.options import Options, config_for


async def choose_model(options: Options, host: Host, exit_stack: ExitStack) -> Endpoint | None:
    """Asks until a model works, and returns it. Returns None if the user cancels.

    A server that it starts runs until `exit_stack` is closed.
    """
    while True:
        with ExitStack() as attempt:
            choices: dict[str, SetupOption] = {
                **servers.detected_options(options, host),
                "A provider, with an API key": partial(servers.provider, options, host),
                "A server on this machine": partial(servers.local_server, options, host),
                "The embedded model, which needs no key": partial(embedded.set_up, host, attempt),
            }
            if (chosen := await host.choose("Where is your model?", list(choices))) is None:
                return None
            try:
                setup = await list(choices.values())[chosen]()
                await cancellable(host, f"Testing {setup.endpoint.model}", _test(setup.endpoint))
            except StepCancelled:
                continue
            except VivaceError as error:
                host.warn(f"{error}\nNothing was saved. Try again, or press Esc.")
                continue
            exit_stack.enter_context(attempt.pop_all())
        _save(options, host, setup)
        return setup.endpoint


async def _test(endpoint: Endpoint) -> None:
    client = Client(replace(endpoint, retry_policy=replace(endpoint.retry_policy, retries=0)))
    request = Request("Be brief.", [], [UserMessage("Say OK.")], may_think=False, is_side=True)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timer:
                await client.reply(request, partial(_stop_at_first_word, timer))
    finally:
        await client.close()


def _stop_at_first_word(timer: asyncio.Timeout, event: Event) -> None:
    """Ends the test at the first word, since some models would go on for minutes."""
    if isinstance(event, TextDelta | ReasoningDelta) and not timer.expired():
        timer.reschedule(0)


def _save(options: Options, host: Host, setup: Setup) -> None:
    model = setup.endpoint.model
    try:
        for key, value in ({"model.local": False} | setup.settings).items():
            save_setting(user_settings(), key, value)
    except VivaceError as error:
        host.warn(f"{error} {model} works, and is used for this run only.")
        return
    host.say(f"{model} works. Saved in {user_settings()}.")
    if not _takes_effect(options, setup):
        host.warn(
            "A variable such as OPENAI_MODEL, or this project's settings, will override that "
            "when Vivace next starts."
        )


def _takes_effect(options: Options, setup: Setup) -> bool:
    """Whether the next start will use this setup, with nothing overriding it."""
    config, wanted = config_for(options), setup.endpoint
    if "model.local" in setup.settings:
        return wants_local(config, ModelChoice())
    with suppress(VivaceError):
        found = find_endpoint(config, ModelChoice())
        return (found.base_url, found.model) == (wanted.base_url, wanted.model)
    return False
