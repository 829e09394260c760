"""Which server and model the flags, the environment and the settings name."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from vivace.config.load import Config
from vivace.config.schema import GenerationConfig, ProviderEntry
from vivace.core.errors import ConfigError, VivaceError
from vivace.models.endpoint import Endpoint, Network, Patience

DEFAULT_BASE_URL = "https://api.openai.com/v1"


class NoModelError(VivaceError):
    def __init__(self) -> None:
        super().__init__(
            "No model is set. Set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL, "
            "or run `vivace --local` for a model on this machine."
        )


class ModelChoice(Struct, frozen=True):
    """From flags. These beat the environment, which beats the settings."""

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None


def find_endpoint(config: Config, choice: ModelChoice) -> Endpoint:
    settings, env = config.settings, config.env
    model = choice.model or _first(env, "OPENAI_MODEL", "QWEN_MODEL") or settings.model.name
    if not model:
        raise NoModelError
    auth = settings.security.auth
    base_url = choice.base_url or _first(env, "OPENAI_BASE_URL") or auth.base_url
    api_key = choice.api_key or _first(env, "OPENAI_API_KEY") or auth.api_key
    generation = settings.model.generation_config
    if entry := _provider_entry(config, model):
        generation = entry.generation_config
        if entry.base_url and entry.base_url != base_url:
            base_url, api_key = entry.base_url, choice.api_key  # a key goes only to its own server
        api_key = _first(env, entry.env_key or "") or api_key
    if not base_url and not api_key:
        raise NoModelError
    endpoint = Endpoint(
        _checked_url(base_url or DEFAULT_BASE_URL),
        model,
        _checked_header("The API key", api_key or ""),
        generation.context_window_size or 200_000,
        generation.sampling_params | generation.extra_body,
        {name: _checked_header(name, value) for name, value in generation.custom_headers.items()},
        _patience(generation, env),
    )
    return replace(endpoint, network=_network(config, endpoint))


def _provider_entry(config: Config, model: str) -> ProviderEntry | None:
    settings = config.settings
    entries = [
        entry
        for provider, entries in settings.model_providers.items()
        if settings.provider_protocol.get(provider, provider) == "openai"
        for entry in entries
        if entry.id == model
    ]
    return min(entries, key=lambda e: e.base_url != settings.model.base_url, default=None)


def _patience(generation: GenerationConfig, env: Mapping[str, str]) -> Patience:
    def seconds(milliseconds: int | None, variable: str, default: float | None) -> float | None:
        if milliseconds is None:
            milliseconds = whole_number(env, variable)
        return default if milliseconds is None else milliseconds / 1000

    usual = Patience()
    return Patience(
        seconds(generation.timeout, "QWEN_CODE_API_TIMEOUT_MS", usual.first_event_s) or None,
        seconds(generation.stream_idle_timeout_ms, "QWEN_STREAM_IDLE_TIMEOUT_MS", usual.stall_s)
        or None,
        usual.retries if generation.max_retries is None else generation.max_retries,
        seconds(generation.retry_initial_delay_ms, "", usual.first_delay_s) or 0,
        seconds(generation.retry_max_delay_ms, "", usual.max_delay_s) or 0,
    )


def _network(config: Config, endpoint: Endpoint) -> Network:
    env, scheme = config.env, urlsplit(endpoint.base_url).scheme
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    # A proxy that was set for the internet cannot reach this machine's loopback.
    proxy = config.settings.proxy or (None if endpoint.is_loopback else _first(env, *names))
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    return Network(proxy, _first(env, "no_proxy", "NO_PROXY"), _first(env, "NODE_EXTRA_CA_CERTS"))


def whole_number(env: Mapping[str, str], name: str) -> int | None:
    text = _first(env, name)
    if text and not (text.isascii() and text.isdigit()):
        raise ConfigError(f"{name} must be a whole number, not {text!r}.")
    return int(text) if text else None


def _first(env: Mapping[str, str], *names: str) -> str | None:
    return next(filter(None, (env.get(name, "").strip() for name in names)), None)


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ConfigError(f"The base URL must look like https://host/v1, not {url!r}.")
    return url.rstrip("/").removesuffix("/chat/completions")


def _checked_header(name: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ConfigError(f"{name} has a character that cannot be sent in an HTTP header.")
    return value
