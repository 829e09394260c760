"""Renders streamed Markdown line by line. A row is final as soon as nothing can change it.

A parser of whole documents would renumber lists, and drop whatever it takes for empty markup.
Here a line loses only the marks that its style stands for.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from vivace.frontends.terminal.markdown.spans import (
    MAX_SPAN_CHARS,
    has_open_span,
    is_within_span,
    settled_length,
    styled,
)
from vivace.frontends.terminal.markdown.table import is_divider, table
from vivace.frontends.terminal.text.lines import DIM, Line, shown
from vivace.frontends.terminal.text.wrapping import width_of, word_wrapped

MAX_TAIL_CHARS = 2_000
MAX_TABLE_ROWS = 40  # whose columns are sized together
MIN_CONTEXT_LINES, MAX_CONTEXT_LINES = 6, 40
RULE_WIDTH = 20  # a rule across the window would wrap when that is narrowed
ITEM = r"(?:[-*+]|\d{1,9}[.)]) +"
FENCE = rf"( *(?:{ITEM})?)(`{{3,}}(?=[^`]*$)|~{{3,}}(?![~^]))(.*)"
RULE = r" *([-*_])(?: *\1){2,} *"
TABLE_ROW = r".*\|"
MARKS = rf"(?P<quote> *(?:>(?: |$))*)(?P<item> *{ITEM}(?=\S))?(?P<heading>#{{1,6}} +(?=\S))?"


def markdown(text: str, width: int) -> list[Line]:
    stream = MarkdownStream(lambda: width)
    stream.add(text)
    return stream.finish()


class _Prose(Struct):
    """A line of text, or what is left of one whose first rows are final."""

    margin: Line  # before its first row
    hanging: Line  # before the others
    style: str
    text: Line = []

    def rows(self, more: str, width: int) -> list[Line]:
        """Wraps it with more text. The rows have no margins yet."""
        room = max(width - width_of(self.hanging), width // 2, 1)
        return word_wrapped([*self.text, *styled(more, self.style)], room)

    def with_margins(self, rows: list[Line]) -> list[Line]:
        return [[*(self.hanging if at else self.margin), *row] for at, row in enumerate(rows)]


class _Code(Struct):
    """An open block of code."""

    fence: str
    indent: int
    language: str
    new: list[str] = []
    context: list[str] = []  # drawn already, but a string or a comment may have begun there

    def is_closed_by(self, line: str) -> bool:
        return line.strip().startswith(self.fence) and not line.strip().strip(self.fence[0])

    def dedented(self, line: str) -> str:
        """Takes off the indent of a list, so that the code can be copied."""
        return line[: self.indent].lstrip(" ") + line[self.indent :]

    def take_new(self) -> list[Line]:
        from vivace.frontends.terminal.text import highlighting

        known, source = len(self.context), [*self.context, *self.new]
        # Some lexers know a comment only by its end.
        lines = highlighting.code("\n".join([*source, "*/"]), self.language)
        is_in_string = any(fragment[0] for fragment in lines[-1])
        is_good_cut = len(source) > MIN_CONTEXT_LINES and not is_in_string
        self.context = [] if is_good_cut or len(source) > MAX_CONTEXT_LINES else source
        self.new = []
        return lines[known:-1]


class MarkdownStream:
    def __init__(self, width: Callable[[], int]) -> None:
        self.width = width
        self.tail: list[Line] = []  # the rows that may still change
        self._tail_width = 0
        self._pieces: list[str] = []
        self._partial = ""  # the line that is being written
        self._prose: _Prose | None = None  # its start, if that is settled
        self._held: list[str] = []  # lines with a span that the next line may close
        self._code: _Code | None = None
        self._table: list[str] = []  # a single line may yet turn out to be text
        self._is_table_begun = self._is_in_list = False
        self._needs_gap = self._has_drawn = False
        self._finished: list[Line] = []

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def advance(self) -> list[Line]:
        """Processes the added text, and returns the lines that are now final."""
        if self._pieces or (self.tail and self._tail_width != self.width()):
            *lines, self._partial = (self._partial + "".join(self._pieces)).split("\n")
            self._pieces.clear()
            for line in lines:
                self._take_or_hold(shown(line.removesuffix("\r")))
            self._flush_code()
            if len(self._partial) > MAX_SPAN_CHARS:
                self._release()
            if not self._held:
                self._settle_partial()
            self.tail, self._tail_width = self._with_gap(self._draw_tail()), self.width()
        finished, self._finished = self._finished, []
        return finished

    def finish(self) -> list[Line]:
        if self._partial or self._prose or self._pieces:
            self.add("" if "".join(self._pieces).endswith("\n") else "\n")
        self._finished = self.advance()
        self._release()
        self._flush_table()
        self.tail = []
        return self.advance()

    def _take_or_hold(self, line: str) -> None:
        """Joins the lines that a span runs over. Every other line break is kept."""
        if self._held and _goes_on(self._held, line):
            self._held.append(line)
            first, *others = self._held
            joined = " ".join([first.rstrip(), *(_begin_prose(one)[1].strip() for one in others)])
            if is_within_span(joined, len(first.rstrip())):
                self._held = []
                self._take_or_hold(joined)
            return
        self._release()
        if has_open_span(line) and (self._prose or not self._may_be_block(line)):
            self._flush_table()
            self._held = [line]
        else:
            self._take_line(line)

    def _release(self) -> None:
        for line in self._held:
            self._take_line(line)
        self._held = []

    def _may_be_block(self, line: str) -> bool:
        is_row = "|" in line and len(line) < MAX_TAIL_CHARS
        return bool(self._code or is_row or re.match(FENCE, line) or self._is_indented_code(line))

    def _take_line(self, line: str) -> None:
        if not (self._prose or self._code):
            self._note_list(line)
        if prose := self._prose:
            self._emit(prose.with_margins(prose.rows(line.rstrip(), self.width())))
            self._prose = None
        elif self._code and self._code.is_closed_by(line):
            self._flush_code()
            self._code, self._needs_gap = None, True
        elif self._code:
            self._code.new.append(self._code.dedented(line))
        elif fence := re.match(FENCE, line):
            self._open_code(*fence.groups())
        elif "|" in line:
            self._take_row(line)
        else:
            self._flush_table()
            self._emit(self._draw_line(line))
            self._needs_gap |= not line.strip()

    def _open_code(self, before: str, fence: str, info: str) -> None:
        self._flush_table()
        self._needs_gap = True
        if label := (before.lstrip() + info.strip()).strip():
            self._emit([[(DIM, label)]])
        self._code = _Code(fence, len(before), "".join(info.split()[:1]))

    def _flush_code(self) -> None:
        if self._code and self._code.new:
            self._emit(self._code.take_new())

    def _take_row(self, line: str) -> None:
        if len(self._table) == 1 and not is_divider(line):
            self._flush_table()
        elif len(self._table) > MAX_TABLE_ROWS:
            self._emit(self._draw_table(self._table))
            self._table, self._is_table_begun = self._table[:2], True
        self._table.append(line)

    def _flush_table(self) -> None:
        self._emit(self._draw_table(self._table))
        self._table, self._is_table_begun = [], False

    def _draw_table(self, source: list[str]) -> list[Line]:
        if len(source) > 1 and is_divider(source[1]):
            indent = min(
                len(source[0]) - len(source[0].lstrip(" ")), self.width() // 4
            )  # in a list
            rows = table(source, self.width() - indent, has_heading=not self._is_table_begun)
            return [[("", " " * indent), *row] for row in rows] if indent else rows
        return [row for line in source for row in self._draw_line(line)]

    def _draw_line(self, line: str) -> list[Line]:
        if not (line := line.rstrip()):
            return []
        if re.fullmatch(RULE, line):
            return [[(DIM, "─" * RULE_WIDTH)]]
        if self._is_indented_code(line):
            return [[("", line)]]
        prose, text = _begin_prose(line)
        return prose.with_margins(prose.rows(text, self.width()))

    def _note_list(self, line: str) -> None:
        if re.match(r" {0,3}\S", line):
            is_item = bool(re.match(f" *{ITEM}", line))
            self._is_in_list = is_item or (self._is_in_list and line[0] == " ")

    def _is_indented_code(self, line: str) -> bool:
        return line.startswith("    ") and not self._is_in_list

    def _settle_partial(self) -> None:
        """Makes the full rows of a long line final, before that line has ended."""
        line = self._partial
        if not self._prose:
            if len(line) < self.width() or self._may_be_block(line):
                return
            self._flush_table()
            self._note_list(line)
            self._prose, line = _begin_prose(line)
        prose, cut = self._prose, settled_length(line)
        if len(line) - cut > MAX_TAIL_CHARS:  # one endless word
            cut = len(line) - 1
        rows, self._partial = prose.rows(shown(line[:cut]), self.width()), line[cut:]
        prose.text = rows.pop() if width_of(rows[-1]) < MAX_TAIL_CHARS else []
        if rows:
            self._emit(prose.with_margins(rows))
            prose.margin = prose.hanging

    def _draw_tail(self) -> list[Line]:
        line = shown(self._partial[-MAX_TAIL_CHARS:].removesuffix("\r"))
        line, *later = *self._held, line
        rest = [row for one in later for row in self._draw_line(one)]
        if prose := self._prose:
            return prose.with_margins(prose.rows(line, self.width())) + rest
        if self._code:
            return [[("", self._code.dedented(line))]] if line.strip(" `~") else []
        if "|" in line:
            return self._draw_table([*self._table, line])
        is_fence = re.match(FENCE, line)
        return self._draw_table(self._table) + ([] if is_fence else self._draw_line(line)) + rest

    def _emit(self, lines: list[Line]) -> None:
        if lines:
            self._finished += self._with_gap(lines)
            self._needs_gap, self._has_drawn = False, True

    def _with_gap(self, lines: list[Line]) -> list[Line]:
        return [[], *lines] if self._needs_gap and self._has_drawn and lines else lines


def _goes_on(held: list[str], line: str) -> bool:
    """Whether a line goes on with the paragraph of the held ones."""
    marks = re.match(MARKS, line)
    assert marks
    is_quote = ">" in marks["quote"] and not held[0].lstrip().startswith(">")
    is_block = (
        is_quote or marks["item"] or marks["heading"] or re.match(f"{FENCE}|{TABLE_ROW}", line)
    )
    is_long = sum(map(len, (*held[1:], line))) > MAX_SPAN_CHARS
    return bool(line[marks.end() :]) and not (is_block or is_long or re.fullmatch(RULE, line))


def _begin_prose(line: str) -> tuple[_Prose, str]:
    """Splits a line into its marks, as they are drawn, and its text."""
    marks = re.match(MARKS, line)
    assert marks
    quote, item = marks["quote"], re.sub("[-*]", "•", marks["item"] or "")
    style = "bold" if marks["heading"] else "italic" if quote.strip() else ""
    margin = (DIM if quote.strip() else "", quote)
    prose = _Prose([margin, ("", item)], [margin, ("", " " * len(item))], style)
    return prose, line[marks.end() :]
