"""Sorts each source of settings into declared keys, and merges the sources."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from vivace.config.keys import Key, Section, keys_of, replace
from vivace.config.places import SETTINGS, personal_project, personal_settings, project_folders
from vivace.config.schema import Settings
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.workspace.reading import read_object

MAX_DEPTH = 40
PROJECT = "$project"  # in a personal settings file, the folder that it is for
DOLLAR = "${$}"  # stands for a `$` that begins no variable
# A bare name, or one in braces with a default after it or not. ${/} is for extensions.
VARIABLE = r"\$(?:(\w+)|\{(\w+|[/$])(?:(:?-)((?:[^{}]|\{[^{}]*\})*))?\})"
OLD_NAMES = {
    "allowedTools": "permissions.allow",
    "approvalMode": "tools.approvalMode",
    "contentGenerator": "model.generationConfig",
    "contextFileName": "context.fileName",
    "coreTools": "tools.core",
    "excludeTools": "permissions.deny",
    "fileFiltering": "context.fileFiltering",
    "includeDirectories": "context.includeDirectories",
    "maxSessionTurns": "model.maxSessionTurns",
    "selectedAuthType": "security.auth.selectedType",
    "tools.allowed": "permissions.allow",
    "tools.exclude": "permissions.deny",
}


class Entry(Struct, frozen=True):
    """A declared key with the value that one source gives it, as written."""

    source: str
    key: Key
    written: Any
    is_literal: bool = False  # `$NAME` in it is text, and not a variable

    @property
    def is_harmless(self) -> bool:
        """Whether it applies even when an untrusted project is its source."""
        doc = self.key.doc
        adds_nothing = doc.merge is not replace and self.written in ([], {})
        return adds_nothing or doc.harmless is None or doc.tidy(self.written) in doc.harmless

    def value(self, env: Mapping[str, str]) -> Any:
        try:
            value = self.key.doc.tidy(
                self.written if self.is_literal else expand(self.written, env)
            )
            if isinstance(value, str) and isinstance(self.key.default, tuple):
                value = [value]
            return msgspec.convert(value, self.key.type, strict=False)
        except (msgspec.ValidationError, ValueError) as error:
            raise ConfigError(f"{self.source}: {self.key.name}: {error}.") from None


class Layer:
    """One source of settings, such as a file or the command line."""

    def __init__(self, source: str, data: Json, *, is_project: bool = False) -> None:
        self.source, self.data, self.is_project = source, data, is_project
        self.entries: list[Entry] = []
        self.unsupported: list[str] = []
        self._sort({k: v for k, v in data.items() if k not in ("$version", "$schema", PROJECT)}, "")

    @classmethod
    def read(cls, path: Path, *, is_project: bool = False) -> "Layer":
        return cls(str(path), read_object(path), is_project=is_project)

    def _sort(self, data: Json, prefix: str) -> None:
        # Old names go first, so that today's win where a file has both.
        for written in sorted(data, key=lambda name: prefix + name not in OLD_NAMES):
            name, value = OLD_NAMES.get(prefix + written, prefix + written), data[written]
            if name == "model" and isinstance(value, str):
                name = "model.name"
            if value is not None:
                self._add(name, value)

    def _add(self, name: str, value: Any) -> None:
        keys = keys_of(Settings)
        if name in keys:
            self.entries.append(Entry(self.source, keys[name], value))
        elif not any(key.startswith(name + ".") for key in keys):
            self.unsupported.append(name)
        elif isinstance(value, dict):
            self._sort(value, name + ".")
        else:
            raise ConfigError(f"{self.source}: {name}: Expected an object, in braces.")


def project_layers(folder: Path) -> list[Layer]:
    return [Layer.read(place / SETTINGS, is_project=True) for place in project_folders(folder)]


def personal_layer(folder: Path, warnings: list[str]) -> Layer:
    """Reads the user's own settings for a project. Its rules are kept as they were approved."""
    layer = Layer.read(personal_settings(folder))
    if not is_for_project(layer.data, folder):
        warnings.append(f"{layer.source}: is for {layer.data[PROJECT]}, so it is left out here.")
        return Layer(layer.source, {})
    layer.entries = [
        msgspec.structs.replace(entry, is_literal=entry.key.attributes[0] == "permissions")
        for entry in layer.entries
    ]
    return layer


