"""Lists the kinds of subagent."""

from collections.abc import Iterator
from functools import partial

from vivace.config.agents import AgentKind
from vivace.core.errors import InputError
from vivace.core.text import ellipsized
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table

MAX_ABOUT_CHARS = 100
HOW_TO_ADD = "A new kind goes in .vivace/agents/NAME.md. /agents NAME shows one."


def commands(kinds: dict[str, AgentKind]) -> Iterator[Command]:
    about, run = "List the kinds of subagent", partial(_agents, kinds)
    yield Command("agents", about, run, hint="[NAME]", choices=partial(_names, kinds))


def _names(kinds: dict[str, AgentKind]) -> list[str]:
    return [kind.name for kind in kinds.values()]


async def _agents(kinds: dict[str, AgentKind], host: Host, name: str) -> None:
    if kind := kinds.get(name.casefold()):
        host.say(table((label, fact) for label, fact in _facts(kind).items() if fact))
    elif name in ("", "list", "manage", "create"):  # the last two are Qwen Code's
        rows = (
            (kind.name, ellipsized(kind.description, MAX_ABOUT_CHARS)) for kind in kinds.values()
        )
        host.say(f"{table(rows)}\n{HOW_TO_ADD}")
    else:
        raise InputError(f"There is no agent {name}. There are: {', '.join(_names(kinds))}.")


def _facts(kind: AgentKind) -> dict[str, str]:
    return {
        kind.name: kind.description,
        "From": str(kind.path or "Vivace"),
        "Model": kind.model,
        "Tools": "all" if "*" in kind.tools else ", ".join(kind.tools) or "none",
        "Without": ", ".join(kind.disallowed_tools),
        "Approval mode": kind.approval_mode,
        "Most rounds": str(kind.max_turns or ""),
    }
