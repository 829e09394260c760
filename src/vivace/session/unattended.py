"""Runs a prompt to its end with nobody watching, within the budgets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from vivace.core.errors import BudgetError, ConfigError
from vivace.models.billing import can_be_priced
from vivace.models.ledger import why_unlimited
from vivace.runtime.registry import Phase
from vivace.session.session import Session


@asynccontextmanager
async def unattended(session: Session) -> AsyncIterator[None]:
    """Applies the budgets to the turn that the body starts, and waits for it, but not for tasks.

    Raises BudgetError when the time is up, and ConfigError if spending cannot be limited.
    """
    limits, runner = session.config.settings.model, session.runner
    seconds = limits.max_wall_time_seconds
    session.models.ledger.limit, endpoint = limits.max_cost_usd, session.models.primary.endpoint
    if limits.max_cost_usd and not can_be_priced(endpoint):
        raise ConfigError(why_unlimited(endpoint.model))
    budget = None
    if limits.max_tool_calls >= 0:
        from vivace.session.call_budget import CallBudget

        session.registry.plugin(Phase.CONTROL, budget := CallBudget(limits.max_tool_calls))
    try:
        async with asyncio.timeout(seconds if seconds > 0 else None) as deadline:
            yield
            await runner.idle()
    except TimeoutError:
        if not deadline.expired():
            raise
        raise BudgetError(f"Stopped: the budget is {seconds:g} s (--max-wall-time).") from None
    finally:
        runner.cancel()
        await runner.idle()
        runner.holds_queue = False
        if budget:
            session.registry.remove(budget)
