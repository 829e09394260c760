"""Asks the user to approve a tool call."""

import asyncio

from vivace.core.events import Approval, ApprovalRequested
from vivace.core.text import counted
from vivace.frontends.approval_text import unmasked, whole_call, whole_diff
from vivace.runtime.command import Host

MAX_RULE_CHARS = 200  # in an answer; more would push the next one off a small screen
LONG_LINES, LONG_CHARS = 12, 800  # more may have scrolled off a small screen


async def approve(host: Host, request: ApprovalRequested) -> None:
    answers = {Approval.ONCE: "Yes"}
    if request.rules:
        rules = unmasked(", ".join(request.rules))
        if len(rules) > MAX_RULE_CHARS or "\n" in rules:
            host.say(f"Rule: {rules}")
            rules = "the rule above"
        answers[Approval.ALWAYS] = f"Yes, and from now on allow {rules}"
    answers[Approval.DENY] = "No, and let me say what to do"
    asking = asyncio.create_task(host.choose(_question(host, request), [*answers.values()]))
    request.reply.add_done_callback(lambda _: asking.cancel())  # the turn may end first
    chosen = await asking
    request.answer(Approval.DENY if chosen is None else [*answers][chosen])


def _question(host: Host, request: ApprovalRequested) -> str:
    reason, shown = (
        unmasked(request.reason),
        f"{whole_call(request)}\n{whole_diff(request)}".strip(),
    )
    if len(reason) > MAX_RULE_CHARS or "\n" in reason:
        host.say(f"Reason: {reason}")
        reason = "for the reason above"
    question, rows = f"Allow this? ({reason})", shown.count("\n") + 1
    if rows > LONG_LINES or len(shown) > LONG_CHARS:
        size = f"{counted(rows, 'line')}, {counted(len(shown), 'character')}"
        question += f"\nAll of it is above ({size}). You may need to scroll."
    return question
