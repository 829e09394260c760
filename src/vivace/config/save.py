"""Changes Vivace's own settings files."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, cast

import msgspec

from vivace.config import places
from vivace.config.layers import PROJECT, Layer, as_literal, is_for_project, merge, project_name
from vivace.config.load import is_newer
from vivace.config.schema import VERSION
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.store.files import home, replace_file
from vivace.store.locks import locked
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

# Saving any other key, which may hold a secret, makes the user's file private.
NEVER_SECRET = ("permissions.", "general.")


def user_settings() -> Path:
    return home() / places.SETTINGS


def save_setting(scope_file: Path, dotted_key: str, value: object) -> None:
    change_setting(scope_file, dotted_key, lambda: value)


def change_personal_setting(folder: Path, dotted_key: str, new_value: Callable[[], object]) -> None:
    """Saves one key in the user's own settings for a project, as `change_setting` does."""
    change_setting(places.personal_settings(folder), dotted_key, new_value, project=folder)


def change_setting(
    scope_file: Path,
    dotted_key: str,
    new_value: Callable[[], object],
    *,
    project: Path | None = None,
) -> None:
    """Saves one key. Every other stays as written, so `$VAR` never turns into its secret.

    `new_value` is called under the file's lock, so it may build on what the file holds.
    `project` is the folder whose personal settings the file holds, if it does.
    """
    is_user_file = bool(project) or scope_file.absolute() == user_settings().absolute()
    try:
        _check_owner(scope_file, is_user_file)
        with editing(scope_file, is_private=is_user_file):
            _check_change(scope_file, dotted_key, value := new_value())
            data = read_object(scope_file, allows_comments=False)
            _check_file(scope_file, data, project)
            if isinstance(data.get("model"), str):
                data["model"] = {"name": data["model"]}
            keeps_mode = scope_file.exists() and dotted_key.startswith(NEVER_SECRET)
            owner = {PROJECT: project_name(project)} if project else {}
            data = {"$version": VERSION} | owner | _with(data, dotted_key, value)
            write_object(scope_file, data, is_private=is_user_file and not keeps_mode)
    except ConfigError as error:
        raise ConfigError(f"{error} {dotted_key} was not saved.") from None


def add_settings(additions: Iterable[tuple[tuple[str, ...], Any]], project: Path | None) -> None:
    """Adds to the user's settings, for one project or for all, in one write that keeps comments.

    Each addition is the keys that lead to a place, and a value. A list's entries join the list
    that is there. Any other value is set only if there is none.
    """
    from vivace.config.insertion import with_added

    path = places.personal_settings(project) if project else user_settings()
    wanted: dict[tuple[str, ...], Any] = {("$version",): VERSION}
    if project:
        wanted[(PROJECT,)] = project_name(project)
    for keys, value in additions:
        value = as_literal(value) if keys[0] == "permissions" and not project else value
        wanted[keys] = [*wanted.get(keys, ()), *value] if isinstance(value, list) else value
    _check_owner(path, is_user_file=True)
    with editing(path):
        data = read_object(path)
        _check_file(path, data, project)
        text = path.read_bytes().decode() if path.exists() else ""
        for keys, value in wanted.items():
            old = reduce(lambda inner, key: (inner or {}).get(key), keys, cast(Any, data))
            if isinstance(value, list):
                old = old if isinstance(old, list) else [old]
                if new := [v for at, v in enumerate(value) if v not in (*old, *value[:at])]:
                    text = with_added(text, keys, new)
            elif old is None:
                text = with_added(text, keys, value)
        replace_file(path, text.encode(), private=True)


@contextmanager
def editing(path: Path, *, is_private: bool = True) -> Iterator[None]:
    """Holds a file's lock while it is read, changed and written. Raises ConfigError."""
    try:
        with locked(path, private=is_private):
            yield
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{path}: cannot be written ({error}).") from None


def write_object(path: Path, data: Json, is_private: bool) -> None:
    """Writes a JSON file. Call it within `editing`."""
    text = msgspec.json.format(msgspec.json.encode(data), indent=2)
    replace_file(path, text + b"\n", private=is_private)


def _check_owner(file: Path, is_user_file: bool) -> None:
    """Raises ConfigError unless the file is one of Vivace's own settings files.

    A project's file may not be a link, or the project could choose what is overwritten.
    """
    if is_user_file:
        is_own = not real(file).is_relative_to(real(places.qwen_home()))
    else:
        is_own = real(file) == real(file.parent.parent) / places.VIVACE / places.SETTINGS
    if not is_own:
        raise ConfigError(f"{file}: is not one of Vivace's own settings files, or is a link.")


def _check_file(file: Path, data: Json, project: Path | None) -> None:
    if is_newer(data):
        raise ConfigError(f"{file}: is of a newer format than $version {VERSION}.")
    if project and not is_for_project(data, project):
        raise ConfigError(f"{file}: is for another project, {data[PROJECT]}.")
    Layer(str(file), data)  # refuses a section that is no object


def _check_change(file: Path, dotted_key: str, value: object) -> None:
    change = Layer(str(file), _with({}, dotted_key, value))
    if change.unsupported:
        raise ConfigError(f"{change.unsupported[0]} is not a supported setting.")
    merge(change.entries, os.environ)


def _with(data: Json, dotted_key: str, value: object) -> Json:
    first, _, rest = dotted_key.partition(".")
    inner = data.get(first)
    if rest:
        value = _with(inner if isinstance(inner, dict) else {}, rest, value)
    return data | {first: value}
