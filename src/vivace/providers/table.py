"""The table of providers, and how settings and variables refer to them.

To add a provider, add a row to PROVIDERS. If its server differs from its API's defaults, also add a
row to `models/quirks_table.py`. A new API needs an adapter, named in `models/wire.py`.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from vivace.config.schema import ProviderEntry, Settings
from vivace.core.errors import ConfigError, SignInUnsupportedError
from vivace.models.endpoint import AuthType
from vivace.providers.connection import OLLAMA_PORT, first


class Provider(Struct, frozen=True):
    """A service that serves models. Only its name, API and URL are required."""

    name: str  # as first-run setup shows it
    api: AuthType  # for a cloud its own name, since each model there has its API
    url: str
    key_variable: str = ""  # its value is sent only to this provider
    models: tuple[str, ...] = ()  # good ones for coding, best first; setup offers the first
    token_variable: str = ""  # holds a bearer token, which gateways ask for in place of a key
    # The auth types for which this provider is the default server. They share these variables.
    auth_types: tuple[AuthType, ...] = ()
    url_variable: str = ""
    sdk_url_variable: str = ""  # a second name, which Qwen Code reads through the vendor's SDK
    model_variables: tuple[str, ...] = ()
    otel_name: str = ""  # `gen_ai.provider.name` in spans of its auth types
    sign_in_variables: tuple[str, ...] = ()  # any of them suggests a cloud account with no key


class ListedModel(Struct, frozen=True):
    """An entry of the `modelProviders` setting, with the API that serves it."""

    api: AuthType
    entry: ProviderEntry


OPENAI = Provider(
    "OpenAI",
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    ("gpt-6.2-sol", "gpt-6-sol", "gpt-5.6"),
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
    ("claude-sonnet-5-5", "claude-sonnet-5", "claude-sonnet-4-6"),
    token_variable="ANTHROPIC_AUTH_TOKEN",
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
    ("gemini-3.8-flash", "gemini-flash-latest"),
    auth_types=("gemini",),
    url_variable="GEMINI_BASE_URL",
    sdk_url_variable="GOOGLE_GEMINI_BASE_URL",
    model_variables=("GEMINI_MODEL",),
    otel_name="gcp.gemini",
)
# The clouds' URLs depend on the region and the model. `clouds.py` derives them.
VERTEX = Provider(
    "Vertex AI",
    "vertex-ai",
    "",
    "GOOGLE_API_KEY",
    GEMINI.models[:1],
    auth_types=("vertex-ai",),
    url_variable="GOOGLE_VERTEX_BASE_URL",
    model_variables=("GOOGLE_MODEL",),
    otel_name="gcp.vertex_ai",
    sign_in_variables=("GOOGLE_CLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"),
)
BEDROCK = Provider(
    "Amazon Bedrock",
    "bedrock",
    "",
    "AWS_BEARER_TOKEN_BEDROCK",
    ("anthropic.claude-sonnet-5-5", "anthropic.claude-sonnet-5"),
    auth_types=("bedrock",),
    url_variable="AWS_BEDROCK_BASE_URL",
    model_variables=("BEDROCK_MODEL",),
    otel_name="aws.bedrock",
    sign_in_variables=("AWS_PROFILE", "AWS_ACCESS_KEY_ID"),
)
AZURE = Provider(
    "Azure",
    "azure",
    "",
    "AZURE_OPENAI_API_KEY",
    auth_types=("azure",),
    url_variable="AZURE_OPENAI_ENDPOINT",
    model_variables=("AZURE_OPENAI_DEPLOYMENT",),
    otel_name="azure.ai.openai",
    sign_in_variables=("AZURE_OPENAI_ENDPOINT",),
)
QWEN_MODELS = ("qwen3.8-max", "qwen3.7-plus", "qwen3.6-plus")


def _by_region(
    name: str, key_variable: str, models: tuple[str, ...], *, international: str, china: str
) -> tuple[Provider, Provider]:
    """Returns the rows of a service that has two regions. A key is valid in only one of them."""
    return (
        Provider(f"{name} (China)", "openai", china, key_variable, models),
        Provider(f"{name} (international)", "openai", international, key_variable, models),
    )


# In the order in which first-run setup lists them.
PROVIDERS = (
    *_by_region(
        "DashScope",
        "DASHSCOPE_API_KEY",
        QWEN_MODELS,
        china="https://dashscope.aliyuncs.com/compatible-mode/v1",
        international="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    ),
    *_by_region(
        "Coding Plan",
        "BAILIAN_CODING_PLAN_API_KEY",
        ("qwen3.6-plus", "qwen3-coder-plus"),
        china="https://coding.dashscope.aliyuncs.com/v1",
        international="https://coding-intl.dashscope.aliyuncs.com/v1",
    ),
    *_by_region(
        "Token Plan",
        "BAILIAN_TOKEN_PLAN_API_KEY",
        QWEN_MODELS,
        china="https://token-plan.cn-beijing.maas.aliyuncs.com/compatible-mode/v1",
        international="https://token-plan.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1",
    ),
    OPENAI,
    ANTHROPIC,
    GEMINI,
    Provider(
        "DeepSeek",
        "openai",
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        ("deepseek-v4-pro", "deepseek-flash"),
    ),
    Provider(
        "OpenRouter",
        "openai",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        ("anthropic/claude-sonnet-5.5", "openai/gpt-6.2-sol"),
    ),
    *_by_region(
        "Moonshot",
        "MOONSHOT_API_KEY",
        ("kimi-k2.7-code", "kimi-k2.6"),
        china="https://api.moonshot.cn/v1",
        international="https://api.moonshot.ai/v1",
    ),
    Provider(
        "Z.ai", "openai", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY", ("glm-5.3", "glm-5.2")
    ),
    Provider(
        "Z.ai Coding Plan",
        "openai",
        "https://api.z.ai/api/coding/paas/v4",
        "ZAI_API_KEY",
        ("glm-5.3", "glm-5.2"),
    ),
    *_by_region(
        "MiniMax",
        "MINIMAX_API_KEY",
        ("MiniMax-M3", "MiniMax-M2.5"),
        china="https://api.minimaxi.com/v1",
        international="https://api.minimax.io/v1",
    ),
    Provider(
        "Mistral",
        "openai",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        ("mistral-large-latest", "mistral-medium-latest"),
    ),
    Provider(
        "Groq", "openai", "https://api.groq.com/openai/v1", "GROQ_API_KEY", ("openai/gpt-oss-120b",)
    ),
    Provider("xAI", "openai", "https://api.x.ai/v1", "XAI_API_KEY", ("grok-4.7", "grok-4.6")),
    VERTEX,
    BEDROCK,
    AZURE,
)
# Servers that users run themselves, by their default port. All speak chat completions.
LOCAL_PORTS = {"Ollama": OLLAMA_PORT, "llama.cpp": 8080, "vLLM": 8000, "LM Studio": 1234}
AUTH_TYPES = {name: provider for provider in PROVIDERS for name in provider.auth_types}
UNSUPPORTED = {
    "qwen-oauth": "Vivace cannot sign in with Qwen OAuth. Set OPENAI_BASE_URL, OPENAI_API_KEY and "
    "OPENAI_MODEL for DashScope or its Coding Plan, and pass --auth-type openai or set "
    "security.auth.selectedType to openai.",
}


def checked_api(auth_type: str) -> AuthType:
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


def found_variable(provider: Provider, env: Mapping[str, str]) -> str | None:
    """Returns the name of a variable that is set and leads to this provider's credentials."""
    names = (provider.key_variable, provider.token_variable, *provider.sign_in_variables)
    return next((name for name in names if first(env, name)), None)


def inferred_type(env: Mapping[str, str]) -> str:
    """Returns the auth type that the environment implies, in Qwen Code's order of precedence."""

    def is_set(provider: Provider) -> bool:
        return bool(found_variable(provider, env) and first(env, *provider.model_variables))

    has_vertex = first(env, "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT") and first(env, "GOOGLE_MODEL")
    has_openai = first(env, OPENAI.url_variable, *OPENAI.model_variables)
    implied = {
        "qwen-oauth": first(env, "QWEN_OAUTH"),
        "openai": is_set(OPENAI) and first(env, OPENAI.url_variable),
        "gemini": is_set(GEMINI),
        "vertex-ai": has_vertex,
        "anthropic": is_set(ANTHROPIC),
        # Other programs set these too, so they give way to any sign of an OpenAI-style server.
        "bedrock": not has_openai and first(env, *BEDROCK.model_variables),
        "azure": not has_openai
        and first(env, AZURE.url_variable)
        and first(env, *AZURE.model_variables),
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
