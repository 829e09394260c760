"""Serves the embedded model where the flags and settings ask for it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vivace.config.load import Config
from vivace.models.endpoint import Endpoint, RetryPolicy
from vivace.providers.connection import first
from vivace.providers.selection import ModelChoice, find_endpoint
from vivace.providers.table import OPENAI
from vivace.store.files import home


def endpoint_for(config: Config, choice: ModelChoice, exit_stack: ExitStack) -> Endpoint:
    """Returns the chosen endpoint. An embedded model is served until `exit_stack` is closed."""
    if not wants_local(config, choice):
        return find_endpoint(config, choice)
    local = config.settings.model.local
    return exit_stack.enter_context(local_endpoint(local if isinstance(local, str) else None))


def wants_local(config: Config, choice: ModelChoice) -> bool:
    """Whether `model.local` applies. Flags and variables override it, as they do any setting."""
    is_named = choice.model or choice.base_url or choice.auth_type
    return bool(config.settings.model.local) and not (
        is_named or first(config.env, *OPENAI.model_variables)
    )


@contextmanager
def local_endpoint(choice: str | None, *, is_quiet: bool = False) -> Iterator[Endpoint]:
    """Serves a model on this machine for as long as the context lasts."""
    from vivace.models.local import serve

    with serve(choice, home() / "models", is_quiet=is_quiet) as local:
        # Reading a long prompt on a laptop can take many minutes.
        retry_policy = RetryPolicy(first_event_s=None, retries=2)
        yield Endpoint(
            local.base_url,
            local.model,
            local.api_key,
            local.context_window,
            retry_policy=retry_policy,
            row="llama.cpp",
        )
