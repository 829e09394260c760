"""The live progress lines: calls that are being written, subagents, and the to-do list."""

from collections.abc import Callable

from msgspec import Struct, field

from vivace.core import events
from vivace.core.text import counted
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, DIM, Line
from vivace.frontends.terminal.transcript.streamed_calls import StreamedCalls

MAX_TODO_LINES, PREVIEW_LINES, MAX_NAME_CHARS = 8, 5, 64
MARKS = {"completed": (DIM, "☑"), "in_progress": (ACCENT, "▶"), "pending": ("", "☐")}


class _Work(Struct):
    calls: int = 0
    tokens: int = 0
    latest: str = "starting"
    streamed: StreamedCalls = field(default_factory=StreamedCalls)


class Progress:
    def __init__(self, tool_label: Callable[[str], str]) -> None:
        self._tool_label = tool_label
        self._work: dict[str, _Work] = {}
        self._todos: tuple[events.Todo, ...] = ()
        self._streamed = StreamedCalls()

    def on_event(self, event: events.Event) -> None:
        self._streamed.on_event(event)
        match event:
            case events.SubagentEvent():
                self._on_subagent(event.call_id, event.event)
            case events.TodosChanged():
                self._todos = event.todos

    def of_call(self, call_id: str, width: int) -> list[Line]:
        if (work := self._work.get(call_id)) is None:
            return []
        latest = work.latest
        for preview in work.streamed.previews():
            count = f" · {counted(preview.line_count, 'line')}" if preview.line_count else ""
            latest = f"{self._tool_label(preview.name)} {', '.join(preview.titles)}".strip() + count
        tokens = f"{counted(work.tokens, 'token')} · " if latest == work.latest else ""
        text = f"  {counted(work.calls, 'call')} · {tokens}{latest}"
        return [[(DIM, lines.one_line(text, width - 1))]]

    def live(self, width: int, height: int) -> list[Line]:
        """Draws the calls that are being written, the last with its latest lines, and to-dos."""
        out, todos = list[Line](), self._todo_list(width)
        previews = list(self._streamed.previews())[-height:]
        for preview in previews:
            name = lines.one_line(self._tool_label(preview.name), MAX_NAME_CHARS)
            count = f"  {counted(preview.line_count, 'line')}" if preview.line_count else ""
            room = max(width - len(name) - len(count) - 4, 10)
            title = lines.one_line(", ".join(preview.titles), room)
            out.append([(ACCENT, "…"), ("bold", f" {name} "), ("", title), (DIM, count)])
        if not previews:
            return todos
        rows = previews[-1].rows
        # A long line is shown by its end, since that is where it grows.
        rows[-1:] = [row if len(row) < width - 3 else f"…{row[5 - width :]}" for row in rows[-1:]]
        shown = rows[max(len(rows) - min(height - len(out), PREVIEW_LINES), 0) :]
        out += ([(DIM, "  " + lines.one_line(row, width - 3))] for row in shown)
        return [[], *out, *(todos if len(out) + len(todos) <= height else ())]

    def _todo_list(self, width: int) -> list[Line]:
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
        work.streamed.on_event(event)
        match event:
            case events.CallStarted():
                work.calls += 1
                work.latest = f"{self._tool_label(event.call.name)} {event.title}"
            case events.RoundEnded() if event.usage:
                work.tokens += event.usage.input_tokens + event.usage.output_tokens
            case events.TurnEnded():
                del self._work[call_id]
