"""Totals of tokens and cost, and how a cost is written."""

from collections.abc import Iterable
from operator import sub

from msgspec import Struct
from msgspec.structs import astuple

from vivace.core.events import Usage


class Spending(Struct, frozen=True, omit_defaults=True):
    """What some requests used and cost. Every field is a sum."""

    requests: int = 0
    unpriced: int = 0  # how many of them have an unknown cost, which `cost` lacks
    estimated: int = 0  # how many have a cost that the server did not state
    priority: int = 0  # how many were served in the priority tier
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0  # in US dollars

    @classmethod
    def of(cls, usage: Usage) -> "Spending":
        return cls(
            1,
            int(usage.cost is None),
            int(usage.is_cost_estimated),
            int(usage.tier == "priority"),
            usage.input_tokens,
            usage.cached_tokens or 0,
            usage.cache_write_tokens,
            usage.output_tokens,
            usage.cost or 0,
        )

    def since(self, earlier: "Spending") -> "Spending":
        return Spending(*map(sub, astuple(self), astuple(earlier)))

    @property
    def has_price(self) -> bool:
        return self.requests > self.unpriced

    @property
    def text(self) -> str:
        """The cost, as "$1.20", "~$1.20" for an estimate, "$1.20 + unknown" or "unknown"."""
        known = "~" * bool(self.estimated) + dollars(self.cost)
        if not self.unpriced:
            return known
        return f"{known} + unknown" if self.has_price else "unknown"


def total(parts: Iterable[Spending]) -> Spending:
    return Spending(*map(sum, zip(*map(astuple, parts), strict=True)))


def dollars(amount: float) -> str:
    """Writes an amount with enough digits that a small one does not look like zero."""
    places = 2 if amount >= 1 or not amount else 4 if amount >= 0.001 else 6
    return f"${max(amount, amount and 1e-6):,.{places}f}"
