"""Reads files, whole or in part."""

import asyncio
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from vivace.core.messages import Json
from vivace.core.text import counted
from vivace.core.tool import Action, Kind, ToolError, ToolResult
from vivace.tools.details import ReadDetails
from vivace.tools.file_list import list_files
from vivace.tools.text_file import TextFile
from vivace.tools.toolbox import (
    INTEGER,
    STRING,
    BuiltinTool,
    at_least,
    at_most,
    refuse_hidden,
    schema,
)

DEFAULT_LINES = 2_000
MAX_FILE_CHARS = 60_000
MAX_CALL_CHARS = 180_000
MAX_FURTHER_PATHS = 50
NEAREST_SECONDS = 1.0
NEAREST_CANDIDATES = 1_000


class ReadFile(BuiltinTool):
    name = "read_file"
    kind = Kind.READ
    description = (
        "Read a text file. For a part, give offset (lines to skip) and limit (lines). "
        "Put other files to read in more_paths."
    )
    parameters = schema(
        {"file_path": STRING},
        offset=INTEGER,
        limit=INTEGER,
        more_paths={"type": "array", "items": STRING},
    )

    def prepare(self, arguments: Json) -> Action:
        first = {key: value for key, value in arguments.items() if key != "more_paths"}
        window = at_least(0, first, "offset", 0), at_least(1, first, "limit", DEFAULT_LINES)
        windows = {self.locate(first["file_path"]): window}
        for name in at_most(MAX_FURTHER_PATHS, arguments, "more_paths"):
            windows.setdefault(self.locate(name), (0, DEFAULT_LINES))
        calls = [first, *({"file_path": str(path)} for path in list(windows)[1:])]
        title = ", ".join(map(self.workspace.label, windows))
        return Action(title, [*map(self.file_access, calls)], lambda _: self._read_all(windows))

    async def _read_all(self, windows: dict[Path, tuple[int, int]]) -> ToolResult:
        room = min(MAX_FILE_CHARS, MAX_CALL_CHARS // len(windows))
        reads = (self._read(path, offset, limit, room) for path, (offset, limit) in windows.items())
        results = await asyncio.gather(*reads)
        if len(results) == 1:
            return results[0]
        seen = tuple(seen for result in results for seen in result.seen)
        parts = zip(map(self.workspace.label, windows), results, strict=True)
        return ToolResult(
            "\n".join(f"==> {label} <==\n{result.content}" for label, result in parts),
            error=next((result.error for result in results if result.error), None),
            result_is_terminal=True,
            is_partial=any(result.is_partial or result.error for result in results),
            seen=seen,
            details=ReadDetails(tuple(Path(file.path) for file in seen)),
        )

    async def _read(self, path: Path, offset: int, limit: int, room: int) -> ToolResult:
        def read() -> ToolResult:
            refuse_hidden(self.workspace, path)
            return _excerpt(self.toolbox.files.read(path), offset, limit, room)

        try:
            return await asyncio.to_thread(read)
        except ToolError as error:
            if error.code == "not_found" and (nearest := await self._nearest(path)):
                error = ToolError(error.code, f"{error.message} The nearest path is {nearest}")
            return ToolResult.failed(error)

    async def _nearest(self, path: Path) -> str | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(NEAREST_SECONDS):
                files = await list_files(self.toolbox)
                return await asyncio.to_thread(_closest, self.workspace.label(path), files)
        return None


def _excerpt(file: TextFile, offset: int, limit: int, room: int) -> ToolResult:
    total = len(file.lines)
    if offset and offset >= total:
        message = f"offset {offset} is past the end: {file.path} has {counted(total, 'line')}."
        raise ToolError("invalid_arguments", message)
    lines = file.lines[offset : offset + limit]
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in lines)), room)
    is_whole = fitting == total
    if is_whole:
        content = file.text or "(empty file)"
    else:
        end = offset + max(fitting, 1)
        cut = "" if fitting else f", cut at {room:,} characters"
        more = f" For more, use offset {end}." if end < total else ""
        text = "\n".join(lines[:fitting]) if fitting else lines[0][:room]
        content = f"[Lines {offset + 1}-{end} of {total}{cut}.{more}]\n{text}\n"
    return ToolResult(
        content,
        result_is_terminal=True,
        is_partial=not is_whole,
        syntax=file.path.name,
        seen=(file.seen(is_whole),),
        details=ReadDetails((file.path,)),
    )


def _closest(wanted: str, files: list[str]) -> str | None:
    """The likeliest of the files of that name, or else of those with a name like it."""
    from difflib import get_close_matches

    def base(path: str) -> str:
        return path.rpartition("/")[2].lower()

    name = base(wanted)
    likely = [other for other in set(map(base, files)) if other[0] == name[:1]]
    names = [name] if name in likely else sorted(likely)[:NEAREST_CANDIDATES]
    close = get_close_matches(name, names, 1)
    paths = [file for file in files if base(file) in close][:NEAREST_CANDIDATES]
    return next(iter(get_close_matches(wanted, paths, 1, cutoff=0)), None)
