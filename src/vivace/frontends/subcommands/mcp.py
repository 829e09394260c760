"""`vivace mcp`: adds, lists and removes servers, and signs in to them."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.save import change_setting, user_settings
from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.core.text import printable
from vivace.features.mcp.report import named, report, restart
from vivace.features.mcp.server import Server
from vivace.features.mcp.settings import KEY, mcp_servers
from vivace.importing.notices import waiting_servers
from vivace.runtime.options import UNTRUSTED, Options, load_config_for
from vivace.workspace.reading import read_object

URLS = ("http://", "https://")
EXPECTED_ARGUMENTS = {"add": "a name, then a command or a URL", "list": "no name"}
USAGE = """%(prog)s add [OPTIONS] NAME COMMAND_OR_URL [--] [ARG ...]
       %(prog)s remove NAME | list | auth NAME"""


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.usage, add = USAGE, parser.add_argument
    add("verb", nargs="?", default="list", choices=("add", "remove", "list", "auth"))
    add("-s", "--scope", choices=("user", "project", "local"), default="user")
    add("-t", "--transport", choices=("stdio", "sse", "http"), help="default: http for a URL")
    add("-e", "--env", action="append", default=[], metavar="KEY=VALUE")
    add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add("--timeout", type=int, metavar="MS")
    add("--trust", action="store_true", help="add: never ask about its tools; else: trust here")
    add("--description")
    for name in ("--include-tools", "--exclude-tools"):
        add(name, action="extend", type=lambda text: text.split(","), metavar="A,B")
    split = words.index("--") if "--" in words else len(words)
    flags, rest = parser.parse_known_args(words[:split])
    flags.name, *command = [*rest, *words[split + 1 :]] or [""]
    if flags.name.startswith("-"):
        parser.error(f"there is no option {flags.name}")
    if bool(flags.name) == (flags.verb == "list") or bool(command) != (flags.verb == "add"):
        parser.error(f"{flags.verb} takes {EXPECTED_ARGUMENTS.get(flags.verb, 'a name')}")
    if flags.verb == "add":
        _add(flags, command)
    elif flags.verb == "remove":
        _remove(flags)
    else:
        asyncio.run(_connect(flags))
    return 0


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _own_servers(scope: str) -> tuple[Path, Json]:
    path = {
        "user": user_settings(),
        "project": Path.cwd() / places.VIVACE / places.SETTINGS,
        "local": places.personal_settings(Path.cwd()),
    }[scope]
    servers = read_object(path).get(KEY) or {}
    if not isinstance(servers, dict):
        raise InputError(f"{path}: {KEY}: Expected an object, in braces.")
    return path, servers


def _change(scope: str, changed: Callable[[Json], Json]) -> None:
    path, project = _own_servers(scope)[0], Path.cwd() if scope == "local" else None
    change_setting(path, KEY, lambda: changed(_own_servers(scope)[1]), project=project)


def _add(flags: Namespace, command: list[str]) -> None:
    transport = flags.transport or ("http" if command[0].startswith(URLS) else "stdio")
    server: Json
    if transport == "stdio" and not flags.header:
        server = {"command": command[0], "args": command[1:], "env": _pairs(flags.env, "=")}
    elif command[0].startswith(URLS) and transport != "stdio" and not (command[1:] or flags.env):
        key = "httpUrl" if transport == "http" else "url"
        server = {key: command[0], "headers": _pairs(flags.header, ":")}
    else:
        raise InputError("Give a command, with arguments and -e; or an http(s) URL, with -H.")
    server |= {"timeout": flags.timeout, "trust": flags.trust, "description": flags.description}
    server |= {"includeTools": flags.include_tools, "excludeTools": flags.exclude_tools}
    path, servers = _own_servers(flags.scope)
    added = {flags.name: {k: v for k, v in server.items() if v}}
    _change(flags.scope, lambda servers: servers | added)
    _say(f"{'Replaced' if flags.name in servers else 'Added'} {flags.name} in {path}.")


def _pairs(texts: list[str], separator: str) -> dict[str, str]:
    parts = [text.partition(separator) for text in texts]
    if not all(name.strip() and found for name, found, _ in parts):
        raise InputError(f"Write each as NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _remove(flags: Namespace) -> None:
    path, servers = _own_servers(flags.scope)
    if flags.name not in servers:
        raise InputError(
            f"{path} has no MCP server {flags.name}. Try another --scope. "
            "To switch off one from a file that is not Vivace's, list it in mcp.excluded."
        )
    _change(flags.scope, lambda servers: {n: s for n, s in servers.items() if n != flags.name})
    _say(f"Removed {flags.name} from {path}.")


async def _connect(flags: Namespace) -> None:
    config = load_config_for(Options(Path.cwd(), trust=flags.trust or None))
    servers = {name: Server(name, each, config) for name, each in mcp_servers(config, {}).items()}
    grants = [] if config.is_trusted else project_grants(config.folder)
    for text in (grant.description for grant in grants if grant.is_mcp):
        config.warn(f"{UNTRUSTED} (--trust): {text}.")
    for warning in config.warnings:
        print(f"vivace: {printable(warning)}", file=sys.stderr)
    try:
        if flags.verb == "auth":
            from vivace.features.mcp.oauth import sign_in

            await sign_in(named(servers, flags.name), _say)
        else:
            await restart(servers.values())
            _say(report(servers.values()))
            for line in waiting_servers(config):  # a script may be reading the list
                print(printable(line), file=sys.stderr)
    finally:
        await asyncio.gather(*(server.close() for server in servers.values()))
