"""The table of providers, and how settings and variables refer to them.

To add a provider, add a row to PROVIDERS. If its server differs from its API's defaults, also add a
row to `models/quirks_table.py`. A new API needs an adapter, named in `models/wire.py`.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from vivace.config.schema import ProviderEntry, Settings
from vivace.core.errors import ConfigError, SignInUnsupportedError
from vivace.models.endpoint import Api
from vivace.providers.connection import first


class Provider(Struct, frozen=True):
    """A service that serves models. Only its name, API and URL are required."""

    name: str  # as first-run setup shows it
    api: Api
    url: str
    key_variable: str = ""  # its value is sent only to this provider
    # The auth types for which this provider is the default server. They share these variables.
    auth_types: tuple[Api, ...] = ()
    url_variable: str = ""
    model_variables: tuple[str, ...] = ()
    otel_name: str = ""  # `gen_ai.provider.name` in spans of its auth types
    is_in_setup: bool = True


class ListedModel(Struct, frozen=True):
    """An entry of the `modelProviders` setting, with the API that serves it."""

    api: Api
    entry: ProviderEntry


OPENAI = Provider(
    "OpenAI",
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    auth_types=("openai", "openai-responses"),
    url_variable="OPENAI_BASE_URL",
    model_variables=("OPENAI_MODEL", "QWEN_MODEL"),
    otel_name="openai",
)
ANTHROPIC = Provider(
    "Anthropic",
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_API_KEY",
    auth_types=("anthropic",),
    url_variable="ANTHROPIC_BASE_URL",
    model_variables=("ANTHROPIC_MODEL",),
    otel_name="anthropic",
)
GEMINI = Provider(
    "Gemini",
    "gemini",
    "https://generativelanguage.googleapis.com",
    "GEMINI_API_KEY",
    auth_types=("gemini",),
    url_variable="GEMINI_BASE_URL",
    model_variables=("GEMINI_MODEL",),
    otel_name="gcp.gemini",
    is_in_setup=False,
)
# In the order in which first-run setup lists them.
PROVIDERS = (
    Provider("DashScope (China)", "openai", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
    Provider(
        "DashScope (international)",
        "openai",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    ),
    Provider("Coding Plan (China)", "openai", "https://coding.dashscope.aliyuncs.com/v1"),
    Provider(
        "Coding Plan (international)", "openai", "https://coding-intl.dashscope.aliyuncs.com/v1"
    ),
    OPENAI,
    ANTHROPIC,
    GEMINI,
    Provider("DeepSeek", "openai", "https://api.deepseek.com/v1"),
    Provider("OpenRouter", "openai", "https://openrouter.ai/api/v1"),
)
# Servers that users run themselves, by their default port. All speak chat completions.
LOCAL_PORTS = {"Ollama": 11434, "llama.cpp": 8080, "vLLM": 8000, "LM Studio": 1234}
AUTH_TYPES = {name: provider for provider in PROVIDERS for name in provider.auth_types}
UNSUPPORTED = {
    "qwen-oauth": "Vivace cannot sign in with Qwen OAuth. Set OPENAI_BASE_URL, OPENAI_API_KEY and "
    "OPENAI_MODEL for DashScope or its Coding Plan, and pass --auth-type openai or set "
    "security.auth.selectedType to openai.",
    "vertex-ai": "Vivace cannot sign in to Vertex AI. Set GEMINI_API_KEY and GEMINI_MODEL, and "
    "pass --auth-type gemini or set security.auth.selectedType to gemini.",
}


def checked_api(auth_type: str) -> Api:
    for api in AUTH_TYPES:
        if api == auth_type:
            return api
    if auth_type in UNSUPPORTED:
        raise SignInUnsupportedError(UNSUPPORTED[auth_type])
    raise ConfigError(f"{auth_type!r} is not an auth type. They are: {', '.join(AUTH_TYPES)}.")


def split_selector(name: str) -> tuple[str | None, str]:
    """Splits `authType:id`. Other colons belong to the id, as in `qwen3:8b`."""
    kind, colon, model = name.partition(":")
    return (kind, model) if colon and (kind in AUTH_TYPES or kind in UNSUPPORTED) else (None, name)


def inferred_type(env: Mapping[str, str]) -> str:
    """Returns the auth type that the environment implies, in Qwen Code's order of precedence."""

    def is_set(provider: Provider) -> bool:
        return bool(first(env, provider.key_variable) and first(env, *provider.model_variables))

    has_vertex = first(env, "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT") and first(env, "GOOGLE_MODEL")
    implied = {
        "qwen-oauth": first(env, "QWEN_OAUTH"),
        "openai": is_set(OPENAI) and first(env, OPENAI.url_variable),
        "gemini": is_set(GEMINI),
        "vertex-ai": has_vertex,
        "anthropic": is_set(ANTHROPIC),
    }
    return next((kind for kind, is_implied in implied.items() if is_implied), "openai")


def listed_models(settings: Settings) -> Iterator[ListedModel]:
    for name, entries in settings.model_providers.items():
        if (kind := settings.provider_protocol.get(name, name)) not in AUTH_TYPES:
            continue
        api = checked_api(kind)
        for entry in entries:
            if entry.image_only or entry.realtime_only:
                continue
            if entry.wire_api and AUTH_TYPES[api] is OPENAI:
                yield ListedModel(
                    "openai-responses" if entry.wire_api == "responses" else "openai", entry
                )
            else:
                yield ListedModel(api, entry)


def unmapped_providers(settings: Settings) -> Iterator[str]:
    """Yields a warning for each key of `modelProviders` whose API is unknown."""
    for provider in settings.model_providers:
        if settings.provider_protocol.get(provider, provider) not in AUTH_TYPES:
            yield (
                f"The models of the provider {provider!r} are skipped: "
                f"providerProtocol must map it to one of {', '.join(AUTH_TYPES)}."
            )
