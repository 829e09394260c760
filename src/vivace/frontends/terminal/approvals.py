"""Asks the user to approve a tool call."""

import asyncio

from vivace.core.events import Approval, ApprovalRequested
from vivace.runtime.command import Host

MAX_RULE_CHARS = 200  # in an answer; more would push the next one off a small screen


async def approve(host: Host, request: ApprovalRequested) -> None:
    answers = {Approval.ONCE: "Yes"}
    if request.rules:
        rules = ", ".join(request.rules)
        if len(rules) > MAX_RULE_CHARS:
            host.say(f"Rule: {rules}")
            rules = "the rule above"
        answers[Approval.ALWAYS] = f"Yes, and from now on allow {rules}"
    answers[Approval.DENY] = "No, and let me say what to do"
    asking = asyncio.create_task(
        host.choose(f"Allow this? ({request.reason})", [*answers.values()])
    )
    request.reply.add_done_callback(lambda _: asking.cancel())  # the turn may end first
    chosen = await asking
    request.answer(Approval.DENY if chosen is None else [*answers][chosen])
