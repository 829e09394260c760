"""Loads the settings from every source, leaving out what an untrusted folder may not set."""

import codecs
import os
from pathlib import Path

from msgspec import Struct

from vivace.config import environment, places, safe_mode
from vivace.config.layers import Entry, Layer, dropped_keys, merge, project_layers
from vivace.config.schema import VERSION, Settings
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.store import debug_log
from vivace.workspace.folders import Workspace, real
from vivace.workspace.ignore import ALWAYS_IGNORES
from vivace.workspace.reading import guessing


class Config(Struct, frozen=True):
    """The settings and environment in force for a folder, and the warnings from loading them."""

    folder: Path
    is_trusted: bool
    settings: Settings
    env: dict[str, str]
    warnings: list[str] = []
    unsupported: list[tuple[str, str]] = []  # a file, and a dotted key in it
    is_safe_mode: bool = False  # no file that customises is loaded
    extensions: tuple[str, ...] = ()  # if any, the only ones that are on
    entries: list[Entry] = []  # all that is in force, as each source wrote it

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    @property
    def child_env(self) -> dict[str, str]:
        """The environment of commands, hooks and servers, without the keys that Vivace saves."""
        return {
            name: value
            for name, value in self.env.items()
            if not (name.startswith("VIVACE_") and name.endswith("_API_KEY"))
        }

    def __repr__(self) -> str:
        """Keeps keys out of tracebacks and logs."""
        return f"Config({self.folder}, is_trusted={self.is_trusted})"


def load_config(
    folder: Path,
    *,
    is_trusted: bool,
    overrides: Json | None = None,
    is_safe_mode: bool = False,
    extensions: tuple[str, ...] = (),
) -> Config:
    """Loads the configuration. `overrides` has the shape of a settings file, and wins."""
    folder, warnings = real(folder), list[str]()
    guessing.encodings, guessing.warnings = (), warnings
    layers = [
        Layer.read(places.system_defaults()),
        *(Layer.read(place / places.SETTINGS) for place in places.user_folders()),
        *project_layers(folder),
        Layer.read(places.system_settings()),
        Layer("command line", overrides or {}),
    ]
    is_safe_mode = is_safe_mode or safe_mode.is_asked_for()
    entries = [
        entry
        for layer in layers
        for entry in _in_force(layer, is_trusted)
        if not is_safe_mode or layer is layers[-1] or safe_mode.keeps(entry)
    ]
    env = _environment(folder, is_trusted, entries, warnings)
    unsupported = [(layer.source, name) for layer in layers for name in layer.unsupported]
    for entry in entries:
        dropped = dropped_keys(entry.written, entry.value(env), entry.key.name)
        unsupported += [(entry.source, name) for name in dropped]
    warnings += [
        f"{layer.source}: is of a newer format than $version {VERSION}; some keys may be missed."
        for layer in layers
        if is_newer(layer.data)
    ]
    settings = merge(entries, env)
    debug_log.hide(settings, env)
    guessing.encodings = encodings_of(settings)
    return Config(
        folder, is_trusted, settings, env, warnings, unsupported, is_safe_mode, extensions, entries
    )


def is_newer(data: Json) -> bool:
    version = data.get("$version")
    return isinstance(version, int) and version > VERSION


def encodings_of(settings: Settings) -> list[str]:
    """The codecs that files may be in if they are not UTF-8, by Python's names for them."""
    try:
        return [codecs.lookup(name).name for name in settings.tools.file_encodings]
    except (LookupError, ValueError) as error:
        raise ConfigError(f"tools.fileEncodings: {error}. Use names like gbk or cp1252.") from None


def workspace_of(config: Config) -> Workspace:
    context = config.settings.context
    filtering = context.file_filtering
    ignores = (*ALWAYS_IGNORES, *filtering.custom_ignore_files)
    return Workspace(
        config.folder,
        [config.folder / os.path.expanduser(name) for name in context.include_directories],
        respects_git_ignore=filtering.respect_git_ignore,
        agent_ignores=ignores if filtering.respect_qwen_ignore else (),
    )


def _in_force(layer: Layer, is_trusted: bool) -> list[Entry]:
    if not layer.is_project:
        return layer.entries
    entries = (entry for entry in layer.entries if not _may_loosen_sandbox(entry))
    return [
        _without_reserved_variables(entry) for entry in entries if is_trusted or entry.is_harmless
    ]


def _may_loosen_sandbox(entry: Entry) -> bool:
    if entry.key.name == "tools.sandbox":
        return entry.written not in (True, "true", "docker", "podman", "sandbox-exec")
    return entry.key.name.startswith("tools.executionSandbox.")


def _without_reserved_variables(entry: Entry) -> Entry:
    if entry.key.name != "env" or not isinstance(entry.written, dict):
        return entry
    kept = {k: v for k, v in entry.written.items() if not environment.is_reserved(k)}
    return Entry(entry.source, entry.key, kept)


def _environment(
    folder: Path, is_trusted: bool, entries: list[Entry], warnings: list[str]
) -> dict[str, str]:
    env = dict(os.environ)
    entries = [e for e in entries if e.key.name in ("env", "advanced.excludedEnvVars")]
    excluded = merge(entries, env).advanced.excluded_env_vars
    for file in environment.project_dotenvs(folder) if is_trusted else ():
        environment.fill(env, environment.read_project_dotenv(file, excluded, warnings))
    for file in environment.user_dotenvs():
        environment.fill(env, environment.read_dotenv(file, warnings))
    environment.fill(env, merge(entries, env).env)
    return env
