"""Lists what Codex's config.toml and hooks.json hold."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from vivace.config.keys import deep
from vivace.config.other_agents import CODEX
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.importing.hooks import hook_items, notify_item
from vivace.importing.items import Item, mode_item, others, readable, unsupported
from vivace.importing.servers import codex_server
from vivace.importing.sources import Source
from vivace.workspace.reading import read_object, read_text

MODES = {"approval_policy": {"untrusted": "default"}, "sandbox_mode": {"read-only": "default"}}
SANDBOX = ("sandbox_mode", "sandbox_workspace_write")
NO_SANDBOX = "no command can leave Vivace's sandbox, so it is yours to turn on, with --sandbox"
# The last two are Codex's own records, and no settings.
READ_KEYS = ("mcp_servers", "hooks", "notify", *MODES, *SANDBOX, "profiles", "projects", "notice")


def config_items(source: Source) -> Iterator[Item]:
    data, user = _read_toml(source.path), _user_config()
    for name, server in _table(data, "mcp_servers").items():
        # A project's table may hold only what differs from the user's.
        base = _table(user, "mcp_servers").get(name)
        is_partial = isinstance(base, dict) and isinstance(server, dict)
        if is_partial and not server.keys() & {"command", "url"}:
            server = deep(base or {}, server)
        yield from codex_server(source, name, server)
    hooks = {event: groups for event, groups in _table(data, "hooks").items() if event != "state"}
    yield from _hooks(source, hooks, deep(user, data))
    if data.get("notify"):
        yield notify_item(source, data["notify"])
    for setting, modes in MODES.items():
        if setting in data and (setting not in SANDBOX or data[setting] == "read-only"):
            yield mode_item(source, setting, data[setting], modes)
    if sandbox := [setting for setting in SANDBOX if setting in data]:
        yield Item(source, "other", ", ".join(sandbox), refusal=NO_SANDBOX)
    reason = "Vivace has no profiles, and takes nothing from one"
    yield from unsupported(source, "profiles", _table(data, "profiles"), reason)
    yield from others(source, (key for key in data if key not in READ_KEYS))


def hooks_file_items(source: Source) -> Iterator[Item]:
    yield from _hooks(source, read_object(source.path).get("hooks"), _user_config())


def _hooks(source: Source, written: object, config: Json) -> Iterator[Item]:
    features = _table(config, "features")
    are_on = features.get("hooks", features.get("codex_hooks", True))
    states = msgspec.convert(_table(_table(config, "hooks"), "state"), dict[str, Json])
    off = [key for key, state in states.items() if state.get("enabled") is False]
    for item in readable(source, "hooks", hook_items(source, written, off)):
        yield item if are_on else item.switched_off()


def _table(data: Json, key: str) -> Json:
    return msgspec.convert(data.get(key, {}), Json)


def _user_config() -> Json:
    with suppress(ConfigError):  # its own items name the fault
        return _read_toml(CODEX.home / "config.toml")
    return {}


def _read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: is not valid TOML. {error}.") from None
