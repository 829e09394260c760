"""Searches the contents of files."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from vivace.core.messages import Json, Seen
from vivace.core.text import well_formed
from vivace.core.tool import Action, Kind, ToolResult
from vivace.tools.details import Match
from vivace.tools.search import search
from vivace.tools.tool_context import INTEGER, STRING, BuiltinTool, at_least, schema

DEFAULT_MATCHES = 100
MAX_MATCHES = 500
NO_MATCHES = "No matches. Ignored and secret files are not searched."


class GrepSearch(BuiltinTool):
    name = "grep_search"
    label = "Grep"
    rule_group = "read"
    kind = Kind.SEARCH
    description = "Find lines that match a regex, ignoring case. glob picks the files, as in *.py."
    parameters = schema({"pattern": STRING}, path=STRING, glob=STRING, limit=INTEGER)

    def prepare(self, arguments: Json) -> Action:
        pattern, place = arguments["pattern"], self.locate(arguments.get("path", ""))
        limit = min(at_least(1, arguments, "limit", DEFAULT_MATCHES), MAX_MATCHES)
        return Action(
            self.title_in(place, pattern),
            [self.folder_access(arguments, place)],
            lambda _: self._search(pattern, place, arguments.get("glob"), limit),
        )

    async def _search(self, pattern: str, place: Path, glob: str | None, limit: int) -> ToolResult:
        found = await search(self.tool_context, pattern, folder=place, glob=glob, limit=limit)
        rows = [f"{self.workspace.label(m.path)}:{m.line}:{m.text}" for m in found.matches]
        if not found.is_complete:
            rows.append(f"[Cut at {limit} matches; there are more. Narrow the search.]")
        content = well_formed("\n".join(rows)) or NO_MATCHES
        seen = await asyncio.to_thread(_seen, found.matches)
        return ToolResult(content, is_partial=not found.is_complete, seen=seen, details=found)


def _seen(matches: Sequence[Match]) -> tuple[Seen, ...]:
    """Records the matches that are shown uncut, and that their files still hold."""
    from vivace.tools.printed import PrintedLine, seen_in, small_files

    files = {file.path: file for file in small_files(dict.fromkeys(m.path for m in matches))}
    return seen_in(
        PrintedLine(row, file, match.line, "match")
        for row, match in enumerate(matches)
        if (file := files.get(match.path))
        and file.lines[match.line - 1 : match.line] == [match.text]
    )
