"""Stores which folders the user trusts to run commands, grant permissions and choose servers."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vivace.config.environment import project_dotenvs
from vivace.config.places import path_from, qwen_home
from vivace.core.errors import ConfigError
from vivace.store.files import home
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

QWEN_LEVELS = ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")


class _Store(Struct, omit_defaults=True):
    version: Literal[1]
    folders: dict[str, bool]
    without_dotenv: list[str] = []  # trusted folders whose `.env` commands do not get


def trust_of(folder: Path) -> bool | None:
    """Returns the decision for the folder or its nearest ancestor, or None if there is none."""
    decisions = _qwen_decisions() | {Path(k): v for k, v in _read_store().folders.items()}
    folder = real(folder)
    return next((decisions[up] for up in (folder, *folder.parents) if up in decisions), None)


def may_share_dotenv(folder: Path) -> bool:
    """Whether the saved answer, if there is one, lets commands have the project's `.env`."""
    if not project_dotenvs(folder := real(folder)):
        return True
    store = _read_store()
    answered = (name for name in map(str, (folder, *folder.parents)) if name in store.folders)
    return next(answered, None) not in store.without_dotenv


def remember_trust(folder: Path, is_trusted: bool, *, shares_dotenv: bool = True) -> None:
    name = str(real(folder))
    from vivace.config.save import editing, write_object

    with editing(path := _store_path()):
        store = _read_store()
        store.folders[name] = is_trusted
        others = [other for other in store.without_dotenv if other != name]
        store.without_dotenv = others if shares_dotenv else [*others, name]
        write_object(path, msgspec.to_builtins(store), is_private=not path.exists())


def _store_path() -> Path:
    return home() / "trust.json"


def _read_store() -> _Store:
    data = read_object(_store_path())
    try:
        return msgspec.convert(data, _Store) if data else _Store(1, {})
    except msgspec.ValidationError as error:
        raise ConfigError(f"{_store_path()}: {error}.") from None


def _qwen_decisions() -> dict[Path, bool]:
    file = path_from("QWEN_CODE_TRUSTED_FOLDERS_PATH", qwen_home() / "trustedFolders.json")
    decisions: dict[Path, bool] = {}
    for name, level in read_object(file).items():
        if level not in QWEN_LEVELS:
            raise ConfigError(f"{file}: {name}: Expected one of {', '.join(QWEN_LEVELS)}.")
        path = Path(os.path.expanduser(name))
        if path.is_absolute():  # a relative one would mean whichever folder we are in
            folder = real(path.parent if level == "TRUST_PARENT" else path)
            decisions[folder] = decisions.get(folder, True) and level != "DO_NOT_TRUST"
    return decisions
