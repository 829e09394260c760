"""The project's files: all of a small one; of a large one, the folders that matter most."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from vivace.core.text import CHARS_PER_TOKEN
from vivace.core.tool import Access, Kind
from vivace.process.children import git
from vivace.shortcuts.briefing.part import FRAME_TOKENS, fitting, quoted, visible
from vivace.shortcuts.briefing.repository import tracked_files
from vivace.shortcuts.briefing.walk import walk
from vivace.shortcuts.outbox.bundle import NAMED, Bundle
from vivace.tools.tool_context import ToolContext

LABEL = "file list"
MAX_TOKENS = 550
# Between these sizes, git's own list is the quickest. Otherwise the top of the tree is walked.
FEW_FILES, MANY_FILES = 100, 20_000
MAX_WALKED = 400
MAX_FILES_IN_CROWD = 8  # that are named, of a folder with too many to name all
MAX_FOLDERS_IN_ROW = 40
SAMPLES = 4  # a folder is named if one of its first files may be
CODE = r"(?i).*\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|scala|[ch](?:c|pp|xx)?|cs|rb|php|swift|exs?|vue)"
TESTS = r"(?i)(?:^|[/_.-])(?:tests?|spec)(?:[/_.-]|$)"
ASIDE = r"(?i)(?:^|/)(?:\.|(?:vendor|third_party|examples?|bench\w*|fixtures|testdata|docs?)/)"
BOILERPLATE = (  # left out of a large project's listing
    r"\.|(?:UN)?LICEN[CS]E|COPYING|NOTICE|AUTHORS|CONTRIBUTORS|CODE_OF_CONDUCT|SECURITY\."
    r"|README[._-][\w-]+\.|__init__\.py|package-info\.java|py\.typed"
)


class Folder(Struct, eq=False):
    path: str  # relative, with a slash at its end; empty for the root
    files: list[str] = []
    folders: dict[str, Folder] = {}
    count: int = 0  # of all the files below it
    code: int = 0  # how many of those are source code
    is_unread: bool = False  # it, or a folder below it, holds more than is known

    def descend(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders.values():
            yield from folder.descend()

    @property
    def children(self) -> list[Folder]:
        """Its folders. One that holds nothing but another gives way to that one."""
        children = []
        for child in self.folders.values():
            while len(child.folders) == 1 and not child.files:
                [child] = child.folders.values()
            children.append(child)
        return children

    @property
    def samples(self) -> list[str]:
        paths = (folder.path + name for folder in self.descend() for name in folder.files)
        return list(islice(paths, SAMPLES)) or [self.path]


class Row(Struct, frozen=True):
    """What the listing names of one folder."""

    names: list[str]
    children: list[Folder]
    unnamed: int

    def text(self, folder: Folder) -> str:
        items = [
            quoted(one.path.removeprefix(folder.path)) + f"({one.count})" * (not one.is_unread)
            for one in self.children
        ]
        more = [f"+{self.unnamed} more"] if self.unnamed else []
        return " ".join(
            [f"{quoted(folder.path or './')}:", *items, *map(quoted, self.names), *more]
        )


class Layout(Struct, frozen=True):
    root: Folder
    is_tracked_only: bool = False
    prompt: str = ""

    def attach(self, bundle: Bundle, tokens: int) -> None:
        top = bundle.workspace.root
        if not bundle.filter.allows(Access("glob", Kind.SEARCH, {"pattern": "**"}, top)):
            return
        tokens = min(tokens, MAX_TOKENS)
        opened = self._open((tokens - FRAME_TOKENS) * CHARS_PER_TOKEN)
        closed = [one for row in opened.values() for one in row.children if one not in opened]
        paths = [folder.path + name for folder, row in opened.items() for name in row.names]
        allowed = _existing(bundle, [*paths, *(folder.samples[0] for folder in closed)])
        doubtful = (folder for folder in closed if folder.samples[0] not in allowed)
        allowed |= _existing(bundle, [path for folder in doubtful for path in folder.samples[1:]])
        lines = []
        for folder, row in sorted(opened.items(), key=lambda item: item[0].path):
            names = [name for name in row.names if folder.path + name in allowed]
            children = [c for c in row.children if c not in opened and allowed & set(c.samples)]
            if names or children:
                lines.append(Row(names, children, row.unnamed).text(folder))
        kept = fitting(lines, tokens)
        is_all = kept == lines and allowed.issuperset(paths) and len(paths) == self.root.count
        is_complete = is_all and not (self.root.is_unread or self.is_tracked_only)
        if kept:
            kept += ["Ignored files are not listed."] if is_complete else []
            bundle.add(LABEL, "\n".join(kept), NAMED, is_complete=is_complete)

    def _open(self, chars: int) -> dict[Folder, Row]:
        """Chooses the folders to open, likeliest first, and what to name in each."""
        words = {word[:6] for word in re.findall(r"[a-z]{4,}", self.prompt[:2_000].lower())}
        is_small = self.root.count <= FEW_FILES and not self.root.is_unread
        opened: dict[Folder, Row] = {}
        waiting = {self.root: 0.0}
        while waiting and chars > 0:
            folder = max(waiting, key=waiting.__getitem__)
            if waiting.pop(folder) < 1 and opened and not is_small:
                break
            weights = {child: _weight(child, words) for child in folder.children}
            children = sorted(weights, key=weights.__getitem__, reverse=True)[:MAX_FOLDERS_IN_ROW]
            names = _chosen(folder, words, chars, is_small)
            unnamed = len(folder.files) + len(weights) - len(names) - len(children)
            row = Row(sorted(names), sorted(children, key=lambda child: child.path), unnamed)
            size = len(row.text(folder)) + 1
            if not opened or ((names or children) and size <= chars):
                chars -= size
                opened[folder] = row
                waiting |= {child: weights[child] for child in children}
        return opened


async def read_layout(context: ToolContext) -> Layout:
    workspace = context.workspace
    if FEW_FILES < tracked_files(workspace.root) < MANY_FILES:
        # The filter will need the ignore patterns, and compiling them takes as long as git does.
        compiling = asyncio.to_thread(workspace.is_git_ignored, workspace.root / "file")
        listed, _ = await asyncio.gather(git(context.launcher, "ls-files", "-z"), compiling)
        if names := list(dict.fromkeys((listed or "").split("\0")[:-1])):
            return Layout(await asyncio.to_thread(_tree, names), is_tracked_only=True)
    return Layout(await asyncio.to_thread(lambda: _tree(walk(context, "", MAX_WALKED)[0])))


def _tree(paths: list[str]) -> Folder:
    root = Folder("")
    for path in paths:
        *parts, name = path.split("/")
        chain, is_code = [root], bool(re.fullmatch(CODE, name))
        for part in parts:
            above = chain[-1]
            if part not in above.folders:
                above.folders[part] = Folder(f"{above.path}{part}/")
            chain.append(above.folders[part])
        chain[-1].files.extend([name] if name else [])
        for folder in chain:
            folder.count += bool(name)
            folder.code += is_code
            folder.is_unread |= not name
    return root


def _existing(bundle: Bundle, paths: list[str]) -> set[str]:
    """Those that may be named, and are still there: git also lists a file that was deleted."""
    root = bundle.workspace.root
    return {path for path in visible(bundle, paths) if os.path.lexists(f"{root}/{path}")}


def _weight(folder: Folder, words: set[str]) -> float:
    """How much opening a folder is worth: source before tests, and what the prompt names first."""
    is_named = _matches(folder.path.rstrip("/").rpartition("/")[2], words)
    share = 0.01 if re.search(ASIDE, folder.path) else 0.3 if re.search(TESTS, folder.path) else 1
    return (folder.code + bool(folder.is_unread and folder.count)) * share * (
        10 if is_named else 1
    ) + 5 * is_named


def _chosen(folder: Folder, words: set[str], chars: int, is_small: bool) -> list[str]:
    """The files to name: all of them, or fewer and likelier ones until they fit."""
    files = [name for name in folder.files if not re.match(BOILERPLATE, name)]
    sources = [name for name in files if not re.search(TESTS, name)]
    if is_small and len(" ".join(folder.files)) <= chars:
        return folder.files
    for names, share in ((files, 1 / 4), (sources, 2 / 3)):
        if 2 * len(names) >= len(files) and len(" ".join(names)) <= chars * share:
            return names
    return [name for name in files if _matches(name, words)][:MAX_FILES_IN_CROWD]


def _matches(name: str, words: set[str]) -> bool:
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.partition(".")[0])
    return any(part.lower()[:6] in words - {"test", "tests"} for part in parts)
