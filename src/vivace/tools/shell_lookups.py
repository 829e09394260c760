"""Recognises a command that only reads, searches or lists, so that it is shown as that."""

from collections.abc import Callable
from pathlib import Path

from vivace.core.spans import listed_spans
from vivace.core.text import counted
from vivace.core.tool import Lookup, ToolResult
from vivace.permissions.shell.parsing import analyse
from vivace.tools.details import CommandDetails
from vivace.tools.printed import PRINTERS, SEARCHERS, Sources

LISTERS = ("ls", "find")
MAX_SPANS = 4  # with more, a program has picked lines, which is not a read


def lookup_of(line: str, result: ToolResult, label: Callable[[Path], str]) -> Lookup | None:
    """`line` must be known to change nothing."""
    names = {"".join(command.words[:1]) for command in analyse(line).commands}
    others, details = names.difference(PRINTERS), result.details
    if not isinstance(details, CommandDetails) or not others <= {*SEARCHERS, *LISTERS}:
        return None
    if others:
        count = counted(result.line_count or len(details.output.splitlines()), "line")
        return Lookup("List" if others <= set(LISTERS) else "Search", f"{line} ({count})")
    # What was seen is only the model's copy of a long output.
    if result.is_partial or not result.seen or any(len(s.spans) > MAX_SPANS for s in result.seen):
        return None
    if len(Sources(line, details.folder).named) != len(result.seen):  # one would go unnamed
        return None
    parts = (
        label(Path(seen.path)) + ("" if seen.is_whole else f":{listed_spans(seen.spans)}")
        for seen in result.seen
    )
    return Lookup("Read", ", ".join(parts))
