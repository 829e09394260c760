"""Finds which lines of which files stand in a command's output.

The command line only suggests files. The output is then compared with what they hold, so no
program's options need to be understood, and a line counts only if its very text was printed.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from vivace.core.messages import Seen
from vivace.core.spans import merged
from vivace.core.tool import ToolError
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.parsing import analyse
from vivace.permissions.shell.programs import GREP, READERS
from vivace.permissions.shell.words import Word, expand
from vivace.workspace.folders import real, repository_root
from vivace.workspace.names import existing_file
from vivace.workspace.text_file import TextFile, read_text_file

PRINTERS = ("cat", "sed", "head", "tail", "nl", "awk")
SEARCHERS = ("grep", "egrep", "fgrep", "rg")
MAX_FILES = 40
MAX_FILE_BYTES = 2_000_000
NUMBERED = r" *(\d{1,9})([:\t-])(.*)"  # grep's match, nl's line, grep's context
HUNK = r"@@ -[\d,]+ \+(\d{1,9})"
NL_BLANK = " " * 7

Role = Literal["read", "match", "context"]


class PrintedLine(NamedTuple):
    """A line of a file, and where the output has it."""

    row: int  # of the output, from 0
    file: TextFile
    number: int  # in the file, from 1
    role: Role

    @property
    def text(self) -> str:
        return self.file.lines[self.number - 1]


class _Row(NamedTuple):
    """A row of output as it would be if it came from one file: without its name and number."""

    text: str
    number: int | None
    role: Role


class Sources:
    """What a shell line reads and searches, as far as its words tell."""

    def __init__(self, line: str, folder: Path) -> None:
        self.named: dict[Path, Role] = {}  # each file, and what a bare row of it is
        self.patterns: list[str] = []
        self.search_folders: list[Path] = []
        self.diff_folders: list[Path] = []
        parsed = analyse(line)
        written = [redirect.target for redirect in parsed.redirects if redirect.writes]
        for command in parsed.commands:
            name, rest = "".join(command.words[:1]), command.parts[1:]
            if command.words[:2] == ("git", "grep"):
                name, rest = "grep", rest[1:]
            elif name == "git" and {"diff", "show"} & set(command.words):
                self.diff_folders += filter(None, [repository_root(folder), folder])
            if name == "cd" and rest:
                folder /= expand(rest[-1], folder)[0].text
            elif name == "tee":
                written += rest
            elif name in PRINTERS:
                # A log that the line has just written is the output of a command.
                kept = (word for word in rest if word not in written)
                self.named |= dict.fromkeys(_files(kept, folder), "read")
            elif name in SEARCHERS:
                self._add_search(Arguments(rest, READERS[name].options), folder)

    def _add_search(self, arguments: Arguments, folder: Path) -> None:
        patterns = arguments.values(GREP.script) or arguments.operands[:1]
        self.patterns += [word.text for word in patterns]
        self.search_folders.append(folder)
        for path in _files(arguments.operands, folder):
            self.named.setdefault(path, "match")

    def lines_in(self, output: str) -> list[PrintedLine]:
        """The lines of files that the output holds, in its order. This reads the files."""
        if not (self.named or self.search_folders or self.diff_folders):
            return []
        rows = [row.removesuffix("\r").removeprefix("\ufeff") for row in output.split("\n")]
        if output.endswith("\n"):
            rows.pop()
        names = self._names_in(rows)
        runs: list[list[PrintedLine]] = []
        for file in small_files(dict.fromkeys([*names, *self.named])):
            name, role = names.get(file.path), self.named.get(file.path)
            runs += _runs(file, [_parsed(row, file, name, role) for row in rows])
        runs += _diff_runs(rows, self.diff_folders)
        # Files share lines, such as imports. A row belongs to the file with the longest run.
        by_row = {line.row: line for run in sorted(runs, key=len) for line in run}
        return [by_row[row] for row in sorted(by_row)]

    def _names_in(self, rows: Sequence[str]) -> dict[Path, str]:
        """The files whose names a search has put before its matches."""
        names = dict.fromkeys(
            row.partition(":")[0] for row in rows if ":" in row and "\0" not in row
        )
        return {
            real(path): name
            for folder in dict.fromkeys(self.search_folders)
            for name in names
            if (path := existing_file(folder, name))
        }


def seen_in(lines: Iterable[PrintedLine]) -> tuple[Seen, ...]:
    """The record of these lines for a result that shows them."""
    numbers: dict[TextFile, list[int]] = {}
    for line in lines:
        numbers.setdefault(line.file, []).append(line.number)
    spans = {file: merged((n, n) for n in own) for file, own in numbers.items()}
    return tuple(file.seen(own == [(1, len(file.lines))], own) for file, own in spans.items())


def small_files(paths: Iterable[Path]) -> Iterator[TextFile]:
    """Reads those of the first paths that are text files, and quick to read."""
    for path in islice(paths, MAX_FILES):
        with suppress(ToolError, OSError):
            # A file of /proc has no size, and reading it may never end.
            if 0 < os.path.getsize(path) <= MAX_FILE_BYTES:
                yield read_text_file(path)


def _files(words: Iterable[Word], folder: Path) -> Iterator[Path]:
    names = (one.text for word in words for one in expand(word, folder))
    return (real(path) for name in names if (path := existing_file(folder, name)))


def _parsed(row: str, file: TextFile, name: str | None, role: Role | None) -> _Row | None:
    """Takes a row apart. `role` is None if the file's rows all start with its name."""
    if name and row.startswith((f"{name}:", f"{name}-")):
        role, row = "match" if row[len(name)] == ":" else "context", row[len(name) + 1 :]
    if role is None:
        return None
    if found := re.fullmatch(NUMBERED, row):
        number, mark, text = int(found[1]), found[2], found[3].removeprefix("\ufeff")
        if 0 < number <= len(file.lines) and file.lines[number - 1] == text:
            return _Row(
                text, number, role if mark == "\t" else "match" if mark == ":" else "context"
            )
    return _Row(row, None, role)


