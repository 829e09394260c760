"""What the parts of the briefing have in common."""

import json
from collections.abc import Iterable
from itertools import filterfalse
from typing import Protocol

from vivace.core.text import CHARS_PER_TOKEN
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.workspace.file_filter import FileFilter

FRAME_TOKENS = 40  # for an attachment's label, and a note on what is missing


class Part(Protocol):
    """Something that was looked up. It is filtered as it is sent, by the rules of that moment."""

    def attach(self, bundle: Bundle, tokens: int) -> None:
        """Adds at most that many tokens."""


def visible(bundle: Bundle, names: Iterable[str]) -> set[str]:
    """Those of the relative paths that may be named. A folder's path ends in a slash."""
    workspace = bundle.workspace
    rules = FileFilter(workspace, bundle.tool_context.hides, workspace.root)
    # Rules are written for files, so a folder is judged by a file that it might hold.
    files = {f"{name}file" if name.endswith("/") else name: name for name in names}
    inside = (file for file in files if not file.startswith("../"))
    allowed = bundle.filter.nameable(filterfalse(rules.is_private, inside))
    if not bundle.filter.may_send("\n".join(allowed)):
        allowed = list(filter(bundle.filter.may_send, allowed))
    return {files[file] for file in allowed}


def quoted(name: str) -> str:
    is_plain = name.isprintable() and " " not in name and '"' not in name
    return name if is_plain else json.dumps(name, ensure_ascii=False)


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}…"


def fitting(lines: Iterable[str], tokens: int) -> list[str]:
    """The first lines, as far as they fit in an attachment of that size."""
    kept, left = [], (tokens - FRAME_TOKENS) * CHARS_PER_TOKEN
    for line in lines:
        if (left := left - len(line.encode(errors="replace")) - 1) < 0:
            break
        kept.append(line)
    return kept


def add_if_new(bundle: Bundle, label: str, lines: list[str], *, is_complete: bool) -> None:
    if lines and not bundle.was_sent(label, text := "\n".join(lines)):
        bundle.add(label, text, NAMED, is_complete=is_complete)
