"""Looks a model up in `catalogue.tsv`, which `scripts/model-catalogue` generates."""

import os
import re
from bisect import bisect_left
from functools import cache
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vivace.models.endpoint import Endpoint
from vivace.models.price import Price

FILE = os.path.join(os.path.dirname(__file__), "catalogue.tsv")
END = b"\xff"  # sorts after every line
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
    if host.endswith(".api.aws") and host.startswith("bedrock-mantle."):
        return "bedrock_mantle"
    provider = PROVIDER_BY_HOST.get(host, "")
    return provider if METERED_PATH.get(provider, "") in endpoint.base_url else ""


@cache
def _facts(model: str, provider: str) -> ModelFacts:
    with open(FILE, "rb") as file:
        facts = _find(file, f"{model.removeprefix('models/')}\t{provider}") if provider else None
        is_own = facts is not None
        by_name = (_find(file, name) for name in _names(model))
        facts = facts or next(filter(None, by_name), ModelFacts())
    if facts.window and facts.price and DEAR_PROMPT_TOKENS in facts.price.above:
        facts = replace(facts, window=min(facts.window, DEAR_PROMPT_TOKENS))
    return facts if is_own else replace(facts, price=None)


def _find(file: BinaryIO, key: str) -> ModelFacts | None:
    """Decodes the first line that starts with the key. The lines are sorted by model."""

    def line_after(offset: int) -> bytes:
        file.seek(offset)
        file.readline()
        return file.readline()

    wanted = key.encode(errors="replace") + b"\t"
    model = wanted[: wanted.index(b"\t") + 1]
    offsets = range(file.seek(0, os.SEEK_END))
    line = line_after(bisect_left(offsets, model, key=lambda offset: line_after(offset) or END))
    while line.startswith(model):
        if line.startswith(wanted):
            return msgspec.json.decode(line.rpartition(b"\t")[2], type=ModelFacts)
        line = file.readline()
    return None


def _names(model: str) -> list[str]:
    """Returns a model's name, and then without what gateways add: a maker, a tag or a date."""
    name = model.rpartition("/")[2].partition(":")[0].partition("@")[0]
    name = name.rpartition("anthropic.")[2].rpartition("openai.")[2]  # as Bedrock writes it
    undated = re.sub(r"-(latest|\d{8}(-v1)?|\d{4}-\d\d-\d\d)$", "", name)
    # OpenRouter writes claude-opus-4.6 for claude-opus-4-6.
    return list(dict.fromkeys([model, name, undated, undated.replace(".", "-")]))
