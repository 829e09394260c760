"""Commands about money: what the conversation has cost, and the faster tier that costs more."""

import json
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from vivace.core.errors import InputError
from vivace.core.spending import Spending, total
from vivace.core.text import counted
from vivace.models.catalogue import facts_of
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.price import Price
from vivace.providers.pool import ModelPool
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table
from vivace.session.session import Session

SWITCH = ("on", "off")
FAST_MODEL = "To have a faster model write summaries, use /model --fast ID."


def commands(session: Session) -> Iterator[Command]:
    yield Command("cost", "Show what this conversation has cost", partial(_cost, session.models))
    yield Command(
        "fast",
        "Pay for the provider's priority tier, or stop",
        partial(_fast, session),
        hint="[on|off]",
        needs_idle=True,
        choices=lambda: SWITCH,
    )


async def _cost(models: ModelPool, host: Host, argument: str) -> None:
    if argument:
        raise InputError("/cost takes no argument. /stats all covers other conversations.")
    ledger, endpoint = models.ledger, models.primary.endpoint
    whole = total(ledger.conversation.values())
    if whole.requests:
        rows = [("Last turn", ledger.last_turn.text)] if ledger.last_turn.requests else []
        rows += [("Conversation", whole.text)]
        rows += [(f"  {model}", _details(one)) for model, one in ledger.conversation.items()]
        host.say(table(rows))
    else:
        host.say("This conversation has sent no request yet.")
    if whole.estimated:
        host.say("~ marks an estimate from tokens and prices. Your provider's bill may differ.")
    if price := endpoint.price:
        price_now = price.tiers.get("priority", price) if endpoint.is_priority else price
        source = "modelPricing" if price.is_own else "the model catalogue"
        host.say(f"By {source}, {endpoint.model} costs {_rates(price_now)}.")
    if whole.unpriced or not (price or whole.requests):
        names = [model for model, one in ledger.conversation.items() if one.unpriced]
        host.say(_how_to_price(names or [endpoint.model]))


def _details(one: Spending) -> str:
    facts = [one.text, counted(one.requests, "request")]
    facts += [f"{one.priority:,} with priority"] * bool(one.priority)
    facts += [f"{one.unpriced:,} of unknown cost"] * bool(one.unpriced and one.has_price)
    if one.input_tokens:
        counts = {"cached": one.cached_tokens, "written": one.cache_write_tokens}
        cache = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        facts += [f"{one.input_tokens:,} in" + (cache and f" ({cache})")]
        facts += [f"{one.output_tokens:,} out"]
    return " · ".join(facts)


def _rates(price: Price) -> str:
    rates = {
        "in": price.input,
        "cached": price.cache_read,
        "written to the cache": price.cache_write,
        "out": price.output,
    }
    text = ", ".join(f"${rate:g} {kind}" for kind, rate in rates.items() if rate is not None)
    more = f", and more for a prompt of over {min(price.above):,}" if price.above else ""
    return f"{text} for a million tokens{more}"


def _how_to_price(models: list[str]) -> str:
    prices = {"inputPerMillionTokens": 1, "outputPerMillionTokens": 5}
    return (
        f"Some cost of {', '.join(models)} is unknown. To price later requests, put your own "
        f'figures in settings.json:\n  "modelPricing": {json.dumps({models[0]: prices})}'
    )


async def _fast(session: Session, host: Host, argument: str) -> None:
    if argument.lower() not in ("", *SWITCH):
        raise InputError(f"Write /fast, /fast on or /fast off. {FAST_MODEL}")
    client = session.models.primary
    endpoint = client.endpoint
    is_on = argument.lower() == "on" if argument else not endpoint.is_priority
    if is_on and not _has_priority(client):
        where = f"{endpoint.model} at {endpoint.host}"
        raise InputError(f"Vivace knows of no priority tier for {where}. {FAST_MODEL}")
    if is_on != endpoint.is_priority:
        session.set_endpoint(replace(endpoint, is_priority=is_on))
    if is_on:
        host.say(f"Priority is on for {endpoint.model}. {_priority_price(endpoint)}")
    else:
        host.say("Priority is off.")


def _has_priority(client: Client) -> bool:
    """Whether the server has such a tier, unless the catalogue lists this model without it."""
    listed = facts_of(client.endpoint).price
    is_ruled_out = listed and "priority" not in listed.tiers
    return bool(client.quirks.priority) and (
        "priority" in client.endpoint.quirks or not is_ruled_out
    )


def _priority_price(endpoint: Endpoint) -> str:
    price = endpoint.price
    if price is None or "priority" not in price.tiers:
        return "Its price is unknown, and likely higher. Set it as priorityFactor in modelPricing."
    return (
        f"It costs {_rates(price.tiers['priority'])}. "
        f"The usual price is ${price.input:g} in and ${price.output:g} out."
    )
