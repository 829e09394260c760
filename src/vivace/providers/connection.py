"""Reads the settings for a chosen server: body fields, headers, timeouts, proxy and TLS."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec.structs import replace

from vivace.config.load import Config
from vivace.config.schema import GenerationConfig
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.models.endpoint import (
    DEFAULT_WINDOW,
    THINKING_S,
    AuthType,
    Endpoint,
    Network,
    RetryPolicy,
    public_url,
)
from vivace.models.quirks_table import quirks_of, usual_window
from vivace.providers.pricing import price_at
from vivace.store import debug_log

OLLAMA_PORT = 11434
HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"


def connection(
    endpoint: Endpoint, generation: GenerationConfig, config: Config, *, is_insecure: bool
) -> Endpoint:
    """Completes an endpoint that has its URL, model, key and API."""
    debug_log.hide(endpoint, generation)
    for name, value in {"The API key": endpoint.api_key, **generation.custom_headers}.items():
        if not (value.isascii() and value.isprintable()):
            raise ConfigError(f"{name} has a character that cannot be sent in an HTTP header.")
    for name in generation.custom_headers:
        if not re.fullmatch(HEADER_NAME, name, re.ASCII):
            raise ConfigError(f"customHeaders has {name!r}, which cannot name an HTTP header.")
    quirks = _quirks(generation)
    row = quirks.pop("row", None)
    endpoint = replace(
        endpoint,
        headers=generation.custom_headers,
        retry_policy=_retry_policy(generation, config.env),
        network=network_for(config, endpoint, is_insecure),
        row=str(row) if row else endpoint.row,
        quirks=quirks,
        max_output_tokens=whole_number(config.env, "QWEN_CODE_MAX_OUTPUT_TOKENS"),
        price=price_at(config, endpoint),
    )
    is_sized = generation.context_window_size or quirks_of(endpoint).context_window
    if urlsplit(endpoint.base_url).port == OLLAMA_PORT and not is_sized:
        config.warn(
            "Ollama may keep as few as 4,096 tokens, and cuts a longer prompt silently. Run /auth "
            "so that Vivace asks it, or set generationConfig.contextWindowSize."
        )
    sampling = dict(generation.sampling_params)
    # Qwen Code's settings often have it, and there it is not sent to Gemini either.
    if endpoint.api == "gemini" and sampling.pop("repetition_penalty", None):
        config.warn(f"repetition_penalty is left out, as {endpoint.model} has no such setting.")
    if "max_tokens" in sampling:  # each API has its own name for it
        sampling[quirks_of(endpoint).output_cap] = sampling.pop("max_tokens")
    return replace(
        endpoint,
        effort=_effort(endpoint, generation, config),
        extra_body=sampling | generation.extra_body,
        context_window=generation.context_window_size or usual_window(endpoint) or DEFAULT_WINDOW,
    )


def checked_url(url: str, api: AuthType) -> str:
    """Validates a base URL, and normalises it to the root of the API."""
    base, mark, query = url.strip().partition("?")
    if not _is_url(base, "http", "https"):
        raise ConfigError(f"The base URL must look like https://host/v1, not {public_url(url)!r}.")
    base = re.sub(r"/(chat/completions|responses|messages)$", "", base.rstrip("/"))
    if api == "anthropic":
        base = base.removesuffix("/v1") + "/v1"
    elif api == "gemini" and not urlsplit(base).path:
        base += "/v1beta"
    return base + mark + query


def whole_number(env: Mapping[str, str], name: str) -> int | None:
    """Reads a variable as a whole number. Returns None if it is not set."""
    text = first(env, name)
    if text and not (text.isascii() and text.isdigit()):
        raise ConfigError(f"{name} must be a whole number, not {text!r}.")
    return int(text) if text else None


def first(env: Mapping[str, str], *names: str) -> str | None:
    """Returns the value of the first of these variables that is not blank."""
    return next(filter(None, (env.get(name, "").strip() for name in names)), None)


def _is_on(env: Mapping[str, str], name: str) -> bool:
    return env.get(name, "").strip().lower() in ("1", "true")


def _is_url(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _quirks(generation: GenerationConfig) -> Json:
    implied: Json = {}
    if not generation.enable_cache_control:
        implied["marksCache"] = False
    if "image" in generation.modalities:
        implied["takesImages"] = generation.modalities["image"]
    stated = generation.quirks
    return implied | ({"row": stated} if isinstance(stated, str) else stated)


def _effort(endpoint: Endpoint, generation: GenerationConfig, config: Config) -> str | None:
    if generation.reasoning is False:
        if quirks_of(endpoint).no_thinking:
            return "none"
        config.warn(
            f"reasoning is false, but no switch is known for the server of {endpoint.model}, so it "
            "may still think. Name the server's row, or its noThinking, in generationConfig.quirks."
        )
        return None
    own = generation.reasoning.get("effort") if isinstance(generation.reasoning, dict) else None
    return config.settings.model.reasoning_effort or (own and str(own))


def _retry_policy(generation: GenerationConfig, env: Mapping[str, str]) -> RetryPolicy:
    def seconds(milliseconds: int | None, variable: str, default: float | None) -> float | None:
        if milliseconds is None:
            milliseconds = whole_number(env, variable)
        return default if milliseconds is None else milliseconds / 1000

    usual = RetryPolicy()
    stall_s = seconds(generation.stream_idle_timeout_ms, "QWEN_STREAM_IDLE_TIMEOUT_MS", None)
    return RetryPolicy(
        seconds(generation.timeout, "QWEN_CODE_API_TIMEOUT_MS", usual.first_event_s) or None,
        usual.stall_s if stall_s is None else stall_s or None,
        usual.retries if generation.max_retries is None else generation.max_retries,
        seconds(generation.retry_initial_delay_ms, "", usual.first_delay_s) or 0,
        seconds(generation.retry_max_delay_ms, "", usual.max_delay_s) or 0,
        _is_on(env, "QWEN_CODE_UNATTENDED_RETRY"),
        THINKING_S if stall_s is None else 0,
    )


def network_for(config: Config, endpoint: Endpoint, is_insecure: bool) -> Network:
    env, scheme = config.env, urlsplit(endpoint.base_url).scheme
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    # A proxy that was set for the internet cannot reach this machine's loopback.
    proxy = config.settings.proxy or (None if endpoint.is_loopback else first(env, *names))
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    debug_log.hide(proxy)
    if proxy and not _is_url(proxy, "http", "https", "socks5", "socks5h"):
        raise ConfigError(f"The proxy must look like http://host:port, not {public_url(proxy)!r}.")
    ca_files = (first(env, name) for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"))
    return Network(
        proxy,
        first(env, "no_proxy", "NO_PROXY"),
        tuple(filter(None, ca_files)) if scheme == "https" or endpoint.cloud else (),  # to sign in
        is_insecure or config.is_insecure or _is_on(env, "QWEN_TLS_INSECURE"),
    )
