"""Reads a unified diff, an edit tool's or git's, into files with numbered rows."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

HUNK = r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@"
GAP, REMARK = "@", "\\"


class Row(NamedTuple):
    sign: str  # "+", "-", " ", GAP or REMARK
    number: int = 0  # in the old file for a removed line, and else in the new
    text: str = ""


class FileDiff(Struct):
    name: str = ""  # empty for text that belongs to no file
    notes: list[str] = []  # such as "new file"
    rows: list[Row] = []

    def count(self, sign: str) -> int:
        return sum(row.sign == sign for row in self.rows)


def parse(text: str) -> list[FileDiff]:
    """A hunk's header says how many rows it has, so a row such as `--- x` is never a header."""
    files: list[FileDiff] = []
    old = new = old_left = new_left = 0
    is_git = is_in_header = is_placed = False
    for line in text.removesuffix("\n").split("\n") if text else ():
        sign = line[:1] or " "
        if (old_left > 0 or new_left > 0) and sign in "+- ":
            files[-1].rows.append(Row(sign, (old if sign == "-" else new) * is_placed, line[1:]))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif files and sign == REMARK:
            files[-1].rows.append(Row(REMARK, text=line[2:]))
        elif files and (hunk := re.match(HUNK, line)):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            is_placed = bool(old or new)  # not so for an edit in an old transcript
            files[-1].rows += [] if is_in_header else [Row(GAP)]
            is_in_header = False
        elif line.startswith("diff --git "):
            names = line.removeprefix("diff --git ")  # the same name twice, unless it is renamed
            files.append(FileDiff(_name(names[len(names) // 2 + 1 :], has_prefix=True)))
            is_git = is_in_header = True
        elif line.startswith("--- ") and not is_in_header:
            files.append(FileDiff(line[4:], ["new file"] * (line[4:] == os.devnull)))
            is_git, is_in_header = False, True
        elif not (is_in_header and _take_header(files[-1], line, is_git)):
            if not files or files[-1].name:
                files.append(FileDiff())
            files[-1].rows.append(Row(REMARK, text=line))
            is_in_header = False
    for file in files:
        file.rows = list(_without_blank_edges(file.rows))
    return files


def _without_blank_edges(rows: list[Row]) -> Iterator[Row]:
    """Drops the blank lines of context that begin or end a hunk."""
    for _, group in groupby(rows, lambda row: row.sign == GAP):
        hunk = list(group)
        telling = [at for at, row in enumerate(hunk) if row.sign != " " or row.text.strip()]
        yield from hunk[telling[0] : telling[-1] + 1] if telling else ()


def _take_header(file: FileDiff, line: str, is_git: bool) -> bool:
    """Notes what a line between a file's start and its first hunk says, if it is such a line."""
    match line.split(" ", 2):
        case ["+++", *_] if line[4:] != os.devnull:
            file.name = _name(line[4:], has_prefix=True) if is_git else line[4:]
        case ["new" | "deleted" as change, "file", _]:
            file.notes.append(f"{change} file")
        case ["new", "mode", mode]:
            file.notes.append(f"mode {mode[-3:]}")
        case ["rename" | "copy" as change, "from", name]:
            file.notes.append(f"{'renamed' if change == 'rename' else 'copied'} from {_name(name)}")
        case ["rename" | "copy", "to", name]:
            file.name = _name(name)
        case ["Binary", *_]:
            file.notes.append("binary")
        case [word, *_]:
            return word in ("---", "+++", "index", "old", "similarity", "dissimilarity")
    return True


def _name(written: str, *, has_prefix: bool = False) -> str:
    """A path as git writes it: in C's quotes if it is unusual, and behind `a/` or `b/`."""
    name = written.removesuffix("\t")
    if name.startswith('"'):
        with suppress(UnicodeError):
            name = name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()
    return name.partition("/")[2] or name if has_prefix else name
