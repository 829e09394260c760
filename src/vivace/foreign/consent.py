"""Stores what the user has answered about the files of Claude Code and Codex."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vivace.config.other_agents import SOURCES, SUBFOLDER_CONTEXT
from vivace.config.places import project_root
from vivace.config.save import editing, write_object
from vivace.core.errors import ConfigError
from vivace.store.files import home
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

# A consent's key is a source's, for sending its personal files, or this one, for letting the
# project's files run and grant things.
PROJECT = "project"
KEYS = (*(source.key for source in SOURCES), PROJECT)


class Consent(Struct, frozen=True):
    """What is stored for one project."""

    answers: dict[str, bool] = {}  # by key; one that is missing has not been answered
    announced: str = ""  # a digest of the files that a start has last told the user about


class _Store(Struct):
    version: Literal[1]
    personal: dict[str, bool] = {}  # by source
    projects: dict[str, bool] = {}  # by root. No folder inherits, since a clone may be put in it.
    announced: dict[str, str] = {}  # by root


def stored_consent(folder: Path) -> Consent:
    """Raises ConfigError if the file is broken."""
    store, root = _read(), _root(folder)
    own = {PROJECT: store.projects[root]} if root in store.projects else {}
    personal = {key: answer for key, answer in store.personal.items() if key != PROJECT}
    return Consent(personal | own, store.announced.get(root, ""))


def may_send_personal(path: Path) -> bool:
    """Whether this is a subfolder's context file, of a source whose personal files may be sent."""
    with suppress(ConfigError):
        source = SUBFOLDER_CONTEXT.get(path.name)
        return bool(source and _read().personal.get(source.key))
    return False


def remember_answer(folder: Path, key: str, is_given: bool) -> None:
    with _changing() as store:
        if key == PROJECT:
            store.projects[_root(folder)] = is_given
        else:
            store.personal[key] = is_given


def remember_announced(folder: Path, digest: str) -> None:
    with _changing() as store:
        store.announced[_root(folder)] = digest


@contextmanager
def _changing() -> Iterator[_Store]:
    with editing(path := _path()):
        yield (store := _read())
        write_object(path, msgspec.to_builtins(store), is_private=True)


def _root(folder: Path) -> str:
    return str(project_root(real(folder)))


def _path() -> Path:
    return home() / "consent.json"


def _read() -> _Store:
    data = read_object(_path())
    try:
        return msgspec.convert(data, _Store) if data else _Store(1)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{_path()}: {error}.") from None
