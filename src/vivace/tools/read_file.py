"""Reads files, whole or in part."""

import asyncio
import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vivace.core.messages import Json
from vivace.core.spans import listed_spans
from vivace.core.text import counted
from vivace.core.tool import Action, Kind, Lookup, ToolError, ToolResult
from vivace.tools.details import ReadDetails
from vivace.tools.file_list import list_files
from vivace.tools.tool_context import (
    INTEGER,
    STRING,
    BuiltinTool,
    at_least,
    at_most,
    refuse_hidden,
    schema,
)
from vivace.workspace.encoding import guess_note
from vivace.workspace.text_file import MAX_FILE_BYTES, TextFile, read_bytes

DEFAULT_LINES = 2_000
MAX_FILE_CHARS = 60_000
MAX_CALL_CHARS = 180_000
MAX_FURTHER_PATHS = 50
MAX_PDF_LINE_CHARS = 3_000
MAX_PDF_BYTES = 100_000_000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
NEAREST_SECONDS = 1.0
NEAREST_CANDIDATES = 1_000


class ReadRange(NamedTuple):
    """The part of a file to read."""

    offset: int = 0
    limit: int = DEFAULT_LINES
    pages: str = ""


class ReadFile(BuiltinTool):
    name = "read_file"
    label = "Read"
    rule_group = "read"
    kind = Kind.READ
    description = (
        "Read a text file, notebook, image or PDF. "
        "For a part, give offset (lines to skip) and limit (lines). "
        "Put other files to read in more_paths."
    )
    parameters = schema(
        {"file_path": STRING},
        offset=INTEGER,
        limit=INTEGER,
        pages=STRING,
        more_paths={"type": "array", "items": STRING},
    )

    def prepare(self, arguments: Json) -> Action:
        first = {key: value for key, value in arguments.items() if key != "more_paths"}
        lines = at_least(0, first, "offset", 0), at_least(1, first, "limit", DEFAULT_LINES)
        ranges = {self.locate(first["file_path"]): ReadRange(*lines, first.get("pages", ""))}
        for name in at_most(MAX_FURTHER_PATHS, arguments, "more_paths"):
            ranges.setdefault(self.locate(name), ReadRange())
        calls = [first, *({"file_path": str(path)} for path in list(ranges)[1:])]
        title = ", ".join(map(self.workspace.label, ranges))
        return Action(title, [*map(self.file_access, calls)], lambda _: self._read_all(ranges))

    async def _read_all(self, ranges: dict[Path, ReadRange]) -> ToolResult:
        shares = _shares(list(ranges.values()))
        reads = map(self._read, ranges, ranges.values(), shares)
        results = await asyncio.gather(*reads)
        labels = list(map(self.workspace.label, ranges))
        lookup = Lookup(self.label, ", ".join(map(_with_range, labels, results)))
        if len(results) == 1:
            return results[0] if results[0].error else replace(results[0], lookup=lookup)
        seen = tuple(seen for result in results for seen in result.seen)
        parts = zip(labels, results, strict=True)
        return ToolResult(
            "\n".join(f"==> {label} <==\n{result.content}" for label, result in parts),
            error=next((result.error for result in results if result.error), None),
            result_is_terminal=True,
            is_partial=any(result.is_partial or result.error for result in results),
            seen=seen,
            images=tuple(image for result in results for image in result.images),
            details=ReadDetails(tuple(Path(file.path) for file in seen)),
            notices=tuple(notice for result in results for notice in result.notices),
            lookup=lookup,
        )

    async def _read(self, path: Path, part: ReadRange, max_chars: int) -> ToolResult:
        try:
            return await asyncio.to_thread(self._shown, path, part, max_chars)
        except ToolError as error:
            if error.code == "not_found" and (nearest := await self._nearest(path)):
                error = ToolError(error.code, f"{error.message} The nearest path is {nearest}")
            return ToolResult.failed(error)

    def _shown(self, path: Path, part: ReadRange, max_chars: int) -> ToolResult:
        refuse_hidden(self.workspace, path)
        suffix, label = path.suffix.lower(), self.workspace.label(path)
        if suffix in IMAGE_SUFFIXES:
            from vivace.tools.images import read_image

            return ToolResult(f"The image {label}.", images=(read_image(path),))
        if suffix == ".pdf":
            from vivace.tools.pdfs import pdf_text

            text, is_whole = pdf_text(read_bytes(path, MAX_PDF_BYTES), label, part.pages)
            # Here `pages` cannot also select a part of a long line.
            text = re.sub(f"(.{{{MAX_PDF_LINE_CHARS}}})(?=.)", "\\1\n", text)
            result = _rendered(path, text, part, max_chars)
            return replace(result, is_partial=result.is_partial or not is_whole)
        if os.path.isfile(path) and os.path.getsize(path) > MAX_FILE_BYTES:
            return _large_excerpt(path, self.tool_context.files.encodings, part, max_chars)
        file = self.tool_context.files.read(path)
        if suffix == ".ipynb" and (text := _cells(file)):
            return replace(_rendered(path, text, part, max_chars), seen=(file.seen(False),))
        notices = (f"{label}: {note}",) if (note := guess_note(file.encoding)) else ()
        return replace(_excerpt(file, part, max_chars), notices=notices)

    async def _nearest(self, path: Path) -> str | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(NEAREST_SECONDS):
                files = await list_files(self.tool_context)
                return await asyncio.to_thread(_closest, self.workspace.label(path), files)
        return None


