"""Searches the contents of files."""

from pathlib import Path

from vivace.core.messages import Json
from vivace.core.text import well_formed
from vivace.core.tool import Action, Kind, ToolResult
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
        return ToolResult(content, is_partial=not found.is_complete, details=found)
