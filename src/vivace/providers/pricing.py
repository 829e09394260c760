"""Finds an endpoint's price: from the settings, or else from the catalogue."""

from msgspec.structs import replace

from vivace.config.load import Config
from vivace.models.catalogue import facts_of
from vivace.models.endpoint import Endpoint
from vivace.models.price import Price


def price_at(config: Config, endpoint: Endpoint) -> Price | None:
    return price_of(config, endpoint.model, facts_of(endpoint).price)


def price_of(config: Config, model: str, listed: Price | None = None) -> Price | None:
    """Returns a model's price by `modelPricing`. The listed price fills in what that leaves out."""
    rates = config.settings.model_pricing.get(model)
    if rates is None:
        return listed
    input, output = rates.input_per_million_tokens, rates.output_per_million_tokens
    read, write = rates.cache_read_per_million_tokens, rates.cache_write_per_million_tokens
    if listed is None:
        if input is None and output is None:
            return None
        if input is None or output is None:
            config.warn(f"modelPricing gives {model} only one of its two prices. The other is 0.")
        price = Price(input or 0, output or 0, read, write)
    elif (input, output, read, write) == (None,) * 4:
        price = listed
    else:
        input = listed.input if input is None else input
        output = listed.output if output is None else output
        scaled = _scaled(listed, input / listed.input)
        read = scaled.cache_read if read is None else read
        write = scaled.cache_write if write is None else write
        price = Price(input, output, read, write)
        tiers = {
            name: _scaled(price, one.input / listed.input) for name, one in listed.tiers.items()
        }
        price = replace(price, tiers=tiers)
    is_own = price is not listed
    if rates.priority_factor:
        price = replace(
            price, tiers=price.tiers | {"priority": _scaled(price, rates.priority_factor)}
        )
    return replace(price, is_own=is_own)


def _scaled(price: Price, factor: float) -> Price:
    return Price(
        price.input * factor,
        price.output * factor,
        price.cache_read and price.cache_read * factor,
        price.cache_write and price.cache_write * factor,
        {size: _scaled(step, factor) for size, step in price.above.items()},
    )
