"""Serves the embedded model where the flags and settings ask for it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from vivace.config.load import Config
from vivace.models.endpoint import Endpoint, Network, RetryPolicy
from vivace.providers.connection import first, network_for
from vivace.providers.selection import ModelChoice, find_endpoint
from vivace.providers.table import OPENAI
from vivace.store.files import home


def endpoint_for(config: Config, choice: ModelChoice, exit_stack: ExitStack) -> Endpoint:
    """Returns the chosen endpoint. An embedded model is served until `exit_stack` is closed."""
    if not wants_local(config, choice):
        return find_endpoint(config, choice)
    local = config.settings.model.local
    named = local if isinstance(local, str) else None
    return exit_stack.enter_context(local_endpoint(named, hub_network(config)))


def wants_local(config: Config, choice: ModelChoice) -> bool:
    """Whether `model.local` applies. Flags and variables override it, as they do any setting."""
    is_named = choice.model or choice.base_url or choice.auth_type
    return bool(config.settings.model.local) and not (
        is_named or first(config.env, *OPENAI.model_variables)
    )


def hub_network(config: Config) -> Network:
    """The proxy and TLS settings for downloading a model."""
    hub = first(config.env, "HF_ENDPOINT") or "https://huggingface.co"
    return network_for(config, Endpoint(hub, ""), False)


@contextmanager
def local_endpoint(
    choice: str | None, network: Network | None = None, *, is_quiet: bool = False
) -> Iterator[Endpoint]:
    """Serves a model on this machine for as long as the context lasts."""
    from vivace.models.local import serve

    with serve(choice, home() / "models", network, is_quiet=is_quiet) as local:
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
