"""First-run setup for a model on a server. Only the server that the user picks is contacted."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from vivace.commands.first_run.steps import (
    Setup,
    SetupOption,
    StepCancelled,
    cancellable,
    or_cancel,
)
from vivace.config import places
from vivace.core.errors import VivaceError
from vivace.core.messages import Json
from vivace.models.endpoint import Api, public_url
from vivace.models.listing import served_models
from vivace.providers.connection import checked_url
from vivace.providers.selection import ModelChoice, find_endpoint, known_models
from vivace.providers.table import LOCAL_PORTS, PROVIDERS
from vivace.runtime.command import Host
from vivace.runtime.options import Options, config_for
from vivace.workspace.reading import read_object

PLACEHOLDER_MODEL = "?"  # until the user has chosen one


def detected_options(options: Options, host: Host) -> dict[str, SetupOption]:
    """Returns the setup options for settings that name a server or a key, but no model."""
    config, choices = config_for(options), dict[str, SetupOption]()

    def setup(model: str) -> Setup:
        endpoint = find_endpoint(config, replace(options.choice, model=model))
        return Setup(endpoint, {"model.name": model})

    async def pick_listed() -> Setup:
        return setup(await _pick_model(host, known_models(config)))

    if config.settings.model_providers:
        choices["One of the models in your settings"] = pick_listed
    with suppress(VivaceError):
        found = setup(PLACEHOLDER_MODEL).endpoint
        what = "key" if found.api_key else "server"
        choices[f"The {what} that was found ({found.host})"] = partial(
            _with_model, options, host, setup
        )
    return choices


async def provider(options: Options, host: Host) -> Setup:
    """Asks for a hosted provider, its key and a model."""
    known = [row for row in PROVIDERS if row.is_in_setup]
    names = [row.name for row in known]
    chosen = or_cancel(await host.choose("Which provider?", [*names, "Another, with OpenAI's API"]))
    if chosen < len(known):
        api, url = known[chosen].api, known[chosen].url
    else:
        api, url = ("openai", or_cancel(await host.ask("Its base URL, such as https://host/v1:")))
    url = checked_url(url, api)
    key = or_cancel(await host.ask(f"The API key for {public_url(url)}:", is_secret=True))
    return await _with_model(options, host, partial(_setup, options, api, url, key))


async def local_server(options: Options, host: Host) -> Setup:
    """Asks for a server that the user runs, and a model."""
    names = [f"{name} (port {port})" for name, port in LOCAL_PORTS.items()]
    chosen = or_cancel(await host.choose("Which server?", [*names, "Another port or address"]))
    if chosen < len(LOCAL_PORTS):
        address = str(list(LOCAL_PORTS.values())[chosen])
    else:
        address = or_cancel(await host.ask("Its port, or its base URL:"))
    url = checked_url(_as_url(address), "openai")
    return await _with_model(options, host, partial(_setup, options, "openai", url, ""))


def _as_url(address: str) -> str:
    address = f"127.0.0.1:{address}" if address.isdigit() else address.rstrip("/")
    url = address if "://" in address else f"http://{address}"
    return url if url.count("/") > 2 else f"{url}/v1"


async def _with_model(options: Options, host: Host, setup: Callable[[str], Setup]) -> Setup:
    server = setup(PLACEHOLDER_MODEL).endpoint
    served = await cancellable(host, f"Asking {server.host} for its models", served_models(server))
    default = config_for(options).settings.model.name
    if len(served) == 1:
        return setup(served[0])
    names = sorted(served or filter(None, [default]), key=lambda name: (name != default, name))
    return setup(await _pick_model(host, names))


async def _pick_model(host: Host, names: list[str]) -> str:
    chosen = or_cancel(await host.choose("Which model?", [*names, "Another"])) if names else 0
    if not (name := names[chosen] if chosen < len(names) else await host.ask("The model's id:")):
        raise StepCancelled
    return name


def _setup(options: Options, api: Api, url: str, key: str, model: str) -> Setup:
    """Builds a `modelProviders` entry for the server.

    An entry is used because another server's OPENAI_API_KEY or OPENAI_BASE_URL cannot override it.
    """
    entry: Json = {"id": model, "baseUrl": url}
    env = {}
    if key:
        server = re.sub(r"[^A-Z0-9]+", "_", public_url(url).split("/")[2].upper())
        entry["envKey"] = f"VIVACE_{server}_API_KEY"
        env[entry["envKey"]] = key
    providers = _providers_with(api, entry)
    trial = {"modelProviders": providers, "env": env, "model": {"baseUrl": url}}
    config = config_for(replace(options, settings=options.settings | trial))
    choice = ModelChoice(model, auth_type=api, is_insecure=options.choice.is_insecure)
    endpoint = find_endpoint(config, choice)
    settings = {
        **{f"env.{name}": value for name, value in env.items()},
        "modelProviders": providers,
        "security.auth.selectedType": api,
        "model.baseUrl": url,
        "model.name": model,
    }
    return Setup(endpoint, settings)


def _providers_with(api: Api, entry: Json) -> Json:
    """Returns `modelProviders` with the entry added.

    Vivace's list replaces Qwen Code's, so it starts as a copy of that list.
    """
    files = (read_object(folder / places.SETTINGS) for folder in reversed(places.user_folders()))
    written: Json = next(filter(None, (file.get("modelProviders") for file in files)), {})
    entries = written.get(api, [])
    same = [
        e for e in entries if (e.get("id"), e.get("baseUrl")) == (entry["id"], entry["baseUrl"])
    ]
    others = [other for other in entries if other not in same]
    return written | {api: [*others, same[0] | entry if same else entry]}
