"""Rewrites another agent's MCP servers."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from vivace.config.layers import DOLLAR, as_literal
from vivace.config.schema import McpServer
from vivace.core.messages import Json
from vivace.importing.items import Item, Kind, RefusalError
from vivace.importing.sources import Source
from vivace.importing.tools import family_of

Seconds = Annotated[float, Meta(gt=0, le=1e6)]
SHARED_KEYS = ("command", "args", "env", "cwd", "headers", "timeout", "description")
HELPER = "Vivace runs no program to make a server's headers"


class _Approval(Struct):
    approval_mode: str | None = None


class _CodexServer(Struct):
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    env_vars: list[Any] = []  # needs no setting, since a server here gets every variable
    cwd: str | None = None
    url: str | None = None
    bearer_token: str | None = None
    bearer_token_env_var: str | None = None
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    startup_timeout_sec: Seconds | None = None
    startup_timeout_ms: int | None = None
    tool_timeout_sec: Seconds | None = None
    enabled: bool = True
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    scopes: list[str] = []
    oauth: Json = {}
    default_tools_approval_mode: str | None = None
    tools: dict[str, _Approval] = {}


def claude_server(source: Source, name: str, written: object) -> Item:
    return _item(source, name).translated(_of_claude, written)


def codex_server(source: Source, name: str, written: Any) -> Iterator[Item]:
    """Yields the server, and a rule for each approval that is set for its tools."""
    if isinstance(written, dict) and written.get("enabled") is False:
        yield (
            off_item(source, name) if source.is_for_project else _item(source, name).switched_off()
        )
        return
    yield (item := _item(source, name).translated(_of_codex, written))
    if item.refusal:
        return
    server = msgspec.convert(written, _CodexServer)
    modes = {"*": server.default_tools_approval_mode}
    modes |= {tool: each.approval_mode for tool, each in server.tools.items()}
    for tool, mode in modes.items():
        # A tool that no rule allows is asked about, so only an exception needs an ask rule.
        if mode == "approve" or (mode and modes["*"] == "approve"):
            kind: Kind = "allow" if mode == "approve" else "ask"
            rule = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{name}__{tool.removesuffix('*')}")
            rule += "*" * (tool == "*")
            allows = family_of(rule) if kind == "allow" else frozenset()
            yield Item(source, kind, f"{kind} {rule}", ("permissions", kind), [rule], allows=allows)


def off_item(source: Source, name: str) -> Item:
    return Item(source, "off", f"MCP server {name} is off", ("mcp", "excluded"), [name])


def _item(source: Source, name: str) -> Item:
    # If its name is taken, rules for its tools must not go to the server that has it.
    limits = family_of("mcp__" + re.sub(r"[^A-Za-z0-9_-]", "_", name)) - {"mcp"}
    return Item(source, "server", f"MCP server {name}", ("mcpServers", name), limits=limits)


def _of_claude(item: Item, written: object) -> Item:
    given = msgspec.convert(written, Json)
    transport = str(given.get("type") or ("http" if "url" in given else "stdio")).strip().lower()
    if transport not in ("stdio", "http", "streamable-http", "sse"):
        raise RefusalError(f"Vivace has no transport {transport}")
    if given.get("headersHelper"):
        raise RefusalError(HELPER)
    oauth = msgspec.convert(given.get("oauth") or {}, Json)
    server = {key: given.get(key) for key in SHARED_KEYS}
    server["url" if transport == "sse" else "httpUrl"] = given.get("url")
    server["oauth"] = _oauth(oauth.get("clientId"), oauth.get("callbackPort"), oauth.get("scopes"))
    unread = given.keys() - {*SHARED_KEYS, "type", "url", "oauth"}
    unread |= {f"oauth.{key}" for key in oauth.keys() - {"clientId", "callbackPort", "scopes"}}
    # There, only ${NAME} is a variable, and $NAME is text.
    text = re.sub(r"\$(?=\w)", DOLLAR, msgspec.json.encode(server).decode())
    return _finished(item, msgspec.json.decode(text), unread)


def _of_codex(item: Item, written: Json) -> Item:
    given = msgspec.convert(written, _CodexServer)
    if written.get("http_headers_helper"):
        raise RefusalError(HELPER)
    if written.get("environment_id", "local") != "local":
        raise RefusalError("it runs on another machine")
    oauth = _oauth(given.oauth.get("client_id"), given.oauth.get("callback_port"), given.scopes)
    if secret := given.oauth.get("client_secret"):
        oauth["clientSecret"] = secret
    bearer = {"Authorization": f"Bearer {given.bearer_token}"} if given.bearer_token else {}
    server: Json = as_literal(
        {
            "command": given.command,
            "args": given.args,
            "env": given.env,
            "cwd": given.cwd,
            "httpUrl": given.url,
            "headers": given.http_headers | bearer,
            "oauth": oauth,
            "discoveryTimeoutMs": _ms(given.startup_timeout_sec) or given.startup_timeout_ms,
            "timeout": _ms(given.tool_timeout_sec),
            "includeTools": given.enabled_tools,
            "excludeTools": given.disabled_tools,
        }
    )
    for header, variable in given.env_http_headers.items():
        server["headers"][header] = f"${{{variable}:-{server['headers'].get(header, '')}}}"
    if given.bearer_token_env_var:
        server["headers"]["Authorization"] = f"Bearer ${{{given.bearer_token_env_var}}}"
    unread = written.keys() - {*_CodexServer.__struct_fields__}
    known = {"client_id", "client_secret", "callback_port"}
    return _finished(item, server, unread | {f"oauth.{key}" for key in given.oauth.keys() - known})


def _ms(seconds: float | None) -> int | None:
    return None if seconds is None else max(round(seconds * 1000), 1)


def _oauth(client_id: object, port: object, scopes: object) -> Json:
    fields = {
        "clientId": client_id,
        "redirectUri": port and f"http://localhost:{port}/callback",
        "scopes": scopes.split() if isinstance(scopes, str) else scopes,
    }
    return {name: value for name, value in fields.items() if value}


def _finished(item: Item, server: Json, unread: set[str]) -> Item:
    # An empty list of tools to include is not the same as no list.
    server = {k: v for k, v in server.items() if v or (k == "includeTools" and v is not None)}
    msgspec.convert(server, McpServer, strict=False)
    if not server.keys() & {"command", "httpUrl", "url"}:
        raise RefusalError("it has no command and no URL")
    return replace(item, value=server, note=f"without {', '.join(sorted(unread))}" * bool(unread))
