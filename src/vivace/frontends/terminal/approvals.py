"""Asks the user about a call."""

import asyncio

from vivace.agent.commands.command import Host
from vivace.core.events import Approval, ApprovalRequested


async def approve(host: Host, request: ApprovalRequested) -> None:
    answers = {Approval.ONCE: "Yes"}
    if request.rules:
        answers[Approval.ALWAYS] = f"Yes, and from now on allow {', '.join(request.rules)}"
    answers[Approval.DENY] = "No, and let me say what to do"
    asking = asyncio.create_task(
        host.choose(f"Allow this? ({request.reason})", [*answers.values()])
    )
    request.reply.add_done_callback(lambda _: asking.cancel())  # the turn may end first
    chosen = await asking
    request.answer(Approval.DENY if chosen is None else [*answers][chosen])
