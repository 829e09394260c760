"""The choices that need no further question: keys that are set, and servers that are running.

No provider is contacted until the user picks it. Only ports of this machine are probed.
"""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from vivace.commands.first_run.entries import KnownServer, NewServer
from vivace.commands.first_run.servers import (
    PLACEHOLDER_MODEL,
    pick_model,
    server_of,
    tested,
    with_model,
)
from vivace.commands.first_run.steps import Setup, SetupOption
from vivace.core.errors import VivaceError
from vivace.models.endpoint import Endpoint
from vivace.models.listing import served_models
from vivace.models.self_hosted import recognise
from vivace.providers import table
from vivace.providers.connection import checked_url
from vivace.providers.selection import known_models
from vivace.runtime.command import Host
from vivace.runtime.options import Options, config_for

PORTS_VARIABLE = "VIVACE_LOCAL_PORTS"
PROBE_TIMEOUT_S = 1.5
# Models that cannot chat, and those that Ollama would pass on to its cloud.
NEVER_OFFERED = r"embed|rerank|whisper|bge-|minilm|[:-]cloud$"
GOOD_AT_CODE = (r"qwen3.*coder|devstral", r"qwen[3-9]|gpt-oss|glm", r"code", r"")  # best first


async def found_options(options: Options, host: Host) -> dict[str, SetupOption]:
    """Returns a setup option for each thing that was found, by its label."""
    config, choices = config_for(options), dict[str, SetupOption]()

    async def pick_listed() -> Setup:
        model = await pick_model(host, known_models(config))
        return await tested(host, KnownServer(options), model, {})

    if config.settings.model_providers:
        choices["One of the models in your settings"] = pick_listed
    choices |= _keys(options, host)
    for found in await asyncio.gather(*map(partial(_probe, host), _ports(config.env, host))):
        if found:
            label, url, model = found
            choices[label] = partial(with_model, host, NewServer(options, "openai", url), (model,))
    return choices


def _keys(options: Options, host: Host) -> Iterator[tuple[str, SetupOption]]:
    env, offered = config_for(options).env, set[str]()
    for row in table.PROVIDERS:
        if not (variable := table.found_variable(row, env)):
            continue
        server = server_of(options, row)
        try:
            endpoint = server.setup(PLACEHOLDER_MODEL, {}).endpoint
        except VivaceError as error:
            host.warn(f"{variable} is set, but {row.name} cannot be offered. {error}")
            continue
        offered.add(endpoint.base_url)
        if row.models and (not row.url or endpoint.base_url == checked_url(row.url, row.api)):
            label = f"{row.name}: {row.models[0]}, with {variable}"
            yield label, partial(with_model, host, server, row.models)
        else:  # a gateway, or a provider whose models only its list can tell
            yield f"{endpoint.host}, with {variable}", partial(with_model, host, server)
    with suppress(VivaceError):
        endpoint = KnownServer(options).setup(PLACEHOLDER_MODEL, {}).endpoint
        if endpoint.base_url not in offered:
            label = (
                f"The {'key' if endpoint.api_key else 'server'} that was found ({endpoint.host})"
            )
            yield label, partial(with_model, host, KnownServer(options))


def _ports(env: Mapping[str, str], host: Host) -> list[int]:
    """Returns the ports on which to look for a server."""
    if PORTS_VARIABLE in env:
        words = env[PORTS_VARIABLE].replace(",", " ").split()
    else:
        moved_ollama = re.findall(r":(\d+)/?$", env.get("OLLAMA_HOST", ""))
        words = [*moved_ollama, *map(str, table.LOCAL_PORTS.values())]
    ports = {word: re.fullmatch(r"[0-9]{1,5}", word) and 0 < int(word) < 2**16 for word in words}
    if wrong := ", ".join(word for word, is_port in ports.items() if not is_port):
        host.warn(f"No server is looked for on {wrong}, which is not a port.")
    return [int(word) for word, is_port in ports.items() if is_port]


async def _probe(host: Host, port: int) -> tuple[str, str, str] | None:
    """Returns the label, URL and best model of the server on a port, if one is there."""
    endpoint = Endpoint(f"http://127.0.0.1:{port}/v1", PLACEHOLDER_MODEL)  # no key and no proxy
    with suppress(VivaceError, TimeoutError):
        async with asyncio.timeout(PROBE_TIMEOUT_S):
            served = await served_models(endpoint)
            known = await recognise(endpoint, served)
            name = f"{known.software.name if known else 'The server'} on port {port}"
            if best := _best_for_code(list(served)):
                return f"{name}: {best}", endpoint.base_url, best
            if known:
                host.say(f"{name} has no chat model of its own. Download one in it first.")
    return None


def _best_for_code(names: list[str]) -> str | None:
    usable = [name for name in names if not re.search(NEVER_OFFERED, name.lower())]
    ranked = (name for kind in GOOD_AT_CODE for name in usable if re.search(kind, name.lower()))
    return next(ranked, None)
