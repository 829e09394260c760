"""The `glob` and `list_directory` tools."""

import asyncio
import os
from itertools import takewhile
from pathlib import Path, PurePath

from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.text import well_formed
from vivace.core.tool import Action, Kind, ToolError, ToolResult
from vivace.tools.details import GlobDetails
from vivace.tools.file_list import list_files
from vivace.tools.search import resolve_place
from vivace.tools.tool_context import STRING, BuiltinTool, refuse_hidden, schema
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.globs import Glob

MAX_NAMES = 300


class Listing(BuiltinTool):
    """The base of the tools that list names in a folder."""

    kind = Kind.SEARCH

    def resolve_folder(self, path: Path) -> Path:
        folder = resolve_place(self.workspace, path)
        refuse_hidden(self.workspace, path)
        if not folder.is_dir():
            raise ToolError(
                "not_a_folder", f"{self.workspace.label(path)} is a file, not a folder."
            )
        return folder


class GlobFiles(Listing):
    name = "glob"
    rule_group = "read"
    description = "Find files by name, as in src/**/*.{js,ts}."
    parameters = schema({"pattern": STRING}, path=STRING)

    def prepare(self, arguments: Json) -> Action:
        place = self.locate(arguments.get("path", ""))
        start, pattern = _split_start(arguments["pattern"])
        folder = self.locate(str(place / os.path.expanduser(start)))
        return Action(
            self.title_in(place, arguments["pattern"]),
            [self.folder_access(arguments | {"pattern": pattern}, folder)],
            lambda _: self._find(folder, Glob(pattern)),
        )

    async def _find(self, path: Path, wanted: Glob) -> ToolResult:
        folder = self.resolve_folder(path)
        files = await list_files(self.tool_context, folder)
        names = await asyncio.to_thread(lambda: list(filter(wanted.matches, files)))
        paths = tuple(folder / name for name in names[:MAX_NAMES])
        shown = list(map(self.workspace.label, paths))
        result = _result(shown, len(names), "No files match. Ignored files are left out.")
        return replace(result, details=GlobDetails(paths))


class ListDirectory(Listing):
    name = "list_directory"
    label = "List"
    rule_group = "read"
    description = "List the files and folders in a folder."
    parameters = schema({"path": STRING})

    def prepare(self, arguments: Json) -> Action:
        path, ignore = self.locate(arguments["path"]), arguments.get("ignore", [])
        unwanted = [Glob(str(item)) for item in (ignore if isinstance(ignore, list) else [ignore])]
        return Action(
            self.workspace.label(path),
            [self.folder_access(arguments, path)],
            lambda _: asyncio.to_thread(self._list, path, unwanted),
        )

    def _list(self, path: Path, unwanted: list[Glob]) -> ToolResult:
        folder = self.resolve_folder(path)
        rules = FileFilter(self.tool_context.workspace, self.tool_context.hides, folder)
        try:
            entries = [e.name + ("/" if os.path.isdir(e) else "") for e in os.scandir(folder)]
        except OSError as error:
            raise ToolError("unreadable", f"Cannot list {path}: {error.strerror}.") from None
        links = {name for name in entries if name.endswith("/") and os.path.islink(folder / name)}
        names = [
            name
            for name in sorted(entries, key=lambda name: (not name.endswith("/"), name))
            # To git, a link to a folder is a file.
            if not rules.is_git_ignored(name.rstrip("/") if name in links else name)
            and not rules.is_private(name)
            and not any(glob.matches(name.rstrip("/")) for glob in unwanted)
        ]
        return _result(names[:MAX_NAMES], len(names), "Nothing here, or only ignored files.")


def _split_start(pattern: str) -> tuple[str, str]:
    """Splits the folder off a pattern that starts elsewhere, so that rules can judge it."""
    if not pattern.startswith(("/", "~/", "../")):
        return "", pattern
    parts = PurePath(pattern).parts
    plain = list(takewhile(frozenset("*?[{").isdisjoint, parts[:-1]))
    return os.path.join("", *plain), "./" + "/".join(parts[len(plain) :])


def _result(shown: list[str], total: int, if_none: str) -> ToolResult:
    note = [f"[Cut at {len(shown)} of {total:,} names.]"] if total > len(shown) else []
    return ToolResult(well_formed("\n".join(shown + note)) or if_none, is_partial=bool(note))
