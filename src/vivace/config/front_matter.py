"""Reads Markdown files that open with a block of YAML: skills, rules, commands and agents."""

import re
from math import inf
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from vivace.core.errors import ConfigError
from vivace.workspace.reading import read_text

MAX_HEADER_SIZE = 100_000  # in characters, with every alias written out
MAX_DEPTH = 30
# One-line prose is taken as written: "Use when: ..." and "[file] [line]" are not YAML.
PROSE = r"(?m)^(description|argument-hint|when_to_use):[ \t]+([^\s\"'|>&*#].*)$(?!\n+[ \t]+[^\s#])"
PLAIN_NAME = r"(name): +(?!(?:yes|no|on|off|true|false|null)$)([a-z][a-z0-9_-]*)"

T = TypeVar("T")


def read_front_matter(path: Path, shape: type[T]) -> tuple[T, str]:
    """Returns the header as a `shape`, and the body. A missing header counts as empty."""
    text = read_text(path)
    opening = re.match(r"\s*---[ \t]*\n", text)
    if not opening:
        return _convert(path, "", {}, shape), text.strip()
    closing = re.compile(r"^---[ \t]*$", re.MULTILINE).search(text, opening.end())
    if not closing:
        raise ConfigError(f"{path}:1: the front matter has no closing ---.")
    # Blank lines stand for the opening, so that lines count as they do in the file.
    header = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    fields = plain_fields(header) or parse_yaml(path, header)
    return _convert(path, header, fields, shape), text[closing.end() :].strip()


def listed(value: str | tuple[str, ...], separators: str = ",") -> tuple[str, ...]:
    """Returns a header's list. Text is split at the separators that are outside brackets."""
    if isinstance(value, tuple):
        return value
    masked = value
    for _ in range(MAX_DEPTH):  # each pass hides one level, from the inside out
        masked, count = re.subn(r"\([^()]*\)|\{[^{}]*\}", lambda g: "_" * len(g[0]), masked)
        if not count:
            break
    found = re.finditer(f"[^{separators}]+", masked)
    items = (value[item.start() : item.end()].strip() for item in found)
    return tuple(filter(None, items))


def _convert(path: Path, header: str, fields: Any, shape: type[T]) -> T:
    if isinstance(fields, dict):
        fields = {str(key): value for key, value in fields.items() if value is not None}
    try:
        return msgspec.convert({} if fields is None else fields, shape, strict=False)
    except msgspec.ValidationError as error:
        key = re.search(r"`\$\.([\w-]+)", str(error))
        place = key and re.search(rf"(?m)^{key[1]} *:", header)
        line = header.count("\n", 0, place.start()) + 1 if place else 1
        raise ConfigError(f"{path}:{line}: in the front matter: {error}.") from None


def plain_fields(header: str) -> dict[str, str] | None:
    """Reads a header of only a name and prose, as most are, without the slow import of PyYAML."""
    fields = {}
    for line in filter(None, header.split("\n")):
        found = re.fullmatch(PROSE, line) or re.fullmatch(PLAIN_NAME, line)
        if not (found and line.isprintable() and len(header) < MAX_HEADER_SIZE // 2):
            return None
        fields[found[1]] = found[2].strip()
    return fields


def parse_yaml(path: Path, header: str) -> Any:
    """Parses YAML from the file at `path`. Raises ConfigError."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    header = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), header)  # YAML forbids them
    header = re.sub(PROSE, _quoted, header)
    try:
        _check_size(yaml.parse(header, loader))
        return yaml.load(header, loader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        line = mark.line + 1 if mark else 1
        raise ConfigError(f"{path}:{line}: is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets plain errors through for a value that does not fit its tag.
        cause = str(error).partition("\n")[0]
        raise ConfigError(f"{path}:1: in the front matter: {cause}.") from None


def _quoted(line: re.Match[str]) -> str:
    return "{}: '{}'".format(line[1], line[2].strip().replace("'", "''"))


def _check_size(events: Any) -> None:
    """Raises ValueError if the YAML is too large or too deep.

    It runs before anything is built, since aliases multiply and the C loader recurses freely.
    """
    import yaml

    size = 0.0
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            sizes[event.anchor] = inf  # until it ends, an alias of it is a cycle
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        if size > MAX_HEADER_SIZE or len(opened) > MAX_DEPTH:
            raise ValueError(f"over {MAX_HEADER_SIZE:,} characters, or {MAX_DEPTH} levels deep")
