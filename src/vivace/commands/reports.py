"""Commands that only show how things stand."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import msgspec

from vivace.core.errors import VivaceError
from vivace.core.messages import AssistantMessage, ToolMessage, UserMessage
from vivace.core.text import estimate_tokens
from vivace.core.turn import Conversation
from vivace.core.version import __version__
from vivace.models.endpoint import public_url
from vivace.process.children import git
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import first_sentence, table
from vivace.session.session import Session

MAX_DIFF_LINES = 2_000
DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "status", "Show the version, model and folder", partial(_status, session), ("about",)
    )
    yield Command("context", "Show what fills the context window", partial(_context, session))
    yield Command("diff", "Show the uncommitted changes", partial(_diff, session))
    yield Command("tools", "List the model's tools", partial(_tools, session))


async def _status(session: Session, host: Host, _: str) -> None:
    endpoint, trust = (
        session.models.primary.endpoint,
        "trusted" if session.config.is_trusted else "not trusted",
    )
    facts = {
        "Version": __version__,
        "Model": endpoint.model,
        "Fast model": session.models.fast_name,
        "Effort": endpoint.effort,
        "Server": f"{public_url(endpoint.base_url)} ({endpoint.api})",
        "Approval mode": session.policy.mode,
        "Folder": f"{session.tool_context.workspace.root} ({trust})",
        "Conversation": session.id,
    }
    host.say(table((name, fact) for name, fact in facts.items() if fact))


async def _context(session: Session, host: Host, _: str) -> None:
    tokens = Counter[str]()
    for name, text in _pieces(session.conversation):
        tokens[name] += estimate_tokens(text)
    window = session.models.primary.endpoint.context_window
    rows = (*(+tokens).items(), ("Free", max(window - tokens.total(), 0)))
    host.say(
        f"About {tokens.total():,} of {window:,} tokens are in use.\n"
        + table((name, f"{count:>9,} {count / window:>6.1%}") for name, count in rows)
    )


def _pieces(conversation: Conversation) -> Iterator[tuple[str, str]]:
    request, notes = conversation.request(), "Context files and notes"
    yield "System text", request.system
    for tool in request.tools:
        yield "Tools", msgspec.json.encode([tool.name, tool.description, tool.parameters]).decode()
    yield notes, "".join(conversation.notes)
    for message in request.messages:
        match message:
            case UserMessage():
                yield notes, message.notes
                yield "Your messages", message.text
                yield "Attachments", message.attachments
            case AssistantMessage():
                yield "Replies", message.text + "".join(call.arguments for call in message.calls)
            case ToolMessage():
                yield "Tool results", message.content
            case _:
                yield "Attachments", message.text


async def _diff(session: Session, host: Host, _: str) -> None:
    tool_context = session.tool_context
    new = await git(tool_context.launcher, "ls-files", "-z", "--others", "--exclude-standard")
    diff = await git(tool_context.launcher, *DIFF, "HEAD")
    if diff is None:  # there may be no commit yet
        diff = await git(tool_context.launcher, *DIFF, "--cached")
    if new is None or diff is None:
        raise VivaceError(
            "There is no git repository here, or its settings would make git run other programs. "
            "!git diff runs it all the same."
        )
    lines = [*diff.splitlines(), *(f"Untracked: {name}" for name in new.split("\0")[:-1])]
    host.say("\n".join(lines[:MAX_DIFF_LINES]) or "Nothing has changed.", "diff")
    if len(lines) > MAX_DIFF_LINES:
        host.warn(f"These are the first {MAX_DIFF_LINES:,} of {len(lines):,} lines.")


async def _tools(session: Session, host: Host, _: str) -> None:
    tools = session.conversation.tools.values()
    rows = ((t.name, "(deferred) " * t.is_deferred + first_sentence(t.description)) for t in tools)
    host.say(table(rows) or "There are no tools.")
