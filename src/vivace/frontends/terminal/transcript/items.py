"""The finished parts of a conversation. Each keeps its text, and can be drawn at any width."""

from collections.abc import Iterable

from msgspec import Struct

from vivace.core.text import counted, ellipsized
from vivace.frontends.terminal.markdown.stream import markdown
from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.text.lines import ACCENT, DIM, Line

PROMPT_LINES, PROMPT_CHARS = 10, 5_000
DIFF_ROWS = 2_000  # of all the files of a diff that was asked for
ORIGIN_LABELS = {"cron": "Scheduled: ", "notification": "Background: "}


class Page(Struct, frozen=True):
    """Where an item is drawn."""

    width: int
    is_whole: bool = False  # nothing is folded, as in the full view
    is_coloured: bool = True  # code gets syntax colours


class Item(Struct, eq=False):
    text: str

    def draw(self, page: Page) -> Iterable[Line]:
        raise NotImplementedError

    @property
    def searched_text(self) -> str:
        """All the words that it may draw, so that a search need not draw it."""
        return self.text

    @property
    def language(self) -> str:
        """The name of the file whose syntax colours it needs in the scrollback, if any."""
        return ""


class Prompt(Item):
    origin: str = "user"

    def draw(self, page: Page) -> list[Line]:
        label = ORIGIN_LABELS.get(self.origin)
        text = self.text if page.is_whole else ellipsized(self.text, PROMPT_CHARS)
        rows = lines.plain(text, DIM if label else "bold")
        rows = rows if page.is_whole else rows[:PROMPT_LINES]
        if (more := self.text.count("\n") + 1 - len(rows)) > 0:
            rows += lines.plain(f"… {counted(more, 'more line')} (Ctrl+O)", DIM)
        room = page.width - len(label or "> ")
        rows = [part for row in rows for part in lines.hanging(row, room, "")]
        if label:
            return lines.prefixed(rows, (ACCENT, label))
        return lines.prefixed(([("", " "), *row] for row in rows), (f"{ACCENT} bold reverse", ">"))


class Answer(Item):
    def draw(self, page: Page) -> list[Line]:
        return markdown(self.text, page.width)


class Thought(Item):
    seconds: float = 0

    def draw(self, page: Page) -> list[Line]:
        # An imported conversation does not say how long it took.
        heading = (
            f"Thought for {lines.duration(self.seconds)}" if self.seconds >= 0.05 else "Thought"
        )
        if not page.is_whole:
            return lines.plain(f"{heading} (Ctrl+O)", DIM)
        return [[(DIM, heading)], *lines.wrapped(self.text, page.width, f"{DIM} italic")]


class Note(Item):
    """Vivace's own words: a notice, an error, or a turn's closing line."""

    style: str = ""

    def draw(self, page: Page) -> list[Line]:
        return lines.wrapped(self.text, page.width, self.style)


class Code(Item):
    """A file's text or a diff that a slash command shows."""

    syntax: str = ""

    def draw(self, page: Page) -> Iterable[Line]:
        if self.syntax == "diff":
            from vivace.frontends.terminal.diffs import drawing, parsing

            files = parsing.parse(self.text)
            is_long = not page.is_whole and self.text.count("\n") > DIFF_ROWS
            max_rows = DIFF_ROWS // len(files) if is_long else None
            return drawing.draw(
                files,
                page.width,
                is_coloured=page.is_coloured,
                has_headings=True,
                max_rows=max_rows,
            )
        if self.syntax and page.is_coloured:
            from vivace.frontends.terminal.text import highlighting

            return highlighting.code(self.text, self.syntax)
        return lines.plain(self.text)


class Drawn(Item):
    """Lines that came already styled."""

    rows: tuple[Line, ...] = ()

    def draw(self, page: Page) -> Iterable[Line]:
        return self.rows

    @property
    def searched_text(self) -> str:
        return "\n".join(map(lines.text_of, self.rows))
