"""Searches the contents of files."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from vivace.core.messages import Json, Seen
from vivace.core.text import first_few, well_formed
from vivace.core.tool import Action, Kind, Lookup, ToolResult
from vivace.tools.details import Match
from vivace.tools.search import LINE_CUT, enter_named, search
from vivace.tools.tool_context import INTEGER, STRING, BuiltinTool, at_least, schema

DEFAULT_MATCHES = 100
MAX_MATCHES = 500
NO_MATCHES = "No matches. Binary and secret files are not searched, nor ignored ones unless named."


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
        folder, glob = enter_named(self.workspace, place, arguments.get("glob") or "*")
        return Action(
            title := self.title_in(place, pattern),
            [self.folder_access(arguments | ({} if folder == place else {"glob": glob}), folder)],
            lambda _: self._search(title, pattern, folder, glob, limit),
        )

    async def _search(
        self, title: str, pattern: str, place: Path, glob: str, limit: int
    ) -> ToolResult:
        found = await search(self.tool_context, pattern, folder=place, glob=glob, limit=limit)
        label = self.workspace.label
        rows = [f"{label(m.path)}:{m.line}:{m.text}" for m in found.matches] or [NO_MATCHES]
        if any(LINE_CUT in match.text for match in found.matches):
            rows.append("[Long lines are cut around their first match. read_file gives the rest.]")
        rows += (f"[{note}]" for note in found.notes)
        # Only the user learns which of them match, or a series of searches could spell out a key.
        for_model = self._note(
            "Possible secrets, not searched; only read_file opens them", found.secret_files
        )
        for_user = self._note("Also matching, but kept from the model", found.withheld)
        count = f"{len(found.matches):,}{'' if found.is_complete else '+'}"
        count += " match" if count == "1" else " matches"
        return ToolResult(
            well_formed("\n".join(rows + for_model)),
            well_formed("\n".join(rows + for_user)) if for_model or for_user else None,
            is_partial=not found.is_complete,
            seen=await asyncio.to_thread(_seen, found.matches),
            details=found,
            # A note that only the user gets must not be folded away.
            lookup=None if for_user else Lookup(self.label, f"{title} ({count})"),
        )

    def _note(self, heading: str, paths: Sequence[Path]) -> list[str]:
        return [f"[{heading}: {first_few([*map(self.workspace.label, paths)])}]"] if paths else []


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
