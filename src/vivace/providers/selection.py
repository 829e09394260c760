"""Chooses the server and model from the flags, the environment and the settings."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from vivace.config.load import Config
from vivace.config.schema import GenerationConfig, ProviderEntry
from vivace.core.errors import ConfigError, VivaceError
from vivace.models.endpoint import Api, AuthType, CloudName, Endpoint
from vivace.models.quirks_table import usual_window
from vivace.providers.connection import checked_url, connection, first
from vivace.providers.pricing import price_at
from vivace.providers.table import (
    AUTH_TYPES,
    OPENAI,
    PROVIDERS,
    ListedModel,
    Provider,
    checked_api,
    found_variable,
    inferred_type,
    listed_models,
    split_selector,
    unmapped_providers,
)
from vivace.store import debug_log

MAX_FALLBACKS = 3
CLOUD_DOMAINS = (".azure.com", ".api.aws", ".amazonaws.com")
CLOUDS: Final = ("vertex-ai", "bedrock", "azure")


class NoModelError(VivaceError):
    """Nothing names a model and its server. The message says how to use any key that is set."""

    def __init__(self, env: Mapping[str, str]) -> None:
        lines = [
            "No model is set. Set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL, "
            "or run `vivace --local` for a model on this machine."
        ]
        if found := [_how_to_use(row, env) for row in PROVIDERS if found_variable(row, env)]:
            lines += ["To use what is set, run `vivace` once and choose from its list, or:", *found]
        super().__init__("\n".join(lines))


def _how_to_use(row: Provider, env: Mapping[str, str]) -> str:
    is_elsewhere = first(env, row.url_variable)  # a gateway has models of its own
    model = row.models[0] if row.models and not is_elsewhere else "ID"
    server = f"--auth-type {row.api}" if row.auth_types else f"--openai-base-url {row.url}"
    return f"  for {row.name}, with {found_variable(row, env)}, add {server} --model {model}"


class ModelChoice(Struct, frozen=True):
    """The model flags. They override the environment, which overrides the settings."""

    model: str | None = None
    base_url: str | None = None  # this and the key are for OpenAI's two APIs only
    api_key: str | None = None
    auth_type: str | None = None
    is_insecure: bool = False

    def __repr__(self) -> str:
        """Omits the key."""
        return f"ModelChoice({self.model!r}, auth_type={self.auth_type!r})"


def find_endpoint(config: Config, choice: ModelChoice) -> Endpoint:
    settings, env = config.settings, config.env
    listed_keys = [env.get(one.entry.env_key or "") for one in listed_models(settings)]
    debug_log.hide({"keys": listed_keys})
    config.warnings.extend(
        text for text in unmapped_providers(settings) if text not in config.warnings
    )
    explicit_type = _split(config, choice.model or "", choice.base_url)[0] or choice.auth_type
    kind = explicit_type or settings.security.auth.selected_type or inferred_type(env)
    if choice.base_url and not explicit_type and kind != "openai-responses":
        kind = "openai"
    api = checked_api(kind)
    name = choice.model or first(env, *AUTH_TYPES[api].model_variables) or settings.model.name
    selector, model = _split(config, name or "", choice.base_url)
    if not model:
        raise NoModelError(config.env)
    api = checked_api(selector or api)
    is_api_fixed = bool(selector or explicit_type or choice.base_url)
    listed = _best_entry(config, model, api, settings.model.base_url, is_api_fixed=is_api_fixed)
    return _endpoint(config, choice, api, model, listed)


def endpoint_named(config: Config, name: str, current: Endpoint) -> Endpoint:
    """Resolves an id or `authType:id`.

    An id with no entry is assumed to be on the current server.
    """
    selector, model = _split(config, name.strip())
    if not model:
        raise ConfigError(f"{name!r} names no model.")
    current_type = current.auth_type or current.api
    api = checked_api(selector or current_type)
    if (api, model) == (current_type, current.model):
        return current
    url = (current.cloud and current.cloud.named_url) or current.base_url
    listed = _best_entry(config, model, api, url, is_api_fixed=bool(selector))
    if listed or AUTH_TYPES[api] is not AUTH_TYPES[current_type] or api in CLOUDS:
        choice = ModelChoice(is_insecure=current.network.is_insecure)
        return _endpoint(config, choice, api, model, listed, current)
    moved = replace(current, api=current.api if api == current_type else api, model=model)
    moved = replace(moved, price=price_at(config, moved), is_priority=False)
    window = config.settings.model.generation_config.context_window_size
    if not current.is_loopback:  # there the server sets the window, whatever the model could take
        window = window or usual_window(moved)
    return replace(moved, context_window=window or current.context_window)


def fallback_endpoints(config: Config, current: Endpoint) -> list[Endpoint]:
    found = (endpoint_named(config, name, current) for name in _fallback_names(config))
    others = [endpoint for endpoint in found if endpoint is not current]
    if unused := ", ".join(endpoint.model for endpoint in others[MAX_FALLBACKS:]):
        config.warn(f"Only the first {MAX_FALLBACKS} fallback models are used, and not {unused}.")
    return others[:MAX_FALLBACKS]


def known_models(config: Config) -> list[str]:
    """Lists the configured models. An id that several APIs serve gets an `authType:` prefix."""
    settings = config.settings
    pairs = dict.fromkeys((one.api, one.entry.id) for one in listed_models(settings))
    counts = Counter(model for _, model in pairs)
    names = [f"{api}:{model}" if counts[model] > 1 else model for api, model in pairs]
    others = [settings.model.name, settings.fast_model, *_fallback_names(config)]
    return list(dict.fromkeys(names + [name for name in others if name and name not in counts]))


def _split(config: Config, name: str, base_url: str | None = None) -> tuple[str | None, str]:
    """Splits `authType:id`, unless it is a gateway's own id, such as `azure:gpt-4o`."""
    selector, model = split_selector(name)
    if selector not in CLOUDS:
        return selector, model
    auth, listed = config.settings.security.auth, list(listed_models(config.settings))
    is_listed = name in (first(config.env, "OPENAI_MODEL"), *(one.entry.id for one in listed))
    has_gateway = base_url or first(config.env, "OPENAI_BASE_URL") or auth.base_url
    uses_cloud = selector in (auth.selected_type, *(one.api for one in listed))
    return (None, name) if is_listed or (has_gateway and not uses_cloud) else (selector, model)


