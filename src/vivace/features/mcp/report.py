"""What `/mcp` and `vivace mcp list` share."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

from vivace.core.errors import InputError
from vivace.core.text import counted
from vivace.core.tool import ToolError
from vivace.features.mcp.server import Server
from vivace.features.mcp.settings import transport_of

NONE = "No MCP servers are set up. Add one with: vivace mcp add NAME COMMAND"


def named(servers: Mapping[str, Server], name: str) -> Server:
    if name not in servers:
        known = f"The servers are: {', '.join(servers)}." if servers else NONE
        raise InputError(f"There is no MCP server {name!r}. {known}")
    return servers[name]


async def restart(servers: Iterable[Server]) -> None:
    await asyncio.gather(*map(_restart, servers))


def report(servers: Iterable[Server], *, with_tools: bool = False) -> str:
    """Describes the servers, without arguments, addresses or headers, which often hold keys."""
    lines = []
    for server in servers:
        facts, tools = [server.status], server.tools()
        if server.manifest:
            facts += [counted(len(tools), "tool"), counted(len(server.manifest.prompts), "prompt")]
        lines.append(f"{server.name} ({transport_of(server.declared)}): {', '.join(facts)}")
        details = [server.declared.description, server.fault and f"It {server.fault}"]
        details += server.manifest.problems if server.manifest else ()
        if with_tools:
            details += [f"{name}: {_first_line(t.description)}" for name, t in tools.items()]
        lines += [f"  {line}" for detail in details for line in detail.splitlines()]
    return "\n".join(lines) or NONE


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


async def _restart(server: Server) -> None:
    await server.close()
    with suppress(ToolError):  # the report gives the cause
        await server.session()
