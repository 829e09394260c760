"""The live progress lines: what each subagent is doing, and the to-do list."""

from collections.abc import Callable

from msgspec import Struct

from vivace.core import events
from vivace.core.text import counted
from vivace.frontends.terminal import lines
from vivace.frontends.terminal.lines import ACCENT, DIM, Line

MAX_TODO_LINES = 8
MARKS = {"completed": (DIM, "☑"), "in_progress": (ACCENT, "▶"), "pending": ("", "☐")}


class _Work(Struct):
    calls: int = 0
    tokens: int = 0
    latest: str = "starting"


class Progress:
    def __init__(self, tool_label: Callable[[str], str]) -> None:
        self._tool_label = tool_label
        self._work: dict[str, _Work] = {}
        self._todos: tuple[events.Todo, ...] = ()

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.SubagentEvent():
                self._on_subagent(event.call_id, event.event)
            case events.TodosChanged():
                self._todos = event.todos

    def of_call(self, call_id: str, width: int) -> list[Line]:
        if (work := self._work.get(call_id)) is None:
            return []
        text = f"  {counted(work.calls, 'call')} · {counted(work.tokens, 'token')} · {work.latest}"
        return [[(DIM, lines.one_line(text, width - 1))]]

    def todos(self, width: int) -> list[Line]:
        """Draws the to-do list while items are open. A long one is cut around the first."""
        todos = self._todos
        first_open = next((at for at, todo in enumerate(todos) if todo.status != "completed"), None)
        if first_open is None:
            return []
        start = max(min(first_open - 1, len(todos) - MAX_TODO_LINES), 0)
        out: list[Line] = [[]]
        for todo in todos[start : start + MAX_TODO_LINES]:
            style, mark = MARKS[todo.status]
            out.append([(style, lines.one_line(f"  {mark} {todo.content}", width - 1))])
        if (more := len(todos) - start - MAX_TODO_LINES) > 0:
            out.append([(DIM, f"  … {more} more")])
        return out

    def _on_subagent(self, call_id: str, event: events.Event) -> None:
        work = self._work.setdefault(call_id, _Work())
        match event:
            case events.CallStarted():
                work.calls += 1
                work.latest = f"{self._tool_label(event.call.name)} {event.title}"
            case events.RoundEnded() if event.usage:
                work.tokens += event.usage.input_tokens + event.usage.output_tokens
            case events.TurnEnded():
                del self._work[call_id]
