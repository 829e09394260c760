"""Builds styled lines. Everything that is drawn on the terminal takes this form."""

import re
import textwrap
from collections.abc import Iterable

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.utils import get_cwidth

from vivace.core.text import printable

Line = StyleAndTextTuples

# The terminal's own palette only, so that light and dark themes both work. Warnings are not
# yellow, which is lost on white.
DIM, ACCENT, GOOD, BAD, WARN = "dim", "ansicyan", "ansigreen", "ansired", "ansimagenta"
DIFF_STYLES = {"+": GOOD, "-": BAD, "@": DIM}


def shown(text: str) -> str:
    """Makes text safe to draw: no control characters, no tabs and no CRLF."""
    return printable(text.replace("\r\n", "\n")).expandtabs(4)


def plain(text: str, style: str = "") -> list[Line]:
    return [[(style, line)] for line in shown(text).split("\n")]


def wrapped(text: str, width: int, style: str = "") -> list[Line]:
    """Wraps Vivace's own text. Paths and URLs stay whole, and a table keeps its last column."""
    rows = []
    for line in shown(text).split("\n"):
        if len(line) <= width or not line.strip():
            rows.append(line)
            continue
        column = max((gap.end() for gap in re.finditer("  +", line[: width // 2])), default=0)
        rows += textwrap.wrap(
            line,
            width,
            subsequent_indent=" " * column,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [[(style, row)] for row in rows]


def diff(text: str) -> list[Line]:
    return [[(DIFF_STYLES.get(line[:1], ""), line)] for line in shown(text).split("\n")]


def prefixed(lines: Iterable[Line], first: tuple[str, str]) -> list[Line]:
    """Puts a mark before the first line, and indents the others to match."""
    indent = ("", " " * len(first[1]))
    return [[indent if number else first, *line] for number, line in enumerate(lines)]


def indented(lines: Iterable[Line]) -> list[Line]:
    return prefixed(lines, ("", "  "))


def one_line(text: str, width: int) -> str:
    """Truncates text to one line of `width` columns. A Chinese character takes two."""
    text = shown(" ".join(text[: 4 * width].split("\n")))
    used = 0
    for at, character in enumerate(text):
        used += get_cwidth(character)
        if used >= width:
            return text[:at] + "…"
    return text


def joined(lines: Iterable[Line]) -> Line:
    return [fragment for line in lines for fragment in (("", "\n"), *line)][1:]


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds) // 60} min {int(seconds) % 60} s"
