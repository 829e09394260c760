"""The to-do list that the user sees."""

from vivace.core.events import Emit, Event, HistoryReplaced, Todo, TodosChanged
from vivace.core.turn import Plugin


class TodoList(Plugin):
    """Holds the list, and empties it when the conversation is cleared, resumed or rewound."""

    def __init__(self, emit: Emit) -> None:
        self.todos: tuple[Todo, ...] = ()
        self._emit = emit

    def replace(self, todos: tuple[Todo, ...]) -> None:
        self.todos = todos
        self._emit(TodosChanged(todos))

    def reminder(self) -> str:
        """The list as the model is told it after a compaction, unless all is done."""
        if all(todo.status == "completed" for todo in self.todos):
            return ""
        lines = (f"- {todo.id} ({todo.status}): {todo.content}" for todo in self.todos)
        return "\n".join(["Your to-do list:", *lines])

    def on_event(self, event: Event) -> None:
        if isinstance(event, HistoryReplaced) and event.cause != "compaction" and self.todos:
            self.replace(())