def _with_range(label: str, result: ToolResult) -> str:
    if result.error:
        return f"{label} (failed)"
    return label + (result.lookup.subject if result.lookup else "")


def _part(first: int, last: int) -> Lookup:
    """The lookup of some lines. The file's name is put before it later."""
    return Lookup(ReadFile.label, f":{listed_spans([(first, last)])}")


def _shares(parts: list[ReadRange]) -> list[int]:
    """How many characters each file may have. A range is not cut to make room for the others."""
    ranged = [MAX_FILE_CHARS] if parts[0] != ReadRange() else []
    others = len(parts) - len(ranged)
    share = min(MAX_FILE_CHARS, (MAX_CALL_CHARS - sum(ranged)) // max(others, 1))
    return ranged + [share] * others


def _cells(file: TextFile) -> str:
    """Renders a notebook's cells. A broken one gives "", and is shown as text to be mended."""
    from vivace.tools.notebook import notebook_text, parse_notebook

    with suppress(ToolError):
        return notebook_text(parse_notebook(file.text, file.path.name))
    return ""


def _rendered(path: Path, text: str, part: ReadRange, max_chars: int) -> ToolResult:
    """Returns an excerpt of text that was made from a file, such as a PDF's or a notebook's."""
    return replace(_excerpt(TextFile(path, text.encode()), part, max_chars), syntax="", seen=())


def _excerpt(file: TextFile, part: ReadRange, max_chars: int) -> ToolResult:
    offset, limit, total = part.offset, part.limit, len(file.lines)
    if offset and offset >= total:
        message = f"offset {offset} is past the end: {file.path} has {counted(total, 'line')}."
        raise ToolError("invalid_arguments", message)
    lines = file.lines[offset : offset + limit]
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in lines)), max_chars)
    is_whole = fitting == total
    if is_whole:
        content = file.text or "(empty file)"
    else:
        end, cut, text = offset + max(fitting, 1), "", "\n".join(lines[:fitting])
        if not fitting:
            start = _page_start(part, len(lines[0]))
            text = lines[0][start : start + max_chars]
            cut = _cut_note(offset, start, len(text), len(lines[0]))
        more = f" For more, use offset {end}." if end < total else ""
        content = f"[Lines {offset + 1}-{end} of {total}{cut}.{more}]\n{text}\n"
    return ToolResult(
        file.noted(content),
        result_is_terminal=True,
        is_partial=not is_whole,
        syntax=file.path.name,
        seen=(file.seen(is_whole, [(offset + 1, offset + fitting)] if fitting else []),),
        details=ReadDetails((file.path,)),
        lookup=None if is_whole else _part(offset + 1, end),
    )


def _large_excerpt(
    path: Path, encodings: Sequence[str], part: ReadRange, max_chars: int
) -> ToolResult:
    """Returns an excerpt of a file that no tool can edit, so none of it is marked as seen."""
    from vivace.workspace.large_file import open_large

    with open_large(path, encodings) as file:
        file.skip(part.offset)
        text, length = file.line(0, max_chars)
        lines, room, cut = [text], max_chars - length, ""
        while (has_more := file.has_more) and len(lines) < part.limit and room > 0:
            text, size = file.line(0, room)
            room -= size + 1
            if room < 0:
                break
            lines.append(text)
    if length > max_chars:
        if start := _page_start(part, length):
            with open_large(path, encodings) as file:
                file.skip(part.offset)
                lines = [file.line(start, max_chars)[0]]
        cut = _cut_note(part.offset, start, len(lines[0]), length)
    end = part.offset + len(lines)
    more = f" For more, use offset {end}." if has_more else ""
    head = f"[Lines {part.offset + 1}-{end} of a very large file{cut}.{more}]"
    content = file.head.noted("\n".join([head, *lines, ""]))
    lookup = _part(part.offset + 1, end)
    return ToolResult(
        content, result_is_terminal=True, is_partial=True, syntax=path.name, lookup=lookup
    )


def _page_start(part: ReadRange, length: int) -> int:
    """Where to start in a line that is too long for one result. `pages` counts its parts."""
    page, last = part.pages.strip() or "1", max(-(-length // MAX_FILE_CHARS), 1)
    if not (re.fullmatch("[0-9]{1,9}", page) and 1 <= int(page) <= last):
        message = f"For line {part.offset + 1}, pages must be one number from 1 to {last}."
        raise ToolError("invalid_arguments", message)
    return (int(page) - 1) * MAX_FILE_CHARS


def _cut_note(offset: int, start: int, size: int, length: int) -> str:
    end = start + size
    note = f", characters {start + 1:,}-{end:,} of {length:,}"
    way = f'. For the rest of the line, use offset {offset} and pages "{end // MAX_FILE_CHARS + 1}"'
    return note + (way if end < length else "")


def _closest(wanted: str, files: list[str]) -> str | None:
    """Returns the likeliest of the files with that name, or else with a similar name."""
    from difflib import get_close_matches

    def base(path: str) -> str:
        return path.rpartition("/")[2].lower()

    name = base(wanted)
    likely = [other for other in set(map(base, files)) if other[0] == name[:1]]
    names = [name] if name in likely else sorted(likely)[:NEAREST_CANDIDATES]
    close = get_close_matches(name, names, 1)
    paths = [file for file in files if base(file) in close][:NEAREST_CANDIDATES]
    return next(iter(get_close_matches(wanted, paths, 1, cutoff=0)), None)
