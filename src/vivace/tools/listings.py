"""The `glob` and `list_directory` tools."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.text import counted, well_formed
from vivace.core.tool import Action, Kind, Lookup, ToolError, ToolResult
from vivace.process.output import save
from vivace.tools.details import GlobDetails
from vivace.tools.file_list import ignored_but_tracked, list_files
from vivace.tools.search import enter_named, resolve_place, split_glob
from vivace.tools.tool_context import STRING, BuiltinTool, refuse_hidden, schema
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import real
from vivace.workspace.globs import Glob

MAX_NAMES = 300
NO_FILES = "No files match. To look in an ignored or linked folder, name it."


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

    def result(
        self, title: str, names: list[str], if_none: str, notes: Sequence[str] = ()
    ) -> ToolResult:
        rows = names[:MAX_NAMES] or [if_none]
        if is_cut := len(names) > MAX_NAMES:
            whereabouts = save(self.tool_context.output_folder, well_formed("\n".join(names)))
            rows.append(f"[Cut at {MAX_NAMES} of {len(names):,} names. {whereabouts}]")
        return ToolResult(
            well_formed("\n".join([*rows, *notes])),
            is_partial=is_cut,
            lookup=Lookup(self.label, f"{title} ({counted(len(names), 'name')})"),
            line_count=len(names) if is_cut else 0,
        )


class GlobFiles(Listing):
    name = "glob"
    label = "Glob"
    rule_group = "read"
    description = "Find files by name, as in src/**/*.{js,ts}."
    parameters = schema({"pattern": STRING}, path=STRING)

    def prepare(self, arguments: Json) -> Action:
        place = self.locate(arguments.get("path", ""))
        if arguments["pattern"].startswith(("/", "~/", "../")):  # rules must judge that folder
            start, pattern = split_glob(arguments["pattern"])
            folder = self.locate(str(place / os.path.expanduser(start)))
        else:
            folder, pattern = enter_named(self.workspace, place, arguments["pattern"])
        return Action(
            title := self.title_in(place, arguments["pattern"]),
            [self.folder_access(arguments | {"pattern": pattern}, folder)],
            lambda _: self._find(title, folder, pattern),
        )

    async def _find(self, title: str, path: Path, pattern: str) -> ToolResult:
        folder, wanted = self.resolve_folder(path), Glob(pattern)
        files = await list_files(self.tool_context, folder)
        files += await asyncio.to_thread(self._linked_files, folder, split_glob(pattern)[0])
        names = await asyncio.to_thread(lambda: sorted(filter(wanted.matches, files)))
        as_named = folder if ".." in path.parts else path
        labels = [self.workspace.label(as_named / name) for name in names]
        result = self.result(title, labels, NO_FILES)
        return replace(result, details=GlobDetails(tuple(folder / n for n in names[:MAX_NAMES])))

    def _linked_files(self, folder: Path, start: str) -> list[str]:
        """The links to files of the workspace that lie in the very folder that the call names."""
        rules, names = FileFilter(self.workspace, self.tool_context.hides, folder), []
        with suppress(OSError, ValueError):
            if real(folder / start) == folder / start:
                entries = os.scandir(folder / start)
                names = [os.path.join(start, e.name) for e in entries if e.is_symlink()]
        return [
            name
            for name in names
            if os.path.isfile(folder / name)
            and self.workspace.contains(folder / name)
            and not self.workspace.is_hidden(folder / name)
            and not (rules.is_git_ignored(name) or rules.is_private(name))
        ]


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
            lambda _: self._list(path, unwanted),
        )

    async def _list(self, path: Path, unwanted: list[Glob]) -> ToolResult:
        rules = FileFilter(self.workspace, self.tool_context.hides, self.resolve_folder(path))
        names, ignored = await asyncio.to_thread(self._entries, rules, unwanted)
        if ignored:
            tracked = await ignored_but_tracked(self.tool_context, rules)
            ignored -= {"".join(name.partition("/")[:2]) for name in tracked}
        note = f"[Ignored by git, and not listed: {len(ignored):,}. ls -A shows all.]"
        shown = [name for name in names if name not in ignored]
        return self.result(
            self.workspace.label(path), shown, "Nothing here.", [note] if ignored else []
        )

    def _entries(self, rules: FileFilter, unwanted: list[Glob]) -> tuple[list[str], set[str]]:
        """Returns the names that may be shown, and those of them that git's patterns ignore."""
        folder = rules.folder
        try:
            entries = [e.name + ("/" if os.path.isdir(e) else "") for e in os.scandir(folder)]
        except OSError as error:
            raise ToolError("unreadable", f"Cannot list {folder}: {error.strerror}.") from None
        links = {name for name in entries if name.endswith("/") and os.path.islink(folder / name)}
        names = [
            name
            for name in sorted(entries, key=lambda name: (not name.endswith("/"), name))
            if name.rstrip("/") != ".git"
            and not rules.is_private(name)
            and not any(glob.matches(name.rstrip("/")) for glob in unwanted)
        ]
        # To git, a link to a folder is a file.
        return names, {n for n in names if rules.is_git_ignored(n.rstrip("/") if n in links else n)}
