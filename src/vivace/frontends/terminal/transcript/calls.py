"""Draws a tool call and its result."""

from collections.abc import Iterable, Iterator
from typing import Literal

from vivace.core.events import CallEnded
from vivace.core.text import counted, without_decoration
from vivace.core.tool import Kind, Lookup
from vivace.frontends.terminal.markdown.stream import markdown
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, BAD, DIM, GOOD, INDENT, WARN, Line
from vivace.frontends.terminal.transcript.items import Code, Item, Page
from vivace.tools.details import CommandDetails
from vivace.tools.shell import RunShellCommand

DEFAULT_LINES, FAILURE_LINES, DIFF_ROWS, WANTED_LINES = 5, 10, 40, 60
MAX_LINE_ROWS, MAX_WANTED_LINE_CHARS = 2, 500  # of one line in a folded result
MAX_TITLE_ROWS, MAX_NAME_CHARS = 3, 64
MAX_REFUSAL_CHARS = 2_000  # a shorter reason is never folded
NOTABLE_S = 0.5
REFUSED = "refused"
FORGOTTEN = "The output is no longer kept."

State = Literal["asking", "running", "done", "failed"]
MARKS = {"asking": (WARN, "?"), "running": (ACCENT, "…"), "done": (GOOD, "✓"), "failed": (BAD, "✗")}
# By error code.
FAILURES = {
    "denied": REFUSED,
    "declined": REFUSED,
    "cancelled": "stopped",
    "skipped": "not run",
    "interrupted": "interrupted",
}


