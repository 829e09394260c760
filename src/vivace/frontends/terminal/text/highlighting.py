"""Colours code by its syntax. Only this module imports Pygments, which loads slowly."""

from functools import lru_cache
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from vivace.frontends.terminal.text.lines import DIM, Line, plain, shown

MAX_COLOURED_CHARS = 20_000
# By the type of token. Yellow is lost on white, and plain blue on black.
STYLES = {
    "Comment": DIM,
    "Comment.Preproc": "ansimagenta",
    "Generic.Deleted": "ansired",
    "Generic.Heading": "bold",
    "Generic.Inserted": "ansigreen",
    "Generic.Prompt": DIM,
    "Generic.Subheading": DIM,
    "Keyword": "ansimagenta",
    "Keyword.Constant": "ansicyan",
    "Keyword.Type": "ansicyan",
    "Literal.Number": "ansicyan",
    "Literal.String": "ansigreen",
    "Name.Attribute": "ansicyan",
    "Name.Builtin": "ansicyan",
    "Name.Class": "ansibrightblue",
    "Name.Decorator": "ansibrightblue",
    "Name.Function": "ansibrightblue",
    "Name.Tag": "ansibrightblue",
    "Operator.Word": "ansimagenta",
}


def code(text: str, language: str) -> list[Line]:
    """Highlights code by language or file name. It is left unwrapped, so that it copies well."""
    name, text = PurePath(language), shown(text)
    lexer = _lexer(name.suffix[1:] or name.name) if language else None
    if not lexer or len(text) > MAX_COLOURED_CHARS:
        return plain(text)
    tokens = list(lexer.get_tokens(text + "\n"))
    if "".join(value for _, value in tokens) != text + "\n":  # a few lexers drop what they dislike
        return plain(text)
    lines: list[Line] = [[]]
    for kind, value in tokens:
        for number, part in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append((_style(kind), part))
    return lines[:-1]


@lru_cache(maxsize=64)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_by_name(name, stripnl=False)
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _style(kind: tuple[str, ...]) -> str:
    """The style of a type of token, or else that of its nearest parent."""
    return STYLES.get(".".join(kind)) or (_style(kind[:-1]) if kind else "")
