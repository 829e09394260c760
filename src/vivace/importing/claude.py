"""Lists what Claude Code's settings files and its ~/.claude.json hold."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from vivace.config.layers import as_literal
from vivace.config.load import Config
from vivace.config.places import project_root
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.importing.claude_rules import rule_items
from vivace.importing.hooks import hook_items
from vivace.importing.items import Item, listed, mode_item, others, readable, unsupported
from vivace.importing.servers import claude_server, off_item
from vivace.importing.sources import Source
from vivace.permissions.rules import Rule
from vivace.workspace.reading import MAX_FILE_BYTES, read_object

MODES = {"plan": "plan", "acceptEdits": "auto-edit", "auto": "auto"}
MODES |= dict.fromkeys(("default", "manual", "dontAsk"), "default")
PERMISSIONS = ("deny", "ask", "allow", "additionalDirectories", "defaultMode")
SERVER_LISTS = ("enableAllProjectMcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers")
READ_KEYS = ("$schema", "permissions", "hooks", "disableAllHooks", "enabledPlugins", *SERVER_LISTS)
# Claude Code asks before it changes these, whatever an allow rule says. Vivace obeys the rule.
PROTECTED = (
    *(".git/config", ".claude/settings.json", ".vivace/settings.json", ".qwen/settings.json"),
    *(".codex/config.toml", ".mcp.json"),
)
PROTECTED_AT_HOME = (
    *("Edit(~/.{claude,codex}/**)", "Edit(~/.claude.json)", "Edit(~/.vivace/*.json)"),
    "Edit(~/.{vivace,qwen}/**/settings.json)",
)


class _State(Struct, rename="camel"):
    """The file can be many megabytes. Its other fields are skipped, and not decoded."""

    mcp_servers: Json | None = None
    projects: dict[str, Raw] = {}


def settings_items(source: Source, config: Config) -> Iterator[Item]:
    data = read_object(source.path)
    yield from (rules := list(rule_items(source, data, "deny", "ask", "allow")))
    yield from _protections(rules, config.folder)
    permissions = data.get("permissions") or {}
    for name in map(str, listed(permissions, "additionalDirectories")):
        key, allows = ("context", "includeDirectories"), frozenset(("Read", "Edit"))
        yield Item(source, "folder", f"folder {name}", key, [as_literal(name)], allows=allows)
    if mode := permissions.get("defaultMode"):
        yield mode_item(source, "defaultMode", mode, MODES)
    for item in readable(source, "hooks", hook_items(source, data.get("hooks"))):
        yield item.switched_off() if data.get("disableAllHooks") else item
    yield from _chosen_servers(source, data, config)
    plugins = data.get("enabledPlugins")
    enabled = (
        filter(plugins.get, plugins)
        if isinstance(plugins, dict)
        else listed(data, "enabledPlugins")
    )
    reason = "Vivace loads no plugins; copy the skills that you need to ~/.vivace/skills"
    yield from unsupported(source, "plugins", map(str, enabled), reason)
    unread = [f"permissions.{key}" for key in permissions if key not in PERMISSIONS]
    yield from others(source, [*unread, *(key for key in data if key not in READ_KEYS)])


def restriction_items(source: Source) -> Iterator[Item]:
    """Yields the deny and ask rules of managed settings, or of the settings of a folder above."""
    data = read_object(source.path)
    yield from rule_items(source, data, "deny", "ask")
    permissions = data.get("permissions") or {}
    rest = [f"permissions.{key}" for key in permissions if key not in ("deny", "ask")]
    rest += [key for key in data if key not in ("$schema", "permissions")]
    if source.is_above:
        what, reason = "settings of a folder above", "to use those, start Vivace in that folder"
    else:
        what, reason = "managed settings", "only their deny and ask rules are imported"
    yield from unsupported(source, what, rest, reason)


def state_items(source: Source, config: Config) -> Iterator[Item]:
    try:
        is_small = source.path.stat().st_size <= MAX_FILE_BYTES  # then it may have comments
        data = (
            msgspec.json.encode(read_object(source.path)) if is_small else source.path.read_bytes()
        )
        state = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=_State)
        places = map(str, (config.folder, project_root(config.folder)))
        own = next((state.projects[place] for place in places if place in state.projects), b"{}")
        project = msgspec.json.decode(own, type=Json)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise ConfigError(f"{source.path}: cannot be read ({error}).") from None
    for name, server in (state.mcp_servers or {}).items():
        yield claude_server(source, name, server)
    source = replace(source, is_for_project=True)
    for name, server in msgspec.convert(project.get("mcpServers") or {}, Json).items():
        yield claude_server(source, name, server)
    yield from (off_item(source, str(name)) for name in listed(project, "disabledMcpServers"))
    yield from _chosen_servers(source, project, config)


def _protections(rules: list[Item], folder: Path) -> Iterator[Item]:
    """Yields an ask rule for the protected files, if an allow rule would cover one of them."""
    probes = [place / name for place in (folder, Path.home()) for name in PROTECTED]
    for item in rules:
        if "Edit" in item.allows and not item.refusal:
            rule = Rule(item.value[0], folder, is_restriction=False)
            if any(map(rule.covers_path, probes)):
                names = "{" + ",".join(name.partition("/")[0] for name in PROTECTED) + "}"
                label = "ask before changes to git's and agents' settings, as Claude Code does"
                value = [f"Edit(/{names})", *PROTECTED_AT_HOME]
                yield Item(item.source, "ask", label, ("permissions", "ask"), value)
                return


def _chosen_servers(source: Source, data: Json, config: Config) -> Iterator[Item]:
    """Yields the servers of .mcp.json that are switched off, and those that are approved."""
    off = list(map(str, listed(data, "disabledMcpjsonServers")))
    yield from (off_item(source, name) for name in off)
    approved, has_all = listed(data, "enabledMcpjsonServers"), data.get(SERVER_LISTS[0])
    if config.is_trusted or not (approved or has_all):  # a trusted folder's file is read in place
        return
    file = Source(source.agent, "state", config.folder / ".mcp.json", True, True)

    def servers() -> Iterator[Item]:
        written = msgspec.convert(read_object(file.path).get("mcpServers") or {}, Json)
        for name, server in written.items():
            if (has_all or name in approved) and name not in off:
                yield claude_server(file, name, server)

    yield from readable(file, "the file", servers())
