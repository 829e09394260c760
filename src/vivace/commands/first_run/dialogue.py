"""Asks the user where the model is, tests that it answers, and saves the choice."""

from contextlib import ExitStack, suppress
from functools import partial

from vivace.commands.first_run import embedded, servers
from vivace.commands.first_run.found import found_options
from vivace.commands.first_run.steps import Setup, SetupOption, StepCancelled
from vivace.config.save import save_setting, user_settings
from vivace.core.errors import VivaceError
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
        found = await found_options(options, host)  # afresh, as a server may have been started
        with ExitStack() as attempt:
            choices: dict[str, SetupOption] = {
                **found,
                "A provider, with an API key": partial(servers.provider, options, host),
                "A server on this machine": partial(servers.local_server, options, host),
                "The embedded model, which needs no key": partial(embedded.set_up, host, attempt),
            }
            if (chosen := await host.choose("Where is your model?", list(choices))) is None:
                return None
            try:
                setup = await list(choices.values())[chosen]()
            except StepCancelled:
                continue
            except VivaceError as error:
                host.warn(f"{error}\nNothing was saved. Try again, or press Esc.")
                continue
            exit_stack.enter_context(attempt.pop_all())
        _save(options, host, setup)
        return setup.endpoint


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
