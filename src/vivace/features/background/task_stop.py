"""Stops a background task."""

from vivace.core.messages import Json, paragraphs
from vivace.core.tool import Access, Action, Kind, ToolResult
from vivace.tools.tool_context import STRING, BuiltinTool, schema


class TaskStop(BuiltinTool):
    name = "task_stop"
    kind = Kind.THINK
    description = "Stop a background shell, monitor or agent."
    parameters = schema({"task_id": STRING})

    def prepare(self, arguments: Json) -> Action:
        access = Access(self.name, self.kind, arguments)
        return Action(arguments["task_id"], [access], lambda _: self.run(arguments))

    async def run(self, arguments: Json) -> ToolResult:
        tasks = self.tool_context.tasks
        if (task := tasks.find(arguments["task_id"])).status != "running":
            return ToolResult(f"{task.id} had already ended ({task.status}).")
        await tasks.stop(task.id)
        return ToolResult(paragraphs(f"Stopped {task.id}.", task.glimpse()))
