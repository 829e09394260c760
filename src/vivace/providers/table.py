"""The kinds of provider that settings and variables can name, and the models listed for them."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from vivace.config.schema import ProviderEntry, Settings
from vivace.core.errors import ConfigError, SignInUnsupportedError
from vivace.models.endpoint import Api
from vivace.providers.connection import first


class Family(Struct, frozen=True):
    """The APIs that share a key and a server."""

    url: str
    url_variable: str
    key_variable: str
    model_variables: tuple[str, ...]


class Listed(Struct, frozen=True):
    api: Api
    entry: ProviderEntry


OPENAI = Family(
    "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", ("OPENAI_MODEL", "QWEN_MODEL")
)
ANTHROPIC = Family(
    "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ("ANTHROPIC_MODEL",)
)
GEMINI = Family(
    "https://generativelanguage.googleapis.com",
    "GEMINI_BASE_URL",
    "GEMINI_API_KEY",
    ("GEMINI_MODEL",),
)
FAMILIES: dict[Api, Family] = {
    "openai": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
}
UNSUPPORTED = {
    "qwen-oauth": "Vivace cannot sign in with Qwen OAuth. Set OPENAI_BASE_URL, OPENAI_API_KEY and "
    "OPENAI_MODEL for DashScope or its Coding Plan, and pass --auth-type openai or set "
    "security.auth.selectedType to openai.",
    "vertex-ai": "Vivace cannot sign in to Vertex AI. Set GEMINI_API_KEY and GEMINI_MODEL, and "
    "pass --auth-type gemini or set security.auth.selectedType to gemini.",
}


def checked_api(auth_type: str) -> Api:
    for api in FAMILIES:
        if api == auth_type:
            return api
    if auth_type in UNSUPPORTED:
        raise SignInUnsupportedError(UNSUPPORTED[auth_type])
    raise ConfigError(f"{auth_type!r} is not an auth type. They are: {', '.join(FAMILIES)}.")


def split_selector(name: str) -> tuple[str | None, str]:
    """`authType:id` in its parts. Other colons belong to the id, as in `qwen3:8b`."""
    kind, colon, model = name.partition(":")
    return (kind, model) if colon and (kind in FAMILIES or kind in UNSUPPORTED) else (None, name)


def inferred_type(env: Mapping[str, str]) -> str:
    def is_set(family: Family) -> bool:
        return bool(first(env, family.key_variable) and first(env, *family.model_variables))

    has_vertex = first(env, "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT") and first(env, "GOOGLE_MODEL")
    implied = {
        "qwen-oauth": first(env, "QWEN_OAUTH"),
        "openai": is_set(OPENAI) and first(env, OPENAI.url_variable),
        "gemini": is_set(GEMINI),
        "vertex-ai": has_vertex,
        "anthropic": is_set(ANTHROPIC),
    }
    return next((kind for kind, is_implied in implied.items() if is_implied), "openai")


def listed_models(settings: Settings) -> Iterator[Listed]:
    for provider, entries in settings.model_providers.items():
        if (kind := settings.provider_protocol.get(provider, provider)) not in FAMILIES:
            continue
        api = checked_api(kind)
        for entry in entries:
            if entry.image_only or entry.realtime_only:
                continue
            if entry.wire_api and FAMILIES[api] is OPENAI:
                yield Listed(
                    "openai-responses" if entry.wire_api == "responses" else "openai", entry
                )
            else:
                yield Listed(api, entry)


def unmapped_providers(settings: Settings) -> Iterator[str]:
    for provider in settings.model_providers:
        if settings.provider_protocol.get(provider, provider) not in FAMILIES:
            yield (
                f"The models of the provider {provider!r} are skipped: "
                f"providerProtocol must map it to one of {', '.join(FAMILIES)}."
            )
