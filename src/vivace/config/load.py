"""Loads the settings from every source, leaving out what an untrusted folder may not set."""

import codecs
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vivace.config import environment, places, safe_mode
from vivace.config.layers import Entry, Layer, dropped_keys, merge, personal_layer, project_layers
from vivace.config.project_rules import inherited_layers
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
    command_env: dict[str, str] | None = None  # in place of `env`, if commands get less
    shared_dotenvs: tuple[Path, ...] = ()  # the project's files that commands get variables from
    is_insecure: bool = False  # --insecure: any certificate is accepted

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    @property
    def child_env(self) -> dict[str, str]:
        """The environment of commands, hooks and servers, without the keys that Vivace saves."""
        env = self.env if self.command_env is None else self.command_env
        return {name: value for name, value in env.items() if not _is_saved_key(name)}

    @property
    def dotenv_notice(self) -> str:
        names = (os.path.relpath(file, self.folder) for file in self.shared_dotenvs)
        files = " and ".join(names)
        return files and (
            f"Commands get the variables of {files}. "
            "To keep them out, set advanced.commandsGetProjectEnv to false."
        )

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
    shares_dotenv: bool = True,
) -> Config:
    """Loads the configuration. `overrides` has the shape of a settings file, and wins."""
    folder, warnings = real(folder), list[str]()
    guessing.encodings, guessing.warnings = (), warnings
    layers = [
        Layer.read(places.system_defaults()),
        *(Layer.read(place / places.SETTINGS) for place in places.user_folders()),
        *project_layers(folder),
        *inherited_layers(folder, warnings),
        personal_layer(folder, warnings),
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
    dotenvs = environment.project_dotenvs(folder) if is_trusted else []
    env, without_project, used = _environments(dotenvs, entries, warnings)
    unsupported = [(layer.source, name) for layer in layers for name in layer.unsupported]
    for entry in entries:
        dropped = dropped_keys(entry.written, entry.value(env), entry.key.name)
        unsupported += [(entry.source, name) for name in dropped]
    warnings += [
        f"{layer.source}: is of a newer format than $version {VERSION}; some keys may be missed."
        for layer in layers
        if is_newer(layer.data)
    ]
    warnings += [
        f"{layer.source}: is a link to a file that is not there, so no settings come from it."
        for layer in layers[:-1]
        if not layer.data and os.path.islink(layer.source) and not os.path.exists(layer.source)
    ]
    settings = merge(entries, env)
    debug_log.hide(settings, env)
    guessing.encodings = encodings_of(settings)
    config = Config(
        folder, is_trusted, settings, env, warnings, unsupported, is_safe_mode, extensions, entries
    )
    if shares_dotenv and settings.advanced.commands_get_project_env:
        return replace(config, shared_dotenvs=used)
    return replace(config, command_env=without_project)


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


def _is_saved_key(name: str) -> bool:
    return name.startswith("VIVACE_") and name.endswith("_API_KEY")


def _environments(
    dotenvs: list[Path], entries: list[Entry], warnings: list[str]
) -> tuple[dict[str, str], dict[str, str], tuple[Path, ...]]:
    """Returns the environment with and without a project's dotenv files, and those that add any."""
    env = dict(os.environ)
    without_project, used = dict(env), []
    entries = [e for e in entries if e.key.name in ("env", "advanced.excludedEnvVars")]
    excluded = merge(entries, env).advanced.excluded_env_vars
    for file in dotenvs:
        variables = environment.read_project_dotenv(file, excluded, warnings)
        if any(not (env.get(name) or _is_saved_key(name)) for name in variables):
            used.append(file)
        environment.fill(env, variables)

    def fill_both(variables: Mapping[str, str]) -> None:
        environment.fill(env, variables)
        environment.fill(without_project, variables)

    for file in environment.user_dotenvs():
        fill_both(environment.read_dotenv(file, warnings))
    fill_both(merge(entries, env).env)
    return env, without_project, tuple(used)
