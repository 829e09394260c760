"""The model's three tools for the schedule."""

from collections.abc import Callable

from vivace.core.errors import VivaceError
from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Kind, Progress, Tool, ToolError, ToolResult
from vivace.features.background.schedule import Schedule
from vivace.tools.tool_context import BOOLEAN, STRING, schema


class _CronTool(Tool):
    def __init__(self, schedule: Callable[[], Schedule]) -> None:
        self.schedule = schedule()

    def prepare(self, arguments: Json) -> Action:
        async def run(_: Progress) -> ToolResult:
            try:
                return ToolResult(self.act(arguments))
            except VivaceError as error:
                raise ToolError("schedule", str(error)) from None

        return Action(self.title(arguments), [Access(self.name, self.kind, arguments)], run)

    def title(self, arguments: Json) -> str:
        return str(arguments.get("id", ""))

    def act(self, arguments: Json) -> str:
        raise NotImplementedError


class CronCreate(_CronTool):
    name = "cron_create"
    description = (
        "Schedule a prompt for yourself. cron has five fields, in local time. It runs only while "
        "Vivace is open in a terminal. recurring: false runs it once. durable: true keeps it for "
        "later conversations in this project; use that only when the user asks."
    )
    parameters = schema({"cron": STRING, "prompt": STRING}, recurring=BOOLEAN, durable=BOOLEAN)

    def title(self, arguments: Json) -> str:
        once = "" if arguments.get("recurring", True) else ", once"
        durable = ", durable" if arguments.get("durable") else ""
        return f"{arguments['cron']}{once}{durable}: {arguments['prompt']}"

    def act(self, arguments: Json) -> str:
        job = self.schedule.add(
            arguments["prompt"],
            cron=arguments["cron"],
            is_recurring=bool(arguments.get("recurring", True)),
            is_durable=bool(arguments.get("durable")),
        )
        return f"Scheduled {self.schedule.describe(job)}"


class CronList(_CronTool):
    name = "cron_list"
    kind = Kind.READ
    description = "List the scheduled prompts, and give the local time."

    def act(self, arguments: Json) -> str:
        schedule = self.schedule
        rows = [*map(schedule.describe, schedule.jobs())] or ["Nothing is scheduled."]
        return "\n".join([*rows, f"It is {schedule.when(schedule.clock())}."])


class CronDelete(_CronTool):
    name = "cron_delete"
    description = "Delete a scheduled prompt."
    parameters = schema({"id": STRING})

    def act(self, arguments: Json) -> str:
        return f"Deleted {self.schedule.delete(arguments['id']).id}."
