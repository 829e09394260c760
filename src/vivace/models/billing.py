"""Works out what one request cost, from what its server said and from the model's price."""

from msgspec.structs import replace

from vivace.core.events import Usage
from vivace.core.messages import AssistantMessage, Message, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.core.text import CHARS_PER_TOKEN
from vivace.models.catalogue import provider_of
from vivace.models.endpoint import Endpoint

STATE_THEIR_COST = ("openrouter", "xai")
MAX_STATED_COST = 1e6
TICKS_PER_DOLLAR = 1e10  # xAI's unit
# The servers' names for the tiers that have a price of their own.
TIERS = {"priority": "priority", "fast": "priority", "flex": "flex", "ultrafast": "ultrafast"}


def can_be_priced(endpoint: Endpoint) -> bool:
    return endpoint.price is not None or provider_of(endpoint) in STATE_THEIR_COST


def stated_cost(value: object, units_per_dollar: float = 1) -> float | None:
    """Reads a cost that a server sent. Anything but a plausible number is no cost."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value / units_per_dollar if 0 <= value < MAX_STATED_COST * units_per_dollar else None


def priced(usage: Usage, endpoint: Endpoint, asked_tier: str = "") -> Usage:
    """Adds the cost: by the user's price, else as the server stated it, else by the catalogue."""
    tier = TIERS.get(usage.tier or asked_tier, "")
    price, stated = endpoint.price, usage.cost
    usage = replace(usage, tier=tier, cost=None)
    if stated == 0 and provider_of(endpoint) not in STATE_THEIR_COST:
        stated = None  # a gateway writes 0 for a model whose price it lacks
    if stated is not None and not (price and price.is_own):
        return replace(usage, cost=stated)
    if price and (price.is_own or not tier or tier in price.tiers):
        return replace(usage, cost=price.of(usage), is_cost_estimated=True)
    return usage


def estimated(request: Request, output_chars: int, last: Usage | None) -> Usage:
    """Estimates the tokens of a reply that came without counts, such as a cancelled one."""
    tools = (tool.description + str(tool.parameters) for tool in request.tools)
    chars = len(request.system) + sum(map(len, tools)) + sum(map(_chars, request.messages))
    prompt = chars // CHARS_PER_TOKEN
    has_cache = last and (last.cached_tokens or last.cache_write_tokens)
    cached = min(prompt, last.input_tokens) if last and has_cache else None
    return Usage(prompt, output_chars // CHARS_PER_TOKEN, cached)


def _chars(message: Message) -> int:
    if isinstance(message, AssistantMessage):
        return len(message.text) + sum(len(call.arguments) for call in message.calls)
    return len(message.content if isinstance(message, UserMessage | ToolMessage) else message.text)
