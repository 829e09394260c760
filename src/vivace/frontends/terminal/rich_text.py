"""Renders Markdown and code as styled lines. Only this module imports rich, which loads slowly."""

import io
from functools import cache, lru_cache
from pathlib import PurePath

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.style import Style
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from vivace.frontends.terminal.lines import Line, shown

COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "gray")
MAX_COLOURED_CHARS = 20_000
STYLES = {
    **{f"markdown.h{level}": "bold" for level in range(1, 7)},
    "markdown.code": "cyan",
    "markdown.block_quote": "italic",
    "markdown.item.number": "none",
    "markdown.link": "none",
    "markdown.table.header": "bold",
    "markdown.table.border": "dim",
}


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield _coloured(str(self.text).rstrip(), self.lexer_name)


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # a long path would lose its end
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        # With HTML on, rich would drop the <T> of List<T>.
        self.parsed = _parser(has_tables=True).parse(text)
        if _has_long_row(self.parsed, text.split("\n")):
            self.parsed = _parser(has_tables=False).parse(text)
        # A model's single line breaks are intended, so keep them.
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"


def _has_long_row(tokens: list[Token], lines: list[str]) -> bool:
    """Whether a table would drop cells beyond its heading, as after a bar in a code span."""
    for start, end in (t.map for t in tokens if t.type == "table_open" and t.map):
        bars = [row.replace("\\|", "").strip(" >|").count("|") for row in lines[start:end]]
        if max(bars) > bars[1]:  # the line of dashes, since a heading may be empty
            return True
    return False


def markdown(text: str, width: int) -> list[Line]:
    if len(text) > MAX_COLOURED_CHARS:  # one endless line: parsing it would hold up the keys
        return code(text, "")
    lines = _lines(_Markdown(shown(text)), width)
    filled = [number for number, line in enumerate(lines) if line]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def code(text: str, language: str) -> list[Line]:
    """Highlights code by language or file name. It is left unwrapped, so that it copies well."""
    name = PurePath(language)
    coloured = _coloured(shown(text), name.suffix[1:] or name.name)
    console = _console()
    return [
        [(_style(segment.style), segment.text) for segment in line.render(console)]
        for line in coloured.split(allow_blank=True)
    ]


def _coloured(text: str, language: str) -> Text:
    if not language or len(text) > MAX_COLOURED_CHARS:
        return Text(text)
    coloured = Syntax("", language, theme="ansi_light").highlight(text)
    coloured.remove_suffix("\n")
    coloured.justify, coloured.no_wrap = "default", False
    return coloured


def _lines(renderable: RenderableType, width: int) -> list[Line]:
    console = _console()
    lines: list[Line] = []
    options = console.options.update(width=max(width, 10), overflow="fold")
    for segments in console.render_lines(renderable, options, pad=False):
        line = [(_style(segment.style), shown(segment.text)) for segment in segments]
        while line and not line[-1][1].strip():
            line.pop()
        lines.append([*line[:-1], *((style, text.rstrip()) for style, text in line[-1:])])
    return lines


@lru_cache(maxsize=256)
def _style(style: Style | None) -> str:
    if style is None:
        return ""
    words = [
        name for name in ("bold", "dim", "italic", "underline", "strike") if getattr(style, name)
    ]
    number = style.color.number if style.color else None
    if number is not None and number < 16 and number % 8 not in (0, 7):  # no black, no white
        words.append(f"ansi{COLOURS[number % 8]}")
    return " ".join(words)


@cache
def _console() -> Console:
    return Console(file=io.StringIO(), theme=Theme(STYLES), legacy_windows=False)


@cache
def _parser(*, has_tables: bool) -> MarkdownIt:
    """A parser without images or references, which would hide an address or `[1]: a.py`."""
    parser = MarkdownIt("commonmark", {"html": False}).disable(["image", "reference"])
    return parser.enable(["strikethrough", "table"] if has_tables else ["strikethrough"])
