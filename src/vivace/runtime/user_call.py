"""Runs an action that the user chose. The model made no call, so the history gets none."""

import os

import msgspec
from msgspec.structs import replace

from vivace.core.events import Event, MessageAdded
from vivace.core.history import History
from vivace.core.job import Job
from vivace.core.messages import Json, ToolCall
from vivace.core.scheduler import Scheduler
from vivace.core.tool import MAX_PAGED_CHARS, Action, Tool
from vivace.core.turn import Conversation, Turn


class _PreparedTool(Tool):
    max_result_chars = MAX_PAGED_CHARS  # the action is a built-in tool's

    def __init__(self, name: str, action: Action) -> None:
        self.name, self.action = name, action

    def prepare(self, arguments: Json) -> Action:
        return self.action


def job_for(action: Action) -> Job:
    access = action.accesses[0]
    arguments = msgspec.json.encode(access.arguments).decode()
    job = Job(ToolCall(f"user_{os.urandom(6).hex()}", access.tool, arguments))
    job.action = action
    return job


async def run_aside(turn: Turn, job: Job, conversation: Conversation) -> None:
    """Runs the job through the scheduler, under this conversation's gate and plugins."""
    assert job.action

    def emit(event: Event) -> None:
        if not isinstance(event, MessageAdded):
            conversation.emit(event)

    tools: dict[str, Tool] = {job.call.name: _PreparedTool(job.call.name, job.action)}
    aside = Turn(replace(conversation, tools=tools, history=History(), emit=emit), turn.prompt)
    batch = Scheduler(aside)
    batch.jobs.append(job)
    await batch.run()
    turn.needs_round |= aside.needs_round
    if aside.outcome:
        turn.end(aside.outcome)


def is_all_of(turn: Turn) -> bool:
    """Whether the turn holds only this one message, so that no other one needs a round."""
    return len(turn.taken) == 1 and not turn.rounds
