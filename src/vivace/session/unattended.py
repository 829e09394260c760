"""Runs a prompt to its end with nobody watching, within the budgets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from vivace.core.errors import BudgetError
from vivace.core.turn import Plugin
from vivace.session.runner import Runner


@asynccontextmanager
async def unattended(runner: Runner) -> AsyncIterator[None]:
    """The body starts the work, and leaving waits for it, though not for background tasks.

    Raises BudgetError when the time is up.
    """
    limits, plugins = runner.parts.settings.model, runner.parts.conversation.plugins
    seconds = limits.max_wall_time_seconds
    budgets: list[Plugin] = []
    if limits.max_tool_calls >= 0:
        from vivace.session.call_budget import CallBudget

        budgets.append(CallBudget(limits.max_tool_calls))
    plugins[:0] = budgets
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
        for budget in budgets:
            plugins.remove(budget)
