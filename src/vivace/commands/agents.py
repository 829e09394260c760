"""`/agents`: lists the kinds of subagent and this conversation's subagents, and opens one."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from vivace.config.agents import AgentKind
from vivace.core.errors import InputError
from vivace.core.events import CallEnded
from vivace.core.messages import ToolCall
from vivace.core.text import counted, ellipsized
from vivace.features.subagents.types import AGENT, Subagents
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table
from vivace.session.derived_calls import called
from vivace.session.replay import StoredTurn, stored_turns
from vivace.session.session import Session
from vivace.store.transcript_records import Ended

MAX_ABOUT_CHARS, MAX_LISTED = 100, 20
HOW_TO_ADD = "A new kind goes in .vivace/agents/NAME.md. /agents NAME shows one."
HOW_TO_OPEN = "/agents NUMBER shows its prompt, its calls and its report."
STATES = {"answered": "done", "cancelled": "stopped", "declined": "stopped"}


class _Start(NamedTuple):
    """A call that started a subagent."""

    turn: StoredTurn
    call: ToolCall


def commands(session: Session) -> Iterator[Command]:
    kinds = session.registry.require(Subagents).kinds
    about, run = "List the subagents, or open one", partial(_agents, session, kinds)
    yield Command("agents", about, run, hint="[NAME | NUMBER]", choices=partial(_names, kinds))


def _names(kinds: dict[str, AgentKind]) -> list[str]:
    return [kind.name for kind in kinds.values()]


async def _agents(session: Session, kinds: dict[str, AgentKind], host: Host, name: str) -> None:
    if kind := kinds.get(name.casefold()):
        host.say(table((label, fact) for label, fact in _facts(kind).items() if fact))
    elif name in ("", "list", "manage", "create"):  # the last two are Qwen Code's
        rows = (
            (kind.name, ellipsized(kind.description, MAX_ABOUT_CHARS)) for kind in kinds.values()
        )
        host.say(f"{table(rows)}\n{HOW_TO_ADD}")
        if runs := [_row(*one) for one in list(enumerate(_starts(session), 1))[-MAX_LISTED:]]:
            host.say(f"In this conversation:\n{table(runs)}\n{HOW_TO_OPEN}")
    elif name.isdecimal():
        _open(session, host, name)
    else:
        raise InputError(f"There is no agent {name}. There are: {', '.join(_names(kinds))}.")


def _starts(session: Session) -> list[_Start]:
    turns = stored_turns(session, session.transcript.chat.log)
    return [_Start(turn, call) for turn in turns for call in turn.calls if call.name == AGENT]


def _row(number: int, start: _Start) -> tuple[str, str]:
    title = called(start.call, None, start.turn.session.options.folder).title
    facts = [ellipsized(" ".join(title.split()), MAX_ABOUT_CHARS), "nothing was saved"]
    if work := start.turn.subagent(start.call):
        outcome = work.end.outcome if isinstance(work.end, Ended) else "interrupted"
        outcome = "running" if work.is_running else outcome
        count = sum(isinstance(event, CallEnded) for event in work.replay())
        facts[1:] = STATES.get(outcome, outcome), counted(count, "call")
    return str(number), " · ".join(facts)


def _open(session: Session, host: Host, number: str) -> None:
    starts = {str(at): start for at, start in enumerate(_starts(session), 1)}
    if not (start := starts.get(number)):
        known = counted(len(starts), "subagent")
        raise InputError(f"There is no subagent {number}. This conversation has had {known}.")
    if not (work := start.turn.subagent(start.call)):
        raise InputError(f"Nothing of subagent {number} was saved.")
    host.replay([work])
    if session.transcript.is_on:
        host.say(f"Saved in {start.turn.subagent_path(start.call)}")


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