def project_name(folder: Path) -> str:
    """Returns a folder's real path as text that JSON can hold."""
    return os.fsencode(personal_project(folder)).decode(errors="backslashreplace")


def is_for_project(data: Json, folder: Path) -> bool:
    """Whether personal settings are this folder's, since two paths may map to the same file."""
    return PROJECT not in data or data[PROJECT] == project_name(folder)


def merge(entries: Iterable[Entry], env: Mapping[str, str]) -> Settings:
    values: dict[tuple[str, ...], Any] = {}
    for entry in entries:
        key, value = entry.key, entry.value(env)
        values[key.attributes] = key.doc.merge(values.get(key.attributes, key.default), value)
    settings = Settings()
    for attributes, value in values.items():
        settings = _with(settings, attributes, value)
    return settings


def dropped_keys(written: Any, value: Any, name: str) -> Iterator[str]:
    """Yields the undeclared keys inside a value, such as a provider entry."""
    if isinstance(value, Section):
        fields = dict(zip(value.__struct_encode_fields__, value.__struct_fields__, strict=True))
        value = {field: getattr(value, attribute) for field, attribute in fields.items()}
    if isinstance(written, dict):
        for key, item in written.items():
            inner = f"{name}.{key}"
            yield from dropped_keys(item, value[key], inner) if key in value else [inner]
    elif isinstance(written, list):
        for index, pair in enumerate(zip(written, value, strict=True)):
            yield from dropped_keys(pair[0], pair[1], f"{name}[{index}]")


def _with(section: Any, attributes: tuple[str, ...], value: Any) -> Any:
    first, rest = attributes[0], attributes[1:]
    inner = _with(getattr(section, first), rest, value) if rest else value
    return msgspec.structs.replace(section, **{first: inner})


def expand(value: Any, env: Mapping[str, str], depth: int = 0, *, is_whole_env: bool = True) -> Any:
    """Replaces `$NAME`, `${NAME}` and `${NAME:-default}` in every string of a value.

    An unset name with no default stays as written. Without `is_whole_env`, so does one that has a
    default, since a shell may yet know it.
    """
    if depth > MAX_DEPTH:
        raise ValueError(f"Nested more than {MAX_DEPTH} deep")

    def inner(item: Any) -> Any:
        return expand(item, env, depth + 1, is_whole_env=is_whole_env)

    def filled(found: re.Match[str]) -> Any:
        if found[0] == DOLLAR:
            return "$"
        known, operator = env.get(found[1] or found[2]), found[3]
        is_missing = known is None or (operator == ":-" and not known)
        if operator and is_missing and is_whole_env:
            return inner(found[4])
        if operator and known is None:
            return f"${{{found[2]}{operator}{inner(found[4])}}}"
        return found[0] if known is None else known

    match value:
        case str() if "$" in value:
            return re.sub(VARIABLE, filled, value)
        case list():
            return [*map(inner, value)]
        case dict():
            return {key: inner(item) for key, item in value.items()}
    return value


def as_literal(value: Any) -> Any:
    """Returns what `expand` turns into this very value, whatever variables are set."""
    match value:
        case str():
            return re.sub(r"\$(?=[\w{])", DOLLAR, value)
        case list():
            return [*map(as_literal, value)]
        case dict():
            return {key: as_literal(item) for key, item in value.items()}
    return value


def variable_names(text: str) -> set[str]:
    """Returns the names of the variables that a text uses."""
    names = set()
    for bare, braced, _, default in re.findall(VARIABLE, text):
        names |= {bare or braced} | variable_names(default)
    return names
