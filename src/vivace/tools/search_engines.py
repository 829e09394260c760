"""The two programs that search files: rg, and Vivace's own worker. Both print the same rows."""

import os
import re
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from pathlib import Path

from vivace.core.tool import ToolError
from vivace.process import watcher
from vivace.process.children import Launcher, Process, started

MAX_LINE_BYTES = 16_000_000  # that an engine prints of a line; the match may be anywhere in it
LINE_SECONDS = 1  # the worker gives a line up after one or two of these
NAMES_PER_RUN = 500  # so that they fit on a command line
RG_FLAGS = "--no-config --no-messages --no-ignore-messages --null --with-filename --no-heading"

Row = tuple[str, bytes]  # a file's name, and `line:column:text`
Rows = AsyncGenerator[Row, None]


class Engine:
    """Searches for one pattern: a regex in any letter case, or an exact word."""

    def __init__(self, launcher: Launcher, pattern: str, limit: int, *, is_word: bool) -> None:
        self.launcher, self.pattern, self.limit, self.is_word = launcher, pattern, limit, is_word
        self.has_failed = False  # whether some file could not be searched

    def matches(self, folder: Path, names: Sequence[str]) -> Rows:
        raise NotImplementedError

    def not_utf8(self, folder: Path, names: Sequence[str]) -> Rows:
        """Yields a row or more for each file with bytes that are not UTF-8."""
        raise NotImplementedError

    async def _rows(self, process: Process) -> Rows:
        errors: list[bytes] = []
        pieces: list[bytes] = []  # of a row that has not ended yet
        has_rows = False
        async for chunk in process.output():
            pieces.append(chunk)
            if b"\n" not in chunk:
                continue
            *rows, rest = b"".join(pieces).split(b"\n")
            pieces = [rest]
            for row in rows:
                if not row.startswith(b"./"):
                    errors.append(row)
                elif b"\0" in row:  # the other rows are notes on binary files
                    name, _, found = row[2:].partition(b"\0")
                    has_rows = True
                    yield os.fsdecode(name), found
        if await process.finish() > 1:
            if errors and not has_rows:
                reason = b"\n".join(errors).decode(errors="replace")
                raise ToolError("bad_pattern", f"The pattern is not a valid regex: {reason}")
            self.has_failed = True


class Ripgrep(Engine):
    """Searches with rg. The name `.` stands for all files that `walk_flags` let it visit."""

    program = "rg"
    walk_flags: Sequence[str] = ()

    def matches(self, folder: Path, names: Sequence[str]) -> Rows:
        how = "--fixed-strings --word-regexp" if self.is_word else "--ignore-case --engine=auto"
        flags = (
            f"{how} --line-number --column --crlf --line-buffered --max-count={self.limit + 1} "
            f"--max-columns={MAX_LINE_BYTES} --max-columns-preview"
        )
        return self._run([*flags.split(), "-e", self.pattern], folder, names)

    def not_utf8(self, folder: Path, names: Sequence[str]) -> Rows:
        # A dot matches only what is valid.
        flags = ["--invert-match", "--max-count=1", "--max-columns=1", "-e", "^.*$"]
        return self._run(flags, folder, names)

    async def _run(self, flags: list[str], folder: Path, names: Sequence[str]) -> Rows:
        for start in range(0, len(names), NAMES_PER_RUN):
            targets = (n if n == "." else f"./{n}" for n in names[start : start + NAMES_PER_RUN])
            walk = [flag for flag in self.walk_flags if "." in names]
            words = [self.program, *dict.fromkeys([*RG_FLAGS.split(), *walk]), *flags, *targets]
            async with (
                started(self.launcher, words, folder, with_errors=True) as process,
                aclosing(self._rows(process)) as rows,
            ):
                async for row in rows:
                    yield row


class Worker(Engine):
    """Searches with Python's `re`, in the process of `search_worker.py`."""

    def matches(self, folder: Path, names: Sequence[str]) -> Rows:
        word = rf"(?<!\w){re.escape(self.pattern)}(?!\w)"
        regex = word if self.is_word else f"(?i){self.pattern}"
        return self._run(regex, MAX_LINE_BYTES, folder, names)

    def not_utf8(self, folder: Path, names: Sequence[str]) -> Rows:
        return self._run(r"\ufffd", 0, folder, names)

    async def _run(self, regex: str, width: int, folder: Path, names: Sequence[str]) -> Rows:
        from tempfile import NamedTemporaryFile

        program = [sys.executable, "-IS", str(Path(__file__).with_name("search_worker.py"))]
        with NamedTemporaryFile() as listing:
            listing.write(os.fsencode("".join(f"./{name}\0" for name in names)))
            listing.flush()
            words = [*program, regex, str(width), listing.name, str(LINE_SECONDS)]
            async with (
                started(self.launcher, words, folder, with_errors=True) as process,
                aclosing(self._rows(process)) as rows,
            ):
                watcher.guard(process.session)  # at once, since it may never end by itself
                async for row in rows:
                    yield row
