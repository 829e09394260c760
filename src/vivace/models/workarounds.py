"""The changes to its requests that a server has turned out to need. `remedies` finds them."""

import re

from msgspec import Struct
from msgspec.structs import replace

from vivace.core.messages import AssistantMessage, Image, Json, encode_json
from vivace.models.endpoint import Api, Endpoint
from vivace.models.quirks import OUTPUT_CAPS, Quirks
from vivace.models.quirks_table import FROM_GPT_5_6, OPENAI_HOST, quirks_of

# Fields of a request, and of `quirks` in settings, that suit chat completions and not Responses.
CHAT_FIELDS = (
    *("audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs"),
    *("modalities", "n", "prediction", "presence_penalty", "reasoning_effort", "response_format"),
    *("seed", "stop", "stream_options", "tool_choice", "tools", "verbosity", "web_search_options"),
)
CHAT_QUIRKS = ("body", "toolFields", "outputCap", "effort", "noThinking", "warming")
NESTED_IN_RESPONSES = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
}


class Workarounds(Struct, frozen=True):
    """Changes to a request. They add up with `|`, where the later one wins."""

    api: Api | None = None
    dropped: frozenset[str] = frozenset()  # optional parts, by name
    quirks: Json = {}  # fields of Quirks
    max_output_tokens: int | None = None
    stale_replies: frozenset[int] = frozenset()  # by fingerprint; their signatures are refused
    refused_images: dict[int, str] = {}  # the server's reason, by fingerprint
    notices: tuple[str, ...] = ()  # for the user, once the changes have worked

    def __or__(self, other: "Workarounds") -> "Workarounds":
        return Workarounds(
            other.api or self.api,
            self.dropped | other.dropped,
            self.quirks | other.quirks,
            other.max_output_tokens or self.max_output_tokens,
            self.stale_replies | other.stale_replies,
            self.refused_images | other.refused_images,
            tuple(dict.fromkeys(self.notices + other.notices)),
        )

    def applied_to(self, endpoint: Endpoint) -> tuple[Endpoint, Quirks]:
        """Returns the endpoint and the quirks that a request should really use."""
        if (api := self.api or _usual_api(endpoint)) != endpoint.api:
            is_responses = api == "openai-responses"
            endpoint = _on_responses(endpoint) if is_responses else replace(endpoint, api=api)
        if cap := self.quirks.get("output_cap"):
            endpoint = replace(endpoint, extra_body=_with_cap_named(cap, endpoint.extra_body))
        if self.max_output_tokens:
            endpoint = replace(endpoint, max_output_tokens=self.max_output_tokens)
        return endpoint, replace(quirks_of(endpoint), **self.quirks)


def fingerprint(part: AssistantMessage | Image) -> int:
    """Identifies an image, or a reply's signed content, for as long as this process runs."""
    return hash(part.base64 if isinstance(part, Image) else encode_json(part.replay))


def _usual_api(endpoint: Endpoint) -> Api:
    """Prefers Responses at OpenAI, whose newest models refuse tools on chat completions."""
    if endpoint.api != "openai" or endpoint.keeps_api:
        return endpoint.api
    if endpoint.extra_body.keys() & CHAT_FIELDS or endpoint.quirks.keys() & CHAT_QUIRKS:
        return endpoint.api
    is_openai = endpoint.row in (None, "openai") and re.search(
        rf"(^|\.){OPENAI_HOST}$", endpoint.host
    )
    # A gateway with OpenAI's row may have only chat completions, so older models stay there.
    is_new_model = endpoint.row == "openai" and re.search(FROM_GPT_5_6, endpoint.model.lower())
    return "openai-responses" if is_openai or is_new_model else endpoint.api


def _on_responses(endpoint: Endpoint) -> Endpoint:
    """Moves an endpoint from chat completions, with the user's fields under their new names."""
    body = _with_cap_named("max_output_tokens", endpoint.extra_body)
    for name, (outer, inner) in NESTED_IN_RESPONSES.items():
        if name in body:
            body.setdefault(outer, {inner: body.pop(name)})
    quirks = {name: value for name, value in endpoint.quirks.items() if name not in CHAT_QUIRKS}
    return replace(endpoint, api="openai-responses", extra_body=body, quirks=quirks)


def _with_cap_named(name: str, body: Json) -> Json:
    return {name if key in OUTPUT_CAPS else key: value for key, value in body.items()}
