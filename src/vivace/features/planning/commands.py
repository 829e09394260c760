"""`/plan`: enters plan mode, or leaves it."""

from collections.abc import Iterator
from functools import partial

from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared


def commands(policy: Policy) -> Iterator[Command]:
    about = "Only read and plan, or stop that"
    yield Command("plan", about, partial(_plan, policy), hint="[task|exit]")


async def _plan(policy: Policy, host: Host, task: str) -> Prepared | None:
    is_planning = policy.mode is Mode.PLAN
    if is_leaving := task == "exit" or (is_planning and not task):
        policy.set_mode(policy.mode_before_plan if is_planning else policy.mode)
    else:
        policy.set_mode(Mode.PLAN)
    host.say(f"The approval mode is {policy.mode}.")
    return Prepared(task) if task and not is_leaving else None
