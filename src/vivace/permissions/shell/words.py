"""Unquotes and expands shell words, and tells which are only known when the line runs."""

import glob
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

MAX_MATCHES = 2_000  # a glob with more is treated as unknowable
QUOTED = "\0"  # stands for a quoted character in a word's shape
ENDS_DOLLAR = " \t\n|/\\.,:;)]}^+=%&<>"  # a dollar sign before one of these is only itself


class Word(Struct, frozen=True):
    text: str  # unquoted; as written if it is computed
    source: str = ""
    is_computed: bool = False  # only running the line tells what it is, or how many words
    pattern: str = ""  # the glob that it is, if any
    has_tilde: bool = False
    is_match: bool = False  # one of a glob's matches, whose order depends on the locale

    @property
    def is_literal(self) -> bool:
        return not (self.is_computed or self.pattern)


UNKNOWN = Word("$@", "$@", is_computed=True)


def read_word(source: str) -> Word:
    pairs = list(_characters(source))
    text = "".join(character for character, _ in pairs)
    shape = "".join(QUOTED if is_quoted else character for character, is_quoted in pairs)
    if _is_computed(shape):
        return Word(source, source, is_computed=True)
    pattern = ""
    if "*" in shape or "?" in shape or "]" in shape.partition("[")[2]:
        pattern = "".join(glob.escape(c) if is_quoted else c for c, is_quoted in pairs)
    return Word(text, source, pattern=pattern, has_tilde=shape.startswith("~"))


def expand(word: Word, folder: Path | None) -> list[Word]:
    """Expands a tilde and a glob as the shell would in this folder. None is an unknown folder."""
    home = os.path.expanduser("~") if word.has_tilde else ""
    text = home + word.text[word.has_tilde :]
    if not word.pattern:
        return [Word(text, word.source, word.is_computed)]
    pattern = glob.escape(home) + word.pattern[word.has_tilde :]
    matches = _matches(pattern, folder) if folder else None
    if matches is None or any(match.startswith("-") for match in matches):
        return [Word(text, word.source, is_computed=True)]
    return [Word(match, word.source, is_match=True) for match in matches] or [Word(text)]


def _characters(source: str) -> Iterator[tuple[str, bool]]:
    """Yields each character of the word's value, and whether it is quoted."""
    quote, position = "", 0
    while position < len(source):
        character, following = source[position], source[position + 1 : position + 2]
        position += 1
        if character == quote or (not quote and character in "'\""):
            quote = "" if quote else character
        elif quote == "'":
            yield character, True
        elif character == "\\" and (not quote or following in '$`"\\\n'):
            position += 1
            if following != "\n":
                yield following or character, True
        elif character == "$":
            is_joined = source.startswith("\\\n", position)
            yield character, following in ENDS_DOLLAR + quote and not is_joined
        else:
            yield character, bool(quote) and character != "`"


def _is_computed(shape: str) -> bool:
    braces = shape.partition("{")[2].rpartition("}")[0]
    name, _, value = shape.partition("=")
    return (
        any(character in shape for character in "$`(")
        or "," in braces
        or ".." in braces
        or (shape.startswith("~") and shape[1:2] not in ("", "/"))
        or (name.isidentifier() and "~" in value)
    )


def _matches(pattern: str, folder: Path) -> list[str] | None:
    """Expands a glob, one level at a time so that it can stop early.

    Returns None if there are too many matches, or if shells and Python may disagree.
    """
    if any(mark in pattern for mark in ("[^", "[:", "[=", "[.")):
        return None
    found = [""]
    *parents, last = pattern.split("/")
    for part in [*(f"{parent}/" for parent in parents), last]:
        name = part.rstrip("/")
        if name.startswith(".") and name != ".." and fnmatchcase("..", name):
            return None
        found = [m for up in found for m in glob.glob(glob.escape(up) + part, root_dir=folder)]
        if len(found) > MAX_MATCHES:
            return None
    return sorted(found)
