"""Looks a model up in `catalogue.tsv`, which `scripts/model-catalogue` generates."""

import os
import re
from functools import cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.models.endpoint import Endpoint
from vivace.models.price import Price

FILE = os.path.join(os.path.dirname(__file__), "catalogue.tsv")
# The services that charge the catalogue's prices. Flat-rate plans have other hosts or paths.
PROVIDER_BY_HOST = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
    "api.deepseek.com": "deepseek",
    "api.moonshot.ai": "moonshot",
    "api.z.ai": "zai",
    "open.bigmodel.cn": "bigmodel",
    "api.x.ai": "xai",
    "api.mistral.ai": "mistral",
    "dashscope-intl.aliyuncs.com": "dashscope",
    "dashscope.aliyuncs.com": "qwen_ai_platform",
    "openrouter.ai": "openrouter",
    "api.groq.com": "groq",
    "api.cerebras.ai": "cerebras",
    "api.together.xyz": "together_ai",
    "api.together.ai": "together_ai",
}
METERED_PATH = {"zai": "/api/paas/", "bigmodel": "/api/paas/"}
# Above this size OpenAI doubles the price of a whole request, so it pays to compact before it.
DEAR_PROMPT_TOKENS = 272_000


class ModelFacts(Struct, frozen=True):
    """What the catalogue says of a model. None means that it does not say."""

    window: int | None = None
    max_output: int | None = None
    images: bool | None = None
    reasons: bool | None = None
    can_stop_reasoning: bool | None = None
    price: Price | None = None


def facts_of(endpoint: Endpoint) -> ModelFacts:
    """Returns a model's facts. They have a price only if that is this very server's."""
    return _facts(endpoint.model.lower(), provider_of(endpoint))


def provider_of(endpoint: Endpoint) -> str:
    """Returns the catalogue's name for a server that charges by the token, or else ""."""
    host = endpoint.host
    if host.endswith((".openai.azure.com", ".cognitiveservices.azure.com", ".ai.azure.com")):
        return "azure"
    if host.endswith(".googleapis.com") and "aiplatform." in host:
        return "vertex_ai"
    if host.endswith(".amazonaws.com") and host.startswith("bedrock-runtime"):
        return "bedrock"
    provider = PROVIDER_BY_HOST.get(host, "")
    return provider if METERED_PATH.get(provider, "") in endpoint.base_url else ""


@cache
def _facts(model: str, provider: str) -> ModelFacts:
    with open(FILE, "rb") as file:
        table = file.read()

    def find(key: str) -> ModelFacts | None:
        """Decodes only the first line that starts with the key."""
        if (start := table.find(f"\n{key}\t".encode(errors="replace"))) < 0:
            return None
        line = table[start : table.index(b"\n", start + 1)]
        return msgspec.json.decode(line.rpartition(b"\t")[2], type=ModelFacts)

    facts = find(f"{model.removeprefix('models/')}\t{provider}") if provider else None
    is_own = facts is not None
    facts = facts or find(model) or next(filter(None, map(find, _plain_names(model))), ModelFacts())
    if facts.window and facts.price and DEAR_PROMPT_TOKENS in facts.price.above:
        facts = replace(facts, window=min(facts.window, DEAR_PROMPT_TOKENS))
    return facts if is_own else replace(facts, price=None)


def _plain_names(model: str) -> list[str]:
    """Returns a model's name without what gateways add to it: a maker, a tag or a date."""
    name = model.rpartition("/")[2].partition(":")[0].partition("@")[0]
    undated = re.sub(r"-(latest|\d{8}|\d{4}-\d\d-\d\d)$", "", name)
    # OpenRouter writes claude-opus-4.6 for claude-opus-4-6.
    return list(dict.fromkeys([name, undated, undated.replace(".", "-")]))
