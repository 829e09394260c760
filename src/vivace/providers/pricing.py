"""Finds an endpoint's price: from the settings, or else from the catalogue."""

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
        return Price(input or 0, output or 0, read, write)
    input = listed.input if input is None else input
    output = listed.output if output is None else output
    return _in_proportion(listed, listed, Price(input, output, read, write))


def _in_proportion(price: Price, listed: Price, own: Price) -> Price:
    """Scales one of a model's listed prices as the user's own price scales the usual one."""
    factor = own.input / listed.input

    def for_cache(stated: float | None, rate: float | None) -> float | None:
        return rate and rate * factor if stated is None else stated * price.input / listed.input

    return Price(
        price.input * factor,
        price.output * own.output / listed.output,
        for_cache(own.cache_read, price.cache_read),
        for_cache(own.cache_write, price.cache_write),
        tiers={name: _in_proportion(tier, listed, own) for name, tier in price.tiers.items()},
    )
