"""Stores which folders the user trusts to run commands, grant permissions and choose servers."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vivace.config.places import path_from, qwen_home
from vivace.config.save import editing, write_object
from vivace.core.errors import ConfigError
from vivace.store.files import home
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

QWEN_LEVELS = ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")


class _Store(Struct):
    version: Literal[1]
    folders: dict[str, bool]


def trust_of(folder: Path) -> bool | None:
    """Returns the decision for the folder or its nearest ancestor, or None if there is none."""
    decisions = _qwen_decisions() | {Path(k): v for k, v in _read_store().folders.items()}
    folder = real(folder)
    return next((decisions[up] for up in (folder, *folder.parents) if up in decisions), None)


def remember_trust(folder: Path, is_trusted: bool) -> None:
    with editing(path := _store_path()):
        store = _read_store()
        store.folders[str(real(folder))] = is_trusted
        write_object(path, msgspec.structs.asdict(store), is_private=not path.exists())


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
