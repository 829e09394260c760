"""A model's prices, and what a request costs at them."""

from msgspec import Struct

from vivace.core.events import Usage


class Price(Struct, frozen=True):
    """A model's prices, in US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None  # without these two, such tokens cost as much as other input
    cache_write: float | None = None
    above: dict[int, "Price"] = {}  # for the whole of a request whose prompt is over this size
    tiers: dict[str, "Price"] = {}  # by service tier, such as "priority"
    is_own: bool = False  # from the user's settings, so it beats a cost that the server states

    def of(self, usage: Usage) -> float:
        price = self.tiers.get(usage.tier, self)
        passed = [size for size in price.above if usage.input_tokens > size]
        price = price.above[max(passed)] if passed else price
        read, written = usage.cached_tokens or 0, usage.cache_write_tokens
        return (
            max(usage.input_tokens - read - written, 0) * price.input
            + read * (price.input if price.cache_read is None else price.cache_read)
            + written * (price.input if price.cache_write is None else price.cache_write)
            + usage.output_tokens * price.output
        ) / 1e6
