"""Which files are indexed, and whether each is source, a test or a document."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from msgspec import Struct

from vivace.permissions.secrets import looks_secret
from vivace.workspace.definitions import language_of
from vivace.workspace.file_filter import FileFilter

MAX_FILE_BYTES = 500_000
MAX_MEAN_LINE_CHARS = 200
DOCS = (".md", ".mdx", ".rst", ".adoc")
# Source with no row in the language table. It is cut at blank lines.
PLAIN_SOURCE = (
    *(".vue", ".svelte", ".astro", ".css", ".scss", ".less", ".sql", ".proto", ".graphql"),
    *(".dart", ".ex", ".exs", ".erl", ".hs", ".ml", ".clj", ".zig", ".m", ".pl", ".r", ".jl"),
)
SKIPPED_FOLDERS = frozenset(
    (
        *("node_modules", "bower_components", "site-packages", "venv", "__pycache__", "Pods"),
        *("vendor", "vendored", "_vendor", "third_party", "third-party", "thirdparty"),
        *("dist", "target", "generated", "__generated__", "testdata", "__snapshots__"),
    )
)
GENERATED_NAME = r"[.-](?:min|bundle|pb|gen|generated)\.\w+$|_pb2(?:_grpc)?\.py$"
# Old entries match any prompt, and the briefing has the part that may be edited.
CHANGELOG = r"(?i)(?:^|/)(?:changelog|changes|history|news)\.(?:md|rst|adoc)$"
GENERATED_MARK = (
    r"(?i)@generated|generated\b.*\bdo not (?:edit|modify)|\bauto-?generated (?:by|file)"
)
TEST = (
    r"(?:^|/)(?:tests?|__tests__|specs?|e2e|\w+[_-]tests?)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$|(?:[._-](?:test|spec)|Tests?)\.\w+$"
)
EXAMPLE = r"(?:^|/)(?:examples?|samples?|demos?|bench|benches|benchmarks?|docs?|fixtures)/"


class Role(IntEnum):
    """What a file is for, most wanted first."""

    SOURCE = 0
    TEST = 1
    EXAMPLE = 2
    DOCS = 3


class Source(Struct, frozen=True):
    """A file that may be indexed."""

    name: str  # relative to the root
    size: int
    changed_ns: int  # its ctime, which no copy or checkout can set back

    @property
    def role(self) -> Role:
        if self.name.lower().endswith(DOCS):
            return Role.DOCS
        if re.search(TEST, self.name):
            return Role.TEST
        return Role.EXAMPLE if re.search(EXAMPLE, self.name) else Role.SOURCE


def is_project(root: Path) -> bool:
    """Whether the folder may be walked: it is not the home folder, nor above it."""
    return root != root.parent and not Path.home().resolve().is_relative_to(root)


def walk(root: Path, is_left_out: Callable[[str], bool]) -> Iterator[Source | None]:
    """Yields each file that may be indexed, nearest first, and None for every other entry.

    So the caller can stop after any amount of work. Links are not followed.
    """
    folders = deque([""])
    while folders:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                name, source = folder + entry.name, None
                if entry.name.startswith(".") or not name.isprintable():
                    pass
                elif entry.is_dir(follow_symlinks=False):
                    if entry.name not in SKIPPED_FOLDERS and not is_left_out(f"{name}/"):
                        folders.append(f"{name}/")
                elif _is_wanted(entry.name) and not is_left_out(name):
                    source = _source(name, entry)
                yield source


def left_out_by(rules: FileFilter) -> Callable[[str], bool]:
    """The test for a name that is ignored, private or secret-like."""
    return lambda name: (
        rules.is_git_ignored(name) or rules.is_private(name) or looks_secret(rules.folder / name)
    )


def is_handwritten(text: str) -> bool:
    is_minified = len(text) > MAX_MEAN_LINE_CHARS * (text.count("\n") + 5)
    return not (is_minified or re.search(GENERATED_MARK, text[:500]))


def _is_wanted(name: str) -> bool:
    is_known = language_of(name) or name.lower().endswith(PLAIN_SOURCE + DOCS)
    return bool(is_known) and not re.search(GENERATED_NAME, name) and not re.search(CHANGELOG, name)


def _source(name: str, entry: os.DirEntry[str]) -> Source | None:
    with suppress(OSError):
        stat = entry.stat(follow_symlinks=False)
        if entry.is_file(follow_symlinks=False) and 0 < stat.st_size <= MAX_FILE_BYTES:
            return Source(name, stat.st_size, stat.st_ctime_ns)
    return None
