"""Works out which commands of a shell line only read, and which files the line uses."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from vivace.permissions.shell.effects import Effects, effects_of
from vivace.permissions.shell.git import git_is_inert
from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.parsing import Command, ShellLine, analyse
from vivace.permissions.shell.programs import DISPLAY_VARIABLES, Use
from vivace.permissions.shell.walking import entries_below
from vivace.permissions.shell.words import UNKNOWN, Word, expand
from vivace.workspace.folders import real, repository_root

if TYPE_CHECKING:
    from vivace.permissions.shell.git_files import GitQuery

MAX_FOLDERS = 16  # that a line may be in; with more, its folder is unknowable
UNROLLED = r"for |while |xargs|-exec|\$[^?]|\[\[|<\(|\{\S*,"  # other lines are as plain as can be
NETWORK = ("/dev/tcp/", "/dev/udp/")  # bash opens a connection for these

Folders = set[Path | None]  # None is one that cannot be known
FileUse = tuple[Use, Path | None]


class Step(Struct):
    """One command of a line, with the files and URLs that it uses."""

    command: Command
    is_read_only: bool
    file_uses: list[FileUse] = []
    urls: list[Word] = []
    # The repositories of which it may print any file, and the way to learn which files.
    repositories: list[tuple[Path | None, "GitQuery | None"]] = []
    unknown_in: Folders = set()  # the folders in which it may do anything to what it names

    def named_paths(self, line: str) -> Iterator[FileUse]:
        from vivace.permissions.shell.named_paths import named_paths

        for folder in self.unknown_in:
            yield from named_paths(self.command, line, folder)


class ShellAnalysis(Struct):
    line: ShellLine
    steps: list[Step]
    redirects: list[FileUse]
    is_read_only: bool
    launched: list[Step] = []


def is_read_only(line: str, folder: Path) -> bool:
    """Whether the line is proven to change nothing, run nothing else and reach no network."""
    return analyse_effects(line, folder).is_read_only


def analyse_effects(text: str, folder: Path) -> ShellAnalysis:
    """Analyses a line. If its form without loops and variables only reads, that form counts."""
    found = _analysis(text, folder)
    if re.search(UNROLLED, text):
        from vivace.permissions.shell.unrolling import unrolled

        plain = unrolled(text, folder)
        if plain and (simpler := _analysis(plain, folder)).is_read_only:
            return replace(simpler, line=replace(found.line, is_plain=True))
    return found


def _analysis(text: str, folder: Path) -> ShellAnalysis:
    line = analyse(text)
    starts, folders = _folders(line, folder)
    redirects = [
        (Use.WRITE if redirect.writes else Use.READ, _locate(word, where))
        for redirect in line.redirects
        for where in folders
        for word in expand(redirect.target, where)
    ]
    # A line that writes could make a repository's config before git reads it.
    writes = any(redirect.writes for redirect in line.redirects)
    is_inert = cache(lambda where: not writes and git_is_inert(where))
    steps = [
        _step(command, starts.get(position, folders), line.is_plain, is_inert)
        for position, command in enumerate(line.commands)
    ]
    only_reads = (
        line.is_plain
        and all(step.is_read_only for step in steps)
        and all(use is Use.READ and p and not str(p).startswith(NETWORK) for use, p in redirects)
    )
    if not only_reads:
        # By the time that a glob is expanded, there may be a file named like an option.
        for step in steps:
            step.is_read_only &= not any(
                part.pattern.startswith(("*", "?", "[", "-")) for part in step.command.parts
            )
    launched = [_step(command, folders, False, is_inert) for command in line.launched]
    return ShellAnalysis(line, steps, redirects, only_reads, launched)


def _folders(line: ShellLine, start: Path) -> tuple[dict[int, Folders], Folders]:
    """Returns the folders in which each `cd` may start, and in which other commands may run.

    Only a `cd` that opens the line is sure to take effect; the others add possibilities.
    """
    starts: dict[int, Folders] = {}
    folders: Folders = {start}
    for position, command in enumerate(line.commands):
        if command.words[:1] not in (("cd",), ("pushd",), ("popd",)):
            continue
        starts[position] = folders
        targets = {target for folder in folders for target in _destinations(command, folder)}
        is_first_in_sequence = position == 0 and line.starts_in_sequence
        can_enter = all(t and os.path.isdir(t) and os.access(t, os.X_OK) for t in targets)
        folders = (
            targets if is_first_in_sequence and can_enter and line.is_plain else folders | targets
        )
        if len(folders) > MAX_FOLDERS:
            folders = {start, None}
        elif not (line.is_plain or is_first_in_sequence):
            folders |= {None}  # in a loop, it may be taken any number of times
    return starts, folders


def _destinations(command: Command, folder: Path | None) -> Folders:
    words = [word for part in command.parts[1:] for word in expand(part, folder)]
    arguments = Arguments(words, "-LP")
    target, *others = arguments.operands or [UNKNOWN]
    is_looked_up = os.environ.get("CDPATH") and not target.text.startswith(("/", "./", "../"))
    is_odd = others or arguments.is_mixed or not arguments.is_understood or command.assignments
    path = _locate(target, folder)
    if path is None or is_odd or is_looked_up or target.text.startswith(("-", "+")):
        return {None}
    # After a link, `..` leads back for the shell, but onwards for the system.
    return {Path(os.path.normpath(path)), real(path)}


def _step(
    command: Command, folders: Folders, is_plain: bool, is_inert: Callable[[Path], bool]
) -> Step:
    sets_nothing = all(re.fullmatch(DISPLAY_VARIABLES, text) for text in command.assignments)
    step = Step(command, is_plain and sets_nothing and not command.has_computed_name)
    if not command.parts:
        step.unknown_in = set(folders)
    if command.is_transparent or not command.parts:
        return step
    for folder in folders:
        effects = effects_of([word for part in command.parts for word in expand(part, folder)])
        step.is_read_only &= effects.is_read_only
        if not effects.is_read_only:
            step.unknown_in |= {folder, _locate(Word(effects.git_folder or "."), folder)}
        if effects.git_folder is not None:
            folder = _locate(Word(effects.git_folder), folder)
            step.is_read_only = step.is_read_only and folder is not None and is_inert(folder)
        if effects.shows_repository:
            from vivace.permissions.shell.git_files import GitQuery

            top = folder and (repository_root(real(folder)) or folder)
            is_known = effects.is_read_only and sets_nothing
            query = GitQuery(folder, effects.git_words) if folder and is_known else None
            step.repositories.append((top, query))
        step.file_uses += _file_uses(effects, folder)
        step.urls = effects.urls
    return step


def _file_uses(effects: Effects, folder: Path | None) -> Iterator[FileUse]:
    if effects.in_revisions and folder and (top := repository_root(real(folder))):
        yield from ((use, _locate(word, top)) for use, word in effects.in_revisions if word.text)
    for use, word in effects.files:
        if word.text in ("", "-", "/dev/null"):
            continue
        yield use, (path := _locate(word, folder))
        if use is Use.SEARCH and path and effects.follows_links:
            yield from _links(path)


def _links(folder: Path) -> Iterator[FileUse]:
    entries = entries_below(folder)
    if entries is None:
        yield Use.READ, None
    for link in filter(os.path.islink, entries or ()):
        yield Use.READ, None if os.path.isdir(link) else Path(link)


def _locate(word: Word, folder: Path | None) -> Path | None:
    if word.is_computed or "\0" in word.text:
        return None
    return Path(word.text) if word.text.startswith("/") else folder and folder / word.text
