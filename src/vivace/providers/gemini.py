"""Decides whether the auth type `gemini` means Gemini's own API or its chat completions."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from vivace.config.schema import GenerationConfig
from vivace.models.endpoint import Api, Endpoint

GEMINI_HOST = "generativelanguage.googleapis.com"
# Settings that hold one of these were written for chat completions.
CHAT_FIELDS = frozenset(
    {"reasoning_effort", "extra_body", "response_format", "stream_options", "tool_choice", "n"}
    | {"parallel_tool_calls", "user", "logprobs"}
)


def on_gemini(asked: Endpoint, wire_api: Api | None, generation: GenerationConfig) -> Endpoint:
    """Picks the API that the URL suggests. A gateway that lacks it is then asked for the other."""
    path, is_google = urlsplit(asked.base_url).path, asked.host == GEMINI_HOST
    asked = replace(asked, auth_type="gemini", row="gemini")
    if path.endswith("/openai"):
        return replace(asked, api="openai")
    has_version = is_google or path.endswith(("/v1beta", "/v1alpha"))
    chat_path = "/openai" if path == "/v1beta" else ""
    if wire_api or not CHAT_FIELDS.isdisjoint(generation.sampling_params | generation.extra_body):
        return replace(asked, base_url=asked.url(chat_path), api="openai")
    if has_version:
        return replace(asked, other_api=None if is_google else ("openai", chat_path))
    return replace(asked, api="openai", other_api=("gemini", "/v1beta"))
