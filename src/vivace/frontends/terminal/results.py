"""Draws a tool call and its result."""

from vivace.core.events import CallEnded
from vivace.core.text import counted, without_decoration
from vivace.core.tool import Kind
from vivace.frontends.terminal import lines
from vivace.frontends.terminal.lines import BAD, DIM, GOOD, Line
from vivace.tools.details import CommandDetails

DEFAULT_LINES, DIFF_LINES, WANTED_LINES = 8, 40, 60
MAX_LINE_CHARS = 500  # in a folded result
MAX_NAME_CHARS = 64
NOTABLE_S = 0.5


def heading(mark: tuple[str, str], name: str, title: str, note: str, width: int) -> Line:
    name = lines.one_line(name, MAX_NAME_CHARS)
    title = lines.one_line(title, max(width - len(name) - len(note) - 5, 10))
    return [mark, ("bold", f" {name} "), ("", title), (DIM, f"  {note}" if note else "")]


def body(text: str, syntax: str) -> list[Line]:
    if syntax == "diff":
        return lines.diff(text)
    if syntax:
        from vivace.frontends.terminal import rich_text

        return rich_text.code(text, syntax)
    return lines.plain(text)


class ShownResult:
    """One call's result, which can be drawn folded or whole."""

    def __init__(self, event: CallEnded, label: str, *, was_previewed: bool = False) -> None:
        """`was_previewed` means that its diff was already shown for approval."""
        self.event, self.label, result = event, label, event.result
        text = result.shown if result.syntax else without_decoration(result.shown)
        self.rows = text.strip("\n").split("\n") if text.strip() else []
        self.max_rows = self._max_rows(was_previewed and not result.error)
        self.is_folded = len(self.rows) > self.max_rows or any(
            len(row) > MAX_LINE_CHARS for row in self.rows
        )

    def folded(self, width: int) -> list[Line]:
        event, hidden = self.event, len(self.rows) - self.max_rows
        # A command's outcome is in its last lines.
        is_tail = event.kind is Kind.EXECUTE and not event.is_wanted
        rows = self.rows[max(hidden, 0) :] if is_tail else self.rows[: self.max_rows]
        drawn = self._body(
            [row[:MAX_LINE_CHARS] + "…" * (len(row) > MAX_LINE_CHARS) for row in rows]
        )
        if hidden > 0 and rows:
            fold = lines.plain(f"  … {counted(hidden, 'more line')} (Ctrl+O)", DIM)
            drawn = fold + drawn if is_tail else drawn + fold
        return [self._heading(width), *drawn]

    def whole(self, width: int) -> list[Line]:
        return [self._heading(width), *self._body(self.rows)]

    def _max_rows(self, was_previewed: bool) -> int:
        event, result = self.event, self.event.result
        if event.is_wanted:
            return len(self.rows) if result.skip_llm_round else WANTED_LINES
        if result.syntax == "diff":
            return 0 if was_previewed else DIFF_LINES
        is_file_text = event.kind is Kind.READ and result.seen and not result.error
        # A command may have printed more than the lines of files.
        is_mixed = isinstance(result.details, CommandDetails) and not result.result_is_terminal
        return 0 if is_file_text and not is_mixed else DEFAULT_LINES

    def _heading(self, width: int) -> Line:
        event = self.event
        # A diff's rows are not the file's lines.
        is_unseen_text = self.rows and not self.max_rows and event.result.syntax != "diff"
        notes = [counted(len(self.rows), "line")] if is_unseen_text else []
        notes += [lines.duration(event.seconds)] if event.seconds >= NOTABLE_S else []
        mark = (BAD, "✗") if event.result.error else (GOOD, "✓")
        return heading(mark, self.label, event.title, ", ".join(notes), width)

    def _body(self, rows: list[str]) -> list[Line]:
        syntax = "" if self.event.result.error else self.event.result.syntax
        return lines.indented(body("\n".join(rows), syntax)) if rows else []
