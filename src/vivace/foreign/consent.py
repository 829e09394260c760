"""Stores what the user has answered about the files of Claude Code and Codex."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from vivace.config.other_agents import OTHER_AGENTS, SUBFOLDER_CONTEXT
from vivace.config.places import project_root
from vivace.config.save import editing, write_object
from vivace.core.errors import ConfigError
from vivace.store.files import home
from vivace.workspace.folders import real
from vivace.workspace.reading import read_object

# A consent's key is an agent's, for sending its personal files, or this one, for letting the
# project's files run and grant things.
PROJECT = "project"
KEYS = (*(agent.key for agent in OTHER_AGENTS), PROJECT)


class _Store(Struct):
    version: Literal[1]
    personal: dict[str, bool] = {}  # by agent
    projects: dict[str, bool] = {}  # by root. No folder inherits, since a clone may be put in it.


def stored_answers(folder: Path) -> dict[str, bool]:
    """Returns the answers for a folder, by key. Raises ConfigError if the file is broken."""
    store, root = _read(), _root(folder)
    own = {PROJECT: store.projects[root]} if root in store.projects else {}
    personal = {key: answer for key, answer in store.personal.items() if key != PROJECT}
    return personal | own


def may_send_personal(path: Path) -> bool:
    """Whether this is a subfolder's context file, of an agent whose personal files may be sent."""
    with suppress(ConfigError):
        agent = SUBFOLDER_CONTEXT.get(path.name)
        return bool(agent and _read().personal.get(agent.key))
    return False


def remember_answer(folder: Path, key: str, is_given: bool) -> None:
    with editing(path := _path()):
        store = _read()
        if key == PROJECT:
            store.projects[_root(folder)] = is_given
        else:
            store.personal[key] = is_given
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
