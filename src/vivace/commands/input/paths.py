"""Finds the paths that a message mentions: `@path`, and images dropped on the terminal."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from vivace.workspace.folders import Workspace

MAX_MENTIONS = 200
CODE = r"(?s)```.*?(?:```|\Z)|`[^`\n]*`"
# Only ASCII counts as a word before the @, since Chinese has no spaces.
MENTION = r"""(?<![A-Za-z0-9_./\\@-])@(?=("[^"\n]{1,500}"|(?:\\ |\S){1,500}))"""
# Where a name may end: at a character of another script, or at punctuation that is no part of one.
NAME_END = r"""(?=[^\x00-\x7f]|[,;)\]}'"@]|[.:!?](?![A-Za-z0-9])|:\d)|\Z"""
LINES = r":(\d{1,9})(?:-(\d{1,9}))?"
START, IMAGE = r"(?:file://|~)?/", r"\.(?:png|jpe?g|gif|webp)"
DROPPED = (
    rf"""(?i)(['"])({START}[^\n]{{1,500}}?{IMAGE})\1"""
    rf"|(?<![!-~])({START}(?:\\.|[^\s\\]){{1,500}}?{IMAGE})(?![A-Za-z0-9/]|\.\w)"
)


class Mention(Struct, frozen=True):
    name: str
    path: Path | None  # None if there is no such file
    lines: tuple[int, int] | None = None


def mentions(workspace: Workspace, text: str) -> list[Mention]:
    """Finds mentioned paths. A missing one counts only if it looks like a path, not @someone."""
    text = re.sub(CODE, " ", text)
    named = (_mention(workspace, found[1]) for found in re.finditer(MENTION, text))
    found = [m for m in islice(named, MAX_MENTIONS) if m.path or re.search(r"/|\.\w", m.name)]
    return list(dict.fromkeys([*found, *_dropped(workspace, text)]))


def has_too_many(text: str) -> bool:
    """Whether `mentions` leaves some out."""
    text = re.sub(CODE, " ", text)
    return any(
        next(islice(re.finditer(kind, text), MAX_MENTIONS, None), None)
        for kind in (MENTION, DROPPED)
    )


def _mention(workspace: Workspace, word: str) -> Mention:
    """Finds the longest prefix of the word that is an existing path."""
    is_quoted = len(word) > 2 and word[0] == word[-1] == '"'
    word = word[1:-1] if is_quoted else _unescaped(word)
    for end in reversed([found.start() for found in re.finditer(NAME_END, word)]):
        if end and os.path.exists(path := workspace.locate(word[:end])):
            lines = re.match(LINES, word[end:])
            span = (int(lines[1]), int(lines[2] or lines[1])) if lines else None
            return Mention(word[:end], path, span)
    return Mention(word.rstrip(".,;:!?)"), None)


def _dropped(workspace: Workspace, text: str) -> Iterator[Mention]:
    for found in islice(re.finditer(DROPPED, text), MAX_MENTIONS):
        name = found[2].replace("'\\''", "'") if found[2] else _unescaped(found[3])
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        if os.path.isfile(path := workspace.locate(name)):
            yield Mention(name, path)


def _unescaped(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word)
