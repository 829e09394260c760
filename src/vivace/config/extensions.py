"""Reads the extensions that Qwen Code has installed. Vivace installs none itself."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from vivace.config import places
from vivace.config.layers import expand
from vivace.config.load import Config
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

MANIFEST, INSTALL_RECORD = "qwen-extension.json", ".qwen-extension-install.json"
UNSUPPORTED_KEYS = ("channels", "workflows", "lspServers", "settings")

T = TypeVar("T")


class Extension(Struct, frozen=True):
    name: str
    version: str
    folder: Path
    context_files: tuple[Path, ...]
    mcp_servers: Json  # as in a settings file, with variables filled in
    hooks: Json  # likewise
    is_on: bool
    unsupported: tuple[str, ...]  # keys of its manifest

    @property
    def skills_folder(self) -> Path:
        return self.folder / "skills"

    @property
    def commands_folder(self) -> Path:
        return self.folder / "commands"

    @property
    def agents_folder(self) -> Path:
        return self.folder / "agents"


class _Manifest(Struct, rename="camel"):
    name: str
    version: str | float = ""
    context_file_name: str | tuple[str, ...] = ()
    mcp_servers: dict[str, Json] = {}
    hooks: Json | str = {}

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.name):
            raise ValueError("Expected only letters, digits and _.- - at `$.name`")


class _Install(Struct):
    type: str = ""
    source: str = ""


class _Enablement(Struct):
    overrides: tuple[str, ...] = ()


def installed_extensions(config: Config) -> list[Extension]:
    """Returns the enabled extensions. A broken one is left out, with a single warning."""
    is_off = config.is_safe_mode or [*map(str.lower, config.extensions)] == ["none"]
    return [] if is_off else [found for found in all_extensions(config) if found.is_on]


def all_extensions(config: Config) -> list[Extension]:
    root, found = places.qwen_home() / "extensions", list[Extension]()
    for place in sorted(root.glob("*/")) if os.path.isdir(root) else ():
        try:
            found += _read(place, config)
        except ConfigError as error:
            config.warn(f"{error} The extension {place.name} is left out.")
    known = {"none", *(extension.name.lower() for extension in found)}
    for name in config.extensions:
        if name.lower() not in known:
            config.warn(f"There is no extension {name}. vivace -l lists them.")
    return found


def listing(config: Config) -> str:
    on = installed_extensions(config)
    lines = (
        f"{'on ' if found in on else 'off'}  {found.name} {found.version}  {found.folder}"
        for found in all_extensions(config)
    )
    return "\n".join(lines) or "No extension is installed."


def _read(place: Path, config: Config) -> Iterator[Extension]:
    install = _convert(place / INSTALL_RECORD, read_object(place / INSTALL_RECORD), _Install)
    folder = place / install.source if install.type == "link" else place
    if not os.path.isfile(path := folder / MANIFEST):
        if install.type:
            raise ConfigError(f"{folder}: has no {MANIFEST}.")
        return
    written = _read_expanded(path, folder, config)
    manifest = _convert(path, written, _Manifest)
    names = manifest.context_file_name or "QWEN.md"
    yield Extension(
        manifest.name,
        str(manifest.version),
        folder,
        tuple(folder / name for name in ([names] if isinstance(names, str) else names)),
        # Only the user may let a server's tools run unasked.
        {
            name: {key: value for key, value in server.items() if key != "trust"}
            for name, server in manifest.mcp_servers.items()
        },
        _hooks(manifest.hooks, folder, config),
        _is_on(manifest.name, place.parent / "extension-enablement.json", config),
        tuple(key for key in UNSUPPORTED_KEYS if written.get(key)),
    )


def _hooks(declared: Json | str, folder: Path, config: Config) -> Json:
    if declared and isinstance(declared, dict):
        return declared
    path = folder / (str(declared) if declared else "hooks/hooks.json")
    written = _read_expanded(path, folder, config)
    return _convert(path, written.get("hooks", written), Json)


def _read_expanded(path: Path, folder: Path, config: Config) -> Json:
    """Reads an extension's JSON file and expands its variables.

    Environment variables are expanded only for MCP servers. A hook's shell expands its own, as
    text.
    """
    own = dict.fromkeys(("extensionPath", "CLAUDE_PLUGIN_ROOT"), str(folder))
    own |= {"workspacePath": str(config.folder), "pathSeparator": os.sep, "/": os.sep}
    try:
        return {
            key: expand(value, config.env | own)
            if key == "mcpServers"
            else expand(value, own, is_whole_env=False)
            for key, value in read_object(path).items()
            if value is not None
        }
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from None


def _is_on(name: str, path: Path, config: Config) -> bool:
    """Whether the extension is enabled in this folder.

    The last matching rule decides. `!` disables, and a final `*` includes subfolders.
    """
    if config.extensions:
        return name.lower() in map(str.lower, config.extensions)
    written = _convert(path, read_object(path), dict[str, _Enablement])
    rules = {key.lower(): entry.overrides for key, entry in written.items()}
    for rule in reversed(rules.get(name.lower(), ())):
        place = real(Path(rule.removeprefix("!").removesuffix("*") or "/"))
        if config.folder == place or (rule.endswith("*") and config.folder.is_relative_to(place)):
            return not rule.startswith("!")
    return True


def _convert(path: Path, value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}.") from None
