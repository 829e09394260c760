"""The model's list of steps, which the user sees as it changes."""

from collections.abc import Iterator, Sequence

import msgspec

from vivace.core.events import Todo
from vivace.core.messages import Json
from vivace.core.tool import Kind, Tool, ToolError, ToolResult
from vivace.features.planning.todo_list import TodoList
from vivace.runtime.hooks import Hooks
from vivace.tools.tool_context import STRING, at_most, schema

MAX_TODOS = 100
STATUS = {"type": "string", "enum": ["pending", "in_progress", "completed"]}
TODO = schema({"id": {"type": ["string", "integer"]}, "content": STRING, "status": STATUS})
NO_OWN_ROUND = "Send each update in the same reply as your next real calls, never alone."


class TodoWrite(Tool):
    name = "todo_write"
    kind = Kind.THINK
    description = f"Replace the to-do list that the user sees, if they want one. {NO_OWN_ROUND}"
    parameters = schema({"todos": {"type": "array", "items": TODO}})

    def __init__(self, todo_list: TodoList, hooks: Hooks) -> None:
        self._list, self._hooks = todo_list, hooks

    async def run(self, arguments: Json) -> ToolResult:
        todos = _parsed(at_most(MAX_TODOS, arguments, "todos"))
        changes = list(_changes(self._list.todos, todos))
        for event, fields in changes:
            outcome = await self._hooks.fire(event, "", fields | {"phase": "validation"})
            if outcome.is_blocked:
                raise ToolError("denied", f"A hook refused the list: {outcome.reason}")
        self._list.replace(todos)
        for event, fields in changes:
            await self._hooks.fire(event, "", fields | {"phase": "postWrite"})
        done = f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done."
        return ToolResult(f"{done} {NO_OWN_ROUND}", done)


def _parsed(items: list[Json]) -> tuple[Todo, ...]:
    try:
        todos = msgspec.convert([item | {"id": str(item["id"])} for item in items], list[Todo])
    except msgspec.ValidationError as error:
        raise ToolError("invalid_arguments", f"{error}. status is {STATUS['enum']}.") from None
    if len({todo.id for todo in todos}) < len(todos):
        raise ToolError("invalid_arguments", "Each to-do needs an id of its own.")
    return tuple(todos)


def _changes(old: Sequence[Todo], new: Sequence[Todo]) -> Iterator[tuple[str, Json]]:
    """The hook events that the new list calls for."""
    before, whole = {todo.id: todo.status for todo in old}, msgspec.to_builtins(new)
    for todo in new:
        fields = {"todo_id": todo.id, "todo_content": todo.content, "all_todos": whole}
        if todo.id not in before:
            yield "TodoCreated", fields | {"todo_status": todo.status}
        elif todo.status == "completed" and before[todo.id] != "completed":
            yield "TodoCompleted", fields | {"previous_status": before[todo.id]}
