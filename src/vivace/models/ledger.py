"""Keeps what each request of a run cost, and enforces the limit on spending."""

from collections.abc import Mapping

from vivace.core.errors import BudgetError
from vivace.core.events import Usage
from vivace.core.spending import Spending, dollars, total
from vivace.models.billing import can_be_priced
from vivace.models.endpoint import Endpoint


class Ledger:
    """All of a run's clients write here, so subagents and side requests are counted too."""

    def __init__(self) -> None:
        self.limit: float | None = None  # in US dollars, for the whole run
        self.run = Spending()
        self.conversation: dict[str, Spending] = {}  # by model
        self.turn = Spending()  # since the last turn ended, so it has the warming of this one
        self.last_turn = Spending()

    def add(self, model: str, usage: Usage) -> None:
        one = Spending.of(usage)
        self.run, self.turn = total([self.run, one]), total([self.turn, one])
        self.conversation[model] = total([self.conversation.get(model, Spending()), one])

    def end_turn(self) -> None:
        self.last_turn, self.turn = self.turn, Spending()

    def open_conversation(self, earlier: Mapping[str, Spending]) -> None:
        self.conversation = dict(earlier)
        self.turn = self.last_turn = Spending()

    def check(self, endpoint: Endpoint) -> None:
        """Raises BudgetError if the limit allows no further request to this model."""
        if self.limit is None:
            return
        if self.run.cost >= self.limit:
            raise BudgetError(
                f"Stopped: the budget is {dollars(self.limit)} (--max-cost), "
                f"and this run has cost {self.run.text}."
            )
        if not can_be_priced(endpoint):
            raise BudgetError(f"Stopped: {why_unlimited(endpoint.model)}")
        if self.run.unpriced:
            model = next((m for m, s in self.conversation.items() if s.unpriced), endpoint.model)
            raise BudgetError(f"Stopped: {why_unlimited(model)}")


def why_unlimited(model: str) -> str:
    return (
        f"--max-cost (model.maxCostUsd) cannot be kept, as the price of {model} is unknown. "
        "Set it in modelPricing."
    )