class Call(Item):
    """A call, as much of it as the screen needs. Its text is its output, or its diff."""

    id: str
    label: str
    title: str
    state: State
    syntax: str = ""
    failure: str = ""  # in a few words, such as "exit code 1"
    seconds: float = 0
    line_count: int = 0  # of the real output, if the text is only a part of it
    max_lines: int | None = DEFAULT_LINES  # in the scrollback
    is_tail: bool = False  # the last lines are shown, and not the first
    is_wanted: bool = False
    number: int = 0  # in the order in which the model made its calls
    lookup: Lookup | None = None
    call_count: int | None = None  # of the subagent that it started, once that has ended
    is_repeated: bool = False  # its text ends that subagent's work, which the full view shows

    @property
    def searched_text(self) -> str:
        return f"{self.label} {self.title} {self.failure} {self.lookup or ''}\n{self.text}"

    @property
    def is_lookup(self) -> bool:
        """Whether a few words on a shared line can stand for it."""
        return bool(self.lookup) and self.state == "done" and not self.is_wanted

    @property
    def language(self) -> str:
        return self.title if self.syntax == "diff" else self.syntax

    def forget_output(self) -> None:
        if len(self.text) > len(FORGOTTEN):
            self.text, self.syntax, self.line_count = FORGOTTEN, "", 0

    def draw(self, page: Page) -> Iterator[Line]:
        if self.syntax != "diff":
            yield from self._heading(page, [])
            yield from self._output(page)
            return
        from vivace.frontends.terminal.diffs import drawing, parsing

        files = parsing.parse(self.text)
        yield from self._heading(page, drawing.summary(files))
        max_rows = None if page.is_whole or self.max_lines is None else DIFF_ROWS
        yield from drawing.draw(
            files,
            page.width,
            is_coloured=page.is_coloured,
            has_headings=len(files) > 1,
            max_rows=max_rows,
        )

    def _heading(self, page: Page, changes: Line) -> list[Line]:
        label = lines.one_line(self.label, MAX_NAME_CHARS)
        notes = [*changes, *([(BAD, f"  {self.failure}")] if self.failure else ())]
        if self.call_count is not None:
            notes.append(
                (DIM, f"  {counted(self.call_count, 'call')}{'' if page.is_whole else ' (Ctrl+O)'}")
            )
        if self.seconds >= NOTABLE_S:
            notes.append((DIM, f"  {lines.duration(self.seconds)}"))
        title = self.lookup.subject if self.lookup and self.lookup.verb == label else self.title
        first, *others = (title if page.is_whole else title.strip()).split("\n")
        if not page.is_whole:
            room = MAX_TITLE_ROWS * (page.width - len(INDENT)) - len(label)
            first, more = lines.one_line(first, max(room, 10)), others[MAX_TITLE_ROWS - 1 :]
            others = [
                lines.one_line(row, page.width - len(INDENT))
                for row in others[: MAX_TITLE_ROWS - 1]
            ]
            notes[:0] = [(DIM, f"  … {counted(len(more), 'more line')}")] if more else []
        rows = lines.plain("\n".join([first, *others]))
        rows[0][:0] = [MARKS[self.state], ("bold", f" {label} ")]
        rows[-1] += notes
        head, *rest = lines.hanging(rows[0], page.width)
        rest += lines.indented(rows[1:], page.width, is_code=True)
        # The rest of a command must not pass for its output.
        margin = (DIM, INDENT if self.state == "asking" else "  │ ")
        return [head, *([margin, *row[1:]] for row in rest)]

    def _output(self, page: Page) -> Iterable[Line]:
        text = self.text.replace("\r\n", "\n") if self.syntax else without_decoration(self.text)
        if not (text := text.lstrip("\n").rstrip()):
            return []
        if self.call_count is not None and self.state == "done":
            return self._report(text, page)
        if page.is_whole or (self.failure == REFUSED and len(text) < MAX_REFUSAL_CHARS):
            whole = Code(text, self.syntax).draw(page)
            return lines.indented(whole, page.width, is_code=bool(self.syntax))
        rows = text.split("\n")
        total = max(self.line_count, len(rows))
        # The note on one hidden line would take its place.
        count = total if self.max_lines is None or total <= self.max_lines + 1 else self.max_lines
        drawn = self._folded(rows[-count:] if self.is_tail else rows[:count], page)
        if total <= count:
            return drawn
        hidden = counted(total - count, "earlier line" if self.is_tail else "more line")
        fold = lines.plain(f"{INDENT}… {hidden} (Ctrl+O)", DIM)
        return fold + drawn if self.is_tail else drawn + fold

    def _report(self, text: str, page: Page) -> Iterable[Line]:
        """Draws a subagent's answer, which is Markdown."""
        if page.is_whole and self.is_repeated:
            return []
        rows = markdown(text, max(page.width - len(INDENT), 2))
        rows = list(lines.indented(rows, page.width, is_code=True))
        if page.is_whole or self.is_wanted or len(rows) <= DEFAULT_LINES + 1:
            return rows
        hidden = counted(len(rows) - DEFAULT_LINES, "more line")
        return rows[:DEFAULT_LINES] + lines.plain(f"{INDENT}… {hidden} (Ctrl+O)", DIM)

    def _folded(self, rows: list[str], page: Page) -> list[Line]:
        """Draws lines of output, and cuts those that are very long."""
        room = MAX_LINE_ROWS * (page.width - len(INDENT))
        room = MAX_WANTED_LINE_CHARS if self.is_wanted else room
        text = "\n".join(lines.one_line(row, room, "… (Ctrl+O)") for row in rows)
        drawn = Code(text, self.syntax).draw(page)
        if self.is_wanted:  # left unwrapped, so that it copies well
            return lines.prefixed(drawn, ("", INDENT))
        return list(lines.indented(drawn, page.width, is_code=bool(self.syntax)))


def finished_call(event: CallEnded, label: str) -> Call:
    result, error = event.result, event.result.error
    call = Call(result.shown, event.call.id, label, event.title, "failed" if error else "done")
    call.seconds, call.line_count, call.lookup = event.seconds, result.line_count, result.lookup
    call.is_wanted = event.is_wanted
    # A command's outcome is in its last lines.
    call.is_tail = event.kind is Kind.EXECUTE or event.call.name == RunShellCommand.name
    if isinstance(result.details, CommandDetails) and result.line_count:
        call.text = call.text.replace(result.details.excerpt, result.details.output.rstrip(), 1)
    if not error:
        call.syntax = result.syntax
    elif error.code == "exit_code":
        call.failure = error.message.lower().rstrip(".")
        call.text, call.max_lines = call.text.removesuffix(error.message), FAILURE_LINES
    else:
        call.failure, call.max_lines = FAILURES.get(error.code, ""), FAILURE_LINES
    if event.is_wanted:
        is_answer = result.skip_llm_round and not result.line_count
        call.max_lines = None if is_answer else WANTED_LINES
        call.is_tail = call.is_tail and bool(result.line_count)
    elif error and result.lookup:  # some of several files were read
        call.text = error.message
    return call
