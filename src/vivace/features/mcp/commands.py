"""`/mcp`: the servers, their tools, and signing in."""

import asyncio
from collections.abc import Iterator
from functools import partial

from vivace.config.load import Config
from vivace.core.errors import InputError
from vivace.features.mcp.servers import McpServers
from vivace.runtime.command import Command, Host

HINT = "[tools|restart|auth] [NAME]"
VERBS = ("tools", "restart", "auth")


def commands(mcp: McpServers, config: Config, has_user: bool) -> Iterator[Command]:
    about, run = "Show MCP servers; restart or sign in", partial(_mcp, mcp, config, has_user)
    yield Command("mcp", about, run, hint=HINT, choices=partial(_choices, mcp))


def _choices(mcp: McpServers) -> list[str]:
    return [*VERBS, *(f"{verb} {name}" for verb in VERBS for name in mcp.servers)]


async def _mcp(mcp: McpServers, config: Config, has_user: bool, host: Host, args: str) -> None:
    from vivace.features.mcp.report import named, report, restart
    from vivace.features.mcp.server import import_aside
    from vivace.importing.notices import waiting_servers

    servers = mcp.servers
    verb, _, name = args.partition(" ")
    chosen = [named(servers, name.strip())] if name else list(servers.values())
    if verb == "auth" and name:
        await import_aside("vivace.features.mcp.oauth")
        from vivace.features.mcp.oauth import sign_in

        await sign_in(chosen[0], host.say)
    elif verb == "restart":
        await restart(chosen)
    elif verb not in ("", "list", "tools", "desc"):
        raise InputError("Use /mcp, /mcp tools [NAME], /mcp restart [NAME] or /mcp auth NAME.")
    elif not has_user:  # nobody can look again in a moment
        await mcp.discovered()
    waiting = [] if name else await asyncio.to_thread(waiting_servers, config)
    host.say("\n".join([report(chosen, with_tools=verb in ("tools", "desc")), *waiting]))
