"""Which MCP servers a conversation has, from every source."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from vivace.config import places
from vivace.config.extensions import installed_extensions
from vivace.config.layers import Layer, merge, personal_layer, project_layers
from vivace.config.load import Config
from vivace.config.schema import McpServer
from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.store import debug_log
from vivace.workspace.reading import read_object

KEY, PROJECT_FILE = "mcpServers", ".mcp.json"


def mcp_servers(
    config: Config, given: Json, only: Sequence[str] | None = None
) -> dict[str, McpServer]:
    """Gathers the servers. `given` beats every file; `only` replaces the `mcp` name lists."""
    servers = _of_extensions(config) | config.settings.mcp_servers | _of_project_file(config)
    servers |= _declared(config, "--mcp-config", given)
    debug_log.hide(servers)
    chosen = {}
    for name, server in servers.items():
        if not (_is_allowed(config, name) if only is None else _is_among(name, only)):
            continue
        if server.command or server.http_url or server.url:
            chosen[name] = server
        else:
            config.warn(f"The MCP server {name} has no command, httpUrl or url.")
    return chosen


def read_mcp_config(text: str) -> Json:
    """The servers of `--mcp-config`, which is JSON or the path of a file."""
    if os.path.isfile(path := os.path.expanduser(text)):
        data = read_object(Path(path))
    else:
        try:
            data = msgspec.json.decode(text, type=dict)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            message = f"--mcp-config is neither a file nor a JSON object ({error})."
            raise ConfigError(message) from None
    servers: Json = data.get(KEY, data)
    return servers


def transport_of(server: McpServer) -> str:
    if server.http_url or (server.url and server.type in ("http", "streamable-http")):
        return "http"
    return "sse" if server.url else "stdio"


def _declared(config: Config, source: str, servers: object) -> dict[str, McpServer]:
    return merge(Layer(source, {KEY: servers}).entries, config.env).mcp_servers if servers else {}


def _each_declared(config: Config, source: str, servers: object) -> dict[str, McpServer]:
    """Reads a file's servers one by one, so that a bad entry costs only itself."""
    if not isinstance(servers, dict):
        return _declared(config, source, servers)
    found: dict[str, McpServer] = {}
    for name, entry in servers.items():
        try:
            found |= _declared(config, source, {name: entry})
        except ConfigError as error:
            config.warn(f"{error} The MCP server {name} is left out.")
    return found


def _of_extensions(config: Config) -> dict[str, McpServer]:
    servers: dict[str, McpServer] = {}
    for extension in installed_extensions(config):
        try:
            servers |= _each_declared(config, str(extension.folder), extension.mcp_servers)
        except ConfigError as error:
            config.warn(f"{error} Its MCP servers are left out.")
    return servers


def _of_project_file(config: Config) -> dict[str, McpServer]:
    """Reads .mcp.json. It beats the user's settings, but not the project's or the system's."""
    path = config.folder / PROJECT_FILE
    if config.is_safe_mode or not (config.is_trusted and os.path.isfile(path)):
        return {}
    try:
        servers = _each_declared(config, str(path), read_object(path).get(KEY))
    except ConfigError as error:
        config.warn(f"{error} Its MCP servers are left out.")
        return {}
    personal = personal_layer(config.folder, [])
    above = (*project_layers(config.folder), personal, Layer.read(places.system_settings()))
    taken = {name for layer in above for name in layer.data.get(KEY) or ()}
    return {name: server for name, server in servers.items() if name not in taken}


def _is_allowed(config: Config, name: str) -> bool:
    allowed, excluded = config.settings.mcp.allowed, config.settings.mcp.excluded
    return (not allowed or _is_among(name, allowed)) and not _is_among(name, excluded)


def _is_among(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
