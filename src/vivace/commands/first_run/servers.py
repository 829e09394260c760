"""First-run setup for a model on a server: which server, which model, and what it says of both."""

from collections.abc import Mapping, Sequence

from vivace.commands.first_run.entries import KnownServer, NewServer, Server
from vivace.commands.first_run.steps import (
    Setup,
    StepCancelled,
    cancellable,
    check_model,
    or_cancel,
)
from vivace.core.messages import Json
from vivace.models.anthropic import MAX_TOKENS
from vivace.models.catalogue import DEAR_PROMPT_TOKENS
from vivace.models.endpoint import Endpoint, public_url
from vivace.models.listing import ServedModel, served_models
from vivace.models.self_hosted import SelfHosted, recognise
from vivace.providers import table
from vivace.providers.connection import checked_url
from vivace.runtime.command import Host
from vivace.runtime.options import Options, config_for

PLACEHOLDER_MODEL = "?"  # until the user has chosen one


def server_of(options: Options, row: table.Provider) -> Server:
    """Returns a provider's server, with the credentials that the environment holds for it."""
    if row.auth_types:
        return KnownServer(options, row.api)
    return NewServer(options, row.api, checked_url(row.url, row.api), key_variable=row.key_variable)


async def provider(options: Options, host: Host) -> Setup:
    """Asks for a hosted provider, its key and a model."""
    known = table.PROVIDERS
    names = [row.name for row in known]
    chosen = or_cancel(await host.choose("Which provider?", [*names, "Another, with OpenAI's API"]))
    if chosen < len(known):
        row = known[chosen]
    else:
        url = or_cancel(await host.ask("Its base URL, such as https://host/v1:"))
        row = table.Provider("", "openai", checked_url(url, "openai"))
    if not row.url:  # a cloud, whose own variables and files say where it is and who signs in
        return await with_model(host, server_of(options, row), row.models, asks=True)
    if variable := table.found_variable(row, config_for(options).env):
        choices = [f"The one in {variable}", "Another"]
        if not or_cancel(await host.choose("Which key?", choices)):
            return await with_model(host, server_of(options, row), row.models, asks=True)
    url = checked_url(row.url, row.api)
    key = or_cancel(await host.ask(f"The API key for {public_url(url)}:", is_secret=True))
    return await with_model(host, NewServer(options, row.api, url, key), row.models, asks=True)


async def local_server(options: Options, host: Host) -> Setup:
    """Asks for a server that the user runs, and a model."""
    names = [f"{name} (port {port})" for name, port in table.LOCAL_PORTS.items()]
    chosen = or_cancel(await host.choose("Which server?", [*names, "Another port or address"]))
    if chosen < len(names):
        address = str(list(table.LOCAL_PORTS.values())[chosen])
    else:
        address = or_cancel(await host.ask("Its port, or its base URL:"))
    url = checked_url(_as_url(address), "openai")
    return await with_model(host, NewServer(options, "openai", url))


def _as_url(address: str) -> str:
    address = f"127.0.0.1:{address}" if address.isdigit() else address.rstrip("/")
    url = address if "://" in address else f"http://{address}"
    return url if url.count("/") > 2 else f"{url}/v1"


async def with_model(
    host: Host, server: Server, preferred: Sequence[str] = (), *, asks: bool = False
) -> Setup:
    """Takes the first preferred model that the server has, or asks for one, and tests it."""
    endpoint = server.setup(PLACEHOLDER_MODEL, {}).endpoint
    served = await cancellable(
        host, f"Asking {endpoint.host} for its models", served_models(endpoint)
    )
    good = [name for name in preferred if name in served or not served]
    if len(served) == 1 or (good and not asks):
        return await tested(host, server, [*good, *served][0], served)
    if endpoint.auth_type == "azure":
        host.say("On Azure, a model's id is the name that you gave its deployment.")
    current = config_for(server.options).settings.model.name
    rest = sorted(served or filter(None, [current]), key=lambda name: (name != current, name))
    model = await pick_model(host, list(dict.fromkeys([*good, *rest])))
    return await tested(host, server, model, served)


async def pick_model(host: Host, names: list[str]) -> str:
    chosen = or_cancel(await host.choose("Which model?", [*names, "Another"])) if names else 0
    if not (name := names[chosen] if chosen < len(names) else await host.ask("The model's id:")):
        raise StepCancelled
    return name


async def tested(
    host: Host, server: Server, model: str, served: Mapping[str, ServedModel]
) -> Setup:
    """Tests a model, and returns its setup with the row and the window that the server reports."""
    setup = server.setup(model, {})
    endpoint = setup.endpoint
    if limits := _limits(served.get(model, ServedModel(model)), endpoint):
        setup = server.setup(model, limits)

    async def ask_server() -> SelfHosted | None:
        if not served:
            return None
        return await cancellable(host, f"Asking {endpoint.host}", recognise(endpoint, served))

    if own := await ask_server():
        setup = server.setup(model, _quirks(own))
    await check_model(host, setup.endpoint, config_for(server.options).env)
    if own:
        own = await ask_server() or own  # the test has loaded the model, which fixes its window
        setup = server.setup(model, _quirks(own))
        if own.warning:
            host.warn(own.warning)
        elif not own.window:
            host.warn(
                f"{own.software.name} did not tell its window, so Vivace counts on "
                f"{setup.endpoint.context_window:,} tokens. contextWindowSize corrects that."
            )
        return setup
    return setup


def _limits(listed: ServedModel, endpoint: Endpoint) -> Json:
    """Returns a generationConfig with the list's limits, where Vivace would assume others."""
    limits: Json = {}
    window = listed.window
    if window and endpoint.context_window == DEAR_PROMPT_TOKENS:  # a limit that saves money
        window = min(window, DEAR_PROMPT_TOKENS)
    if window and window != endpoint.context_window:
        limits["contextWindowSize"] = window
    if endpoint.api == "anthropic" and 0 < (listed.max_tokens or 0) < MAX_TOKENS:
        limits["samplingParams"] = {"max_tokens": listed.max_tokens}
    return limits


def _quirks(own: SelfHosted) -> Json:
    """Returns a generationConfig. The window is a quirk, so that `contextWindowSize` beats it."""
    known = {"row": own.software.row, "contextWindow": own.window}
    quirks = {name: value for name, value in known.items() if value}
    return {"quirks": quirks} if quirks else {}
