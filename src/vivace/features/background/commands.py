"""Commands for background tasks and repeated prompts."""

import math
import re
import time
from collections.abc import Iterator
from functools import partial

from vivace.core.errors import InputError
from vivace.core.messages import AssistantMessage, paragraphs
from vivace.core.text import counted
from vivace.core.tool import ToolError
from vivace.core.turn import Conversation
from vivace.features.background.cron import Cron
from vivace.process.tasks import Task, Tasks
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option, table

INTERVAL = r"(?is)(\d{1,9}(?:\.\d+)?)([smhd])(?:\s+(.*))?"
UNIT_S = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}
USUAL_INTERVAL_S, MAX_INTERVAL_S = 600, 365 * 86_400
TO_AGENTS = "/agents opens a subagent's prompt, calls and results."
LOOP_HINT = "[5m] PROMPT | list | clear [ID]"


def commands(tasks: Tasks, cron: Cron, conversation: Conversation) -> Iterator[Command]:
    yield Command(
        "tasks",
        "List background tasks, show one, or stop one",
        partial(_tasks, tasks, conversation),
        hint="[ID | stop ID | stop all]",
        choices=lambda: ["stop", *tasks.all],
    )
    if cron.is_enabled:
        about = "Repeat a prompt, every 10 minutes unless told"
        run = partial(_loop, tasks, cron)
        yield Command("loop", about, run, hint=LOOP_HINT, choices=lambda: ["list", "clear"])


async def _tasks(tasks: Tasks, conversation: Conversation, host: Host, argument: str) -> None:
    is_stop, name = option(argument, "stop")
    if not argument:
        listing = table(map(_row, tasks.all.values())) or "There are no background tasks."
        has_agents = any(
            call.name == "agent"
            for message in conversation.history.messages
            if isinstance(message, AssistantMessage)
            for call in message.calls
        )
        host.say(f"{listing}\n{TO_AGENTS}" if has_agents else listing)
        return
    if not name:
        raise InputError("Write /tasks stop ID, or /tasks stop all.")
    try:
        chosen = tasks.running if name == "all" else [tasks.find(name)]
    except ToolError as error:
        raise InputError(error.message) from None
    for task in chosen:
        if is_stop and task.status == "running":
            await tasks.stop(task.id)
            conversation.notes.append(f"The user stopped the task {task.id}.")
        host.say(paragraphs(table([_row(task)]), "" if is_stop else task.result or task.glimpse()))
        if task.kind == "agent" and not is_stop:
            host.say(TO_AGENTS)


def _row(task: Task) -> tuple[str, str]:
    seconds = (task.ended or time.monotonic()) - task.started
    return task.id, f"{task.status:9} {seconds:5.0f} s  {' '.join(task.title.split())}"


async def _loop(tasks: Tasks, cron: Cron, host: Host, argument: str) -> None:
    schedule = cron.open_schedule()
    if argument in ("", "list"):
        rows = "\n".join(map(schedule.describe, schedule.jobs()))
        host.say(rows or f"Nothing is scheduled. Write /loop {LOOP_HINT}.")
    elif clear := re.fullmatch(r"clear(?:\s+([0-9a-fA-F]{8}))?", argument):
        ids = [clear[1]] if clear[1] else [job.id for job in schedule.jobs()]
        host.say(f"Deleted {counted(len([*map(schedule.delete, ids)]), 'job')}.")
    elif not tasks.watchers:
        raise InputError("/loop needs a terminal: nothing would run the prompt here.")
    else:
        every_s, prompt = _interval(argument)
        host.say(f"Scheduled {schedule.describe(schedule.add(prompt, every_s=every_s))}")


def _interval(argument: str) -> tuple[int, str]:
    """Splits the argument into its interval in seconds, rounded up to minutes, and its prompt."""
    if not (found := re.fullmatch(INTERVAL, argument)):
        return USUAL_INTERVAL_S, argument
    seconds = float(found[1]) * UNIT_S[found[2].lower()]
    if not 0 < seconds <= MAX_INTERVAL_S:
        raise InputError("The interval must be more than nothing, and at most a year.")
    return math.ceil(seconds / 60) * 60, found[3] or ""
