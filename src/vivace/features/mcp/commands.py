"""`/mcp`: the servers, their tools, and signing in."""

from collections.abc import Iterator

from vivace.core.errors import InputError
from vivace.runtime.command import Command, Host
from vivace.session.runner import Runner

HINT = "[tools|restart|auth] [NAME]"
VERBS = ("tools", "restart", "auth")


def commands(runner: Runner) -> Iterator[Command]:
    yield Command("mcp", "Show MCP servers; restart or sign in", _mcp, hint=HINT, choices=_choices)


def _choices(runner: Runner) -> list[str]:
    return [*VERBS, *(f"{verb} {name}" for verb in VERBS for name in runner.parts.mcp.servers)]


async def _mcp(runner: Runner, host: Host, args: str) -> None:
    from vivace.features.mcp.report import named, report, restart
    from vivace.features.mcp.server import import_aside

    servers = runner.parts.mcp.servers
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
    elif not runner.parts.options.can_ask:  # nobody can look again in a moment
        await runner.parts.mcp.discovered()
    host.say(report(chosen, with_tools=verb in ("tools", "desc")))
