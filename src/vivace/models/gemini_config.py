"""Moves the fields that quirks and settings give to where Gemini's own API takes them."""

import re

from vivace.core.messages import Json
from vivace.models.outgoing import Outgoing
from vivace.models.quirks import OUTPUT_CAPS

# The fields of a request, in the API's spelling. Any other belongs in its `generationConfig`.
REQUEST_FIELDS = (
    *("contents", "systemInstruction", "tools", "toolConfig", "safetySettings"),
    *("cachedContent", "labels", "serviceTier", "modelArmorConfig", "store"),
)
RENAMED = {"stop": "stopSequences"} | dict.fromkeys(OUTPUT_CAPS, "maxOutputTokens")
TAKES_BUDGET = r"gemini-2\.5"  # and no level
BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192}  # in tokens
MAX_BUDGET = 24_576  # that every such model accepts
AMOUNTS = {"thinkingLevel", "thinkingBudget"}  # a request may have only one


def with_generation_config(fields: Json, outgoing: Outgoing) -> Json:
    body: Json = {}
    config: Json = {}
    for name, value in fields.items():
        key = RENAMED.get(name) or _camel(name)
        (body if key in REQUEST_FIELDS else config)[key] = value
    if mode := config.pop("toolChoice", None):
        body["toolConfig"] = {"functionCallingConfig": {"mode": mode}}
    if isinstance(config.get("stopSequences"), str):
        config["stopSequences"] = [config["stopSequences"]]
    usual = _object(config.pop("thinkingConfig", None))
    config |= _object(config.pop("generationConfig", None))
    if thinking := _thinking(usual, _object(config.pop("thinkingConfig", None)), outgoing):
        config["thinkingConfig"] = thinking
    return body | {"generationConfig": config} if config else body


def _thinking(usual: Json, own: Json, outgoing: Outgoing) -> Json:
    """Joins the quirks' thinking fields and the user's own, which win."""
    if usual and not outgoing.allows("thinking"):
        return own
    if not AMOUNTS.isdisjoint(own):
        return {key: value for key, value in usual.items() if key not in AMOUNTS} | own
    level = str(usual.pop("thinkingLevel", "")).lower()
    if level and "thinkingBudget" not in usual:
        if re.search(TAKES_BUDGET, outgoing.endpoint.model):
            usual["thinkingBudget"] = BUDGETS.get(level, MAX_BUDGET)
        else:
            usual["thinkingLevel"] = level.upper()
    return usual | own


def _object(value: object) -> Json:
    return {_camel(k): inner for k, inner in value.items()} if isinstance(value, dict) else {}


def _camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)
