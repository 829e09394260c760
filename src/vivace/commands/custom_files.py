"""Finds and reads custom commands: prompts in Markdown or TOML files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from vivace.config import places
from vivace.config.extensions import installed_extensions
from vivace.config.front_matter import read_front_matter
from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.workspace.folders import files_below, real
from vivace.workspace.reading import read_text

ARGS = "{{args}}"


class Piece(Struct, frozen=True):
    """Part of a custom command's prompt: plain text, a path to read or a shell line to run."""

    mark: str  # "@" for a path, "!" for a shell line, "" for words
    text: str


class CustomCommand(Struct, frozen=True):
    name: str
    path: Path
    description: str = ""
    hint: str = ""
    pieces: tuple[Piece, ...] = ()
    extension: str = ""
    problem: str = ""  # why it cannot be used


class _Header(Struct):
    description: str | float = ""
    hint: str | float = field(default="", name="argument-hint")


class _Table(_Header, kw_only=True):
    prompt: str


def load_commands(config: Config) -> Iterator[CustomCommand]:
    """Yields the project's commands, the user's, then those of extensions. Names may repeat."""
    if config.is_safe_mode:
        return
    boundary = None if config.is_trusted else places.project_root(config.folder)
    for place in reversed(places.project_folders(config.folder)):
        yield from _read_all(place / "commands", boundary)
    for place in reversed(places.user_folders()):
        yield from _read_all(place / "commands", None)
    for extension in installed_extensions(config):
        yield from _read_all(extension.commands_folder, None, extension.name)


def _read_all(folder: Path, boundary: Path | None, extension: str = "") -> Iterator[CustomCommand]:
    if not os.path.isdir(folder):
        return
    for path in files_below(folder, boundary, lambda _: None):  # the user was warned at the start
        if path.suffix.lower() not in (".md", ".toml") or path.name.startswith("."):
            continue
        parts = path.relative_to(folder).with_suffix("").parts
        name = ":".join(re.sub(r"[^\w.-]", "_", step) for step in parts)
        try:
            if boundary and not real(path).is_relative_to(boundary):
                raise ConfigError(f"{path}: leads outside a project that is not trusted.")
            header, prompt = _read(path)
            about, pieces = " ".join(str(header.description).split()), _pieces(path, prompt)
            yield CustomCommand(name, path, about, str(header.hint), pieces, extension)
        except ConfigError as error:
            yield CustomCommand(name, path, extension=extension, problem=str(error))


def _read(path: Path) -> tuple[_Header, str]:
    if path.suffix.lower() == ".md":
        return read_front_matter(path, _Header)
    try:
        table = msgspec.toml.decode(read_text(path), type=_Table)
    except (msgspec.DecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise ConfigError(f"{path}:{line[1] if line else 1}: {error}.") from None
    return table, table.prompt.strip()


def _pieces(path: Path, prompt: str) -> tuple[Piece, ...]:
    """Splits a prompt into text, @{paths} and !{shell lines}.

    Arguments are filled in later, so that none of them can become a path or a command.
    """
    if not prompt:
        raise ConfigError(f"{path}:1: has no prompt.")
    pieces, mark, start, depth = [], "", 0, 0
    for found in re.finditer(r"[@!](?!\{\{args\}\})\{|[{}]", prompt):
        if depth:
            depth += -1 if found[0] == "}" else 1
            if not depth:
                if inside := prompt[start : found.start()].strip():
                    pieces.append(Piece(mark, inside))
                start = found.end()
        elif found[0][0] in "@!":
            pieces.append(Piece("", prompt[start : found.start()]))
            mark, start, depth = found[0][0], found.end(), 1
    if depth:
        opening = mark + "{" + prompt[start:].partition("\n")[0]
        line = read_text(path).rpartition(opening)[0].count("\n") + 1
        raise ConfigError(f"{path}:{line}: {mark}{{ has no closing brace.")
    return (*pieces, Piece("", prompt[start:]))
