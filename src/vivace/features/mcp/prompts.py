"""Each prompt of an MCP server as a command: `/server:prompt`, or `/prompt` if that is free."""

import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vivace.core import attachments
from vivace.core.errors import InputError, VivaceError
from vivace.core.tool import ToolError
from vivace.core.turn import Round, Turn
from vivace.features.mcp.servers import McpServers
from vivace.runtime.command import Command, Host
from vivace.runtime.hooks import Hooks
from vivace.runtime.prepared import Prepared, attach

if TYPE_CHECKING:
    from vivace.features.mcp.manifest import PromptEntry
    from vivace.features.mcp.server import Server

CHOSEN = "The user chose this prompt. It is their request."


def commands(mcp: McpServers, hooks: Hooks, output_folder: Path) -> Iterator[Command]:
    for server in mcp.servers.values():
        for prompt in server.manifest.prompts if server.manifest else ():
            own, short = (re.sub(r"[^\w.-]", "-", name) for name in (server.name, prompt.name))
            hint = " ".join(a.name if a.required else f"[{a.name}]" for a in prompt.arguments)
            run = partial(_use, f"{own}:{short}", server, prompt, hooks, output_folder)
            about = " ".join(prompt.description.split())
            yield Command(f"{own}:{short}", about, run, (short,), hint, is_builtin=False)


async def _use(
    name: str,
    server: "Server",
    prompt: "PromptEntry",
    hooks: Hooks,
    output_folder: Path,
    host: Host,
    args: str,
) -> Prepared:
    text = f"/{name} {args}".rstrip()
    try:
        arguments = _arguments(prompt, args)
    except ValueError as error:
        host.fill_input(text)
        raise InputError(f"/{name}: {error}.") from None

    async def fetch(turn: Turn, round: Round) -> None:
        from vivace.features.mcp.loose import listed
        from vivace.features.mcp.results import result_of

        try:
            reply = await (await server.session()).prompt(prompt.name, arguments)
        except ToolError as error:
            raise VivaceError(error.message) from None
        messages = listed(reply.get("messages"))
        contents = (each.get("content") if isinstance(each, dict) else each for each in messages)
        blocks = [block for content in contents for block in listed(content)]
        result = result_of(blocks, output_folder)
        await hooks.before_expansion(name, args, result.content)
        block = attachments.block(f"prompt {name}", result.content)
        attach(round, f"{block}\n\n{CHOSEN}", images=result.images)

    return Prepared(text, steps=(fetch,))


def _arguments(prompt: "PromptEntry", args: str) -> dict[str, str]:
    """Parses `--name=value`, `--name value` and positional values. The last takes the rest."""
    names, given, loose = [a.name for a in prompt.arguments], {}, []
    lexer = shlex.shlex(args, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", ""
    for word in lexer:
        name, equals, value = word.removeprefix("--").partition("=")
        if word.startswith("--") and name in names:
            given[name] = value if equals else next(lexer, "")
        else:
            loose.append(word)
    free = [name for name in names if name not in given]
    if free and len(loose) > len(free):
        loose[len(free) - 1 :] = [" ".join(loose[len(free) - 1 :])]
    given |= dict(zip(free, loose, strict=False))
    if missing := [a.name for a in prompt.arguments if a.required and a.name not in given]:
        raise ValueError(f"{', '.join(missing)} is missing")
    return given