def _runs(file: TextFile, rows: list[_Row | None]) -> Iterator[list[PrintedLine]]:
    """Yields the runs of rows that are consecutive lines of the file.

    A run grows from a row whose place is certain: it has its number, or its text is unique.
    """
    counts = Counter(file.lines)
    unique = {text: n for n, text in enumerate(file.lines, 1) if counts[text] == 1 and text.strip()}

    def line_at(at: int, number: int) -> PrintedLine | None:
        row = rows[at] if 0 <= at < len(rows) and 0 < number <= len(file.lines) else None
        if row and row.number in (None, number) and _is_line(row.text, file.lines[number - 1]):
            return PrintedLine(at, file, number, row.role)
        return None

    end = 0
    for at, row in enumerate(rows):
        if row is None or at < end:
            continue
        if number := row.number or unique.get(row.text) or unique.get(_after_nl(row.text)):
            while at > end and line_at(at - 1, number - 1):
                at, number = at - 1, number - 1
            run: list[PrintedLine] = []
            while line := line_at(at + len(run), number + len(run)):
                run.append(line)
            end = at + len(run)
            yield run


def _diff_runs(rows: Sequence[str], folders: Sequence[Path]) -> Iterator[list[PrintedLine]]:
    """Yields the lines on the new side of a diff that the files still hold at those places."""
    file, number, opened = None, 0, 0
    for at, row in enumerate(rows if folders else ()):
        if row.startswith("+++ b/") and (opened := opened + 1) <= MAX_FILES:
            paths = (existing_file(folder, row[6:].rstrip("\t")) for folder in folders)
            file, number = next(small_files(filter(None, paths)), None), 0
        elif hunk := re.match(HUNK, row):
            number = int(hunk[1])
        elif file and number and row.startswith((" ", "+")):
            if file.lines[number - 1 : number] == [row[1:]]:
                yield [PrintedLine(at, file, number, "context")]
            number += 1


def _is_line(row: str, line: str) -> bool:
    return line in (row, _after_nl(row))


def _after_nl(row: str) -> str:
    """A row without the margin of a plain `nl`, which does not count blank lines."""
    return "" if row == NL_BLANK else re.sub(r"^ +\d+\t", "", row)
