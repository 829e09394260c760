"""The files that a prompt names.

Words alone cannot tell where `my notes.txt` or `看看说明.md` begins, or that `a.hx` is a file.
So each extension ends a possible name, and the longest one that exists is taken.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from vivace.shortcuts.intent import Intent
from vivace.shortcuts.intent_words import DOMAINS
from vivace.workspace.folders import Workspace
from vivace.workspace.names import existing_file, split_line, unique_file

MAX_NAMES = 12
MAX_NAME_CHARS = 200
MAX_STARTS = 24
EXTENSION = r"(?a)(?<=[^\s.])\.([A-Za-z]\w{0,15})(?![\w/]|\.\w)(?:(?::|#L)(\d{1,9}))?"
START = r"(?a)(?<![\w./-])\S"


class Mention(Struct, frozen=True):
    names: tuple[str, ...]  # what it may be, longest first
    line: int | None

    def as_written(self, root: Path) -> Path | None:
        return next(filter(None, (existing_file(root, name) for name in self.names)), None)

    def among(self, workspace: Workspace, files: Sequence[str]) -> Path | None:
        shortest = self.names[-1]
        alike = [file for file in files if shortest in file]
        return next(filter(None, (unique_file(workspace, alike, n) for n in self.names)), None)


def mentions(prompt: str, intent: Intent) -> list[Mention]:
    known = [Mention((name,), line) for name, line in map(split_line, intent.paths[:MAX_NAMES])]
    found = list(islice(_by_extension(prompt, intent), MAX_NAMES))
    # A known name that ends a longer one may be another file: notes.txt in "my notes.txt".
    rest = [m for m in known if not any(f.names[0].endswith(m.names[0]) for f in found)]
    return [*found, *rest][:MAX_NAMES]


def _by_extension(prompt: str, intent: Intent) -> Iterator[Mention]:
    for found in islice(re.finditer(EXTENSION, prompt), 20 * MAX_NAMES):
        dot, extension = found.start(), found[1]
        is_known = any(f".{extension}" in path for path in intent.paths)
        is_call = prompt.startswith("(", found.end())
        if not is_known and (is_call or len(extension) < 2 or extension in DOMAINS):
            continue
        stem = prompt[max(dot - MAX_NAME_CHARS, 0) : dot].rpartition("\n")[2].replace("\\ ", " ")
        starts = [start.start() for start in re.finditer(START, stem)][-MAX_STARTS:]
        if f".{extension}" in intent.paths:  # 修复.gitignore
            starts.append(len(stem))
        if starts:
            names = tuple(f"{stem[start:]}.{extension}" for start in starts)
            yield Mention(names, int(found[2]) if found[2] else None)