def _fallback_names(config: Config) -> list[str]:
    names = map(str.strip, config.settings.model_fallbacks.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _best_entry(
    config: Config, model: str, api: AuthType, url: str | None, *, is_api_fixed: bool
) -> ListedModel | None:
    """Finds the best `modelProviders` entry for an id.

    Unless `is_api_fixed` is set, the entry may belong to another provider than `api`.
    """

    def distance(one: ListedModel) -> tuple[bool, bool, bool]:
        is_elsewhere = (one.entry.base_url or "").rstrip("/") != (url or "").rstrip("/")
        return AUTH_TYPES[one.api] is not AUTH_TYPES[api], is_elsewhere, one.api != api

    same_id = (one for one in listed_models(config.settings) if one.entry.id == model)
    best = min(same_id, key=distance, default=None)
    return None if best and is_api_fixed and AUTH_TYPES[best.api] is not AUTH_TYPES[api] else best


def _endpoint(
    config: Config,
    choice: ModelChoice,
    api: AuthType,
    model: str,
    listed: ListedModel | None,
    current: Endpoint | None = None,
) -> Endpoint:
    api, entry = (listed.api, listed.entry) if listed else (api, None)
    if api in CLOUDS:
        return _cloud_endpoint(config, choice, api, model, entry, current)
    provider, servers = AUTH_TYPES[api], _servers(config, choice, api)
    default_url = next((url for url, _ in servers if url), None)
    named_url = (entry and entry.base_url) or default_url
    url = checked_url(named_url or provider.url, api)
    keys = [first(config.env, entry.env_key or "") if entry else None]
    if provider is OPENAI:
        keys.append(choice.api_key)
    own_keys = [
        first(config.env, row.key_variable)
        for row in PROVIDERS
        if row.key_variable and not row.auth_types and checked_url(row.url, row.api) == url
    ]
    if choice.base_url and any(own_keys):  # a key with no server of its own is then another's
        servers = [(own, key) for own, key in servers if own]
    # A key goes only to the server that was named with it, or else to the default one.
    keys += [
        k for own, k in servers if k and checked_url(own or default_url or provider.url, api) == url
    ]
    if current and current.base_url == url:
        keys.append(current.api_key)
    endpoint = Endpoint(url, model, next(filter(None, keys + own_keys), ""), api=api)
    endpoint = replace(endpoint, keeps_api=bool(entry and entry.wire_api))
    token = None if entry and entry.env_key else _token(provider, endpoint, config.env)
    if not endpoint.api_key and entry and entry.env_key and not endpoint.is_loopback:
        raise ConfigError(f"{entry.env_key} is not set. It holds the key for {model}.")
    if not (endpoint.api_key or token or named_url):
        if api == "openai" and not current:
            raise NoModelError(config.env)
        raise ConfigError(f"{provider.key_variable} is not set. It holds the key for {model}.")
    generation = entry.generation_config if entry else config.settings.model.generation_config
    if token:
        headers = {"Authorization": f"Bearer {token}"} | generation.custom_headers
        generation = replace(generation, custom_headers=headers)
    endpoint = _adapted(endpoint, entry, generation, config.env)
    return connection(endpoint, generation, config, is_insecure=choice.is_insecure)


def _adapted(
    endpoint: Endpoint,
    entry: ProviderEntry | None,
    generation: GenerationConfig,
    env: Mapping[str, str],
) -> Endpoint:
    """Picks one of Gemini's two APIs, or recognises a cloud's host."""
    if endpoint.api == "gemini":
        from vivace.providers.gemini import on_gemini

        return on_gemini(endpoint, _wire_api(entry), generation)
    if endpoint.host.endswith(CLOUD_DOMAINS):
        from vivace.providers.clouds import with_cloud_of_host

        return with_cloud_of_host(endpoint, env)
    return endpoint


def _cloud_endpoint(
    config: Config,
    choice: ModelChoice,
    name: CloudName,
    model: str,
    entry: ProviderEntry | None,
    current: Endpoint | None,
) -> Endpoint:
    """Like `_endpoint`, but no key is needed, and the URL and the API depend on the model."""
    from vivace.providers.clouds import on_cloud
    from vivace.providers.gemini import GEMINI_HOST

    servers = _servers(config, choice, name)
    default_url = next((url for url, _ in servers if url), "")
    url, keys = (entry and entry.base_url) or default_url, []
    generation = entry.generation_config if entry else config.settings.model.generation_config
    if entry and entry.env_key:
        if not (key := first(config.env, entry.env_key)) and not _can_do_without(entry, name):
            raise ConfigError(f"{entry.env_key} is not set. It holds the key for {model}.")
        keys.append(key)
    if name == "vertex-ai" and _host(url) == GEMINI_HOST:  # it serves no Vertex AI
        config.warn(f"{model} is on Vertex AI, so its base URL at {GEMINI_HOST} is not used.")
        url = default_url = ""
    if not entry and current and current.cloud and current.auth_type == name:
        url, keys = current.cloud.named_url, [current.api_key]
        generation = replace(generation, custom_headers=current.headers)
    # A key goes only to the host that was named with it, or else to the default one.
    keys += [key for own, key in servers if _host(own or default_url) == _host(url)]
    asked = Endpoint(url, model, next(filter(None, keys), ""))
    endpoint = on_cloud(name, asked, _wire_api(entry), config.env)
    return connection(endpoint, generation, config, is_insecure=choice.is_insecure)


def _can_do_without(entry: ProviderEntry, name: CloudName) -> bool:
    """Whether the entry names only the cloud's usual key, for which signing in can stand."""
    return entry.env_key == AUTH_TYPES[name].key_variable


def _host(url: str) -> str:
    return url.strip().partition("://")[2].partition("/")[0].lower()


def _wire_api(entry: ProviderEntry | None) -> Api | None:
    if not (entry and entry.wire_api):
        return None
    return "openai-responses" if entry.wire_api == "responses" else "openai"


def _token(provider: Provider, endpoint: Endpoint, env: Mapping[str, str]) -> str | None:
    """Returns the environment's bearer token, if it is meant for this endpoint's server."""
    gateway = first(env, provider.url_variable)
    token = first(env, provider.token_variable)
    if not token or checked_url(gateway or provider.url, endpoint.api) != endpoint.base_url:
        return None
    return token if gateway or not endpoint.api_key else None


def _servers(
    config: Config, choice: ModelChoice, api: AuthType
) -> list[tuple[str | None, str | None]]:
    """Returns the URL and key that each source gives for this API, highest priority first."""
    provider, auth = AUTH_TYPES[api], config.settings.security.auth
    url = first(config.env, provider.url_variable, provider.sdk_url_variable)
    servers = [(url, first(config.env, provider.key_variable))]
    if provider is OPENAI:
        servers.insert(0, (choice.base_url, None))
    if (auth.selected_type or "openai") in provider.auth_types:
        servers.append((auth.base_url, auth.api_key))
    return servers
