"""Commands that only show how things stand."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from vivace import __version__
from vivace.core.errors import VivaceError
from vivace.core.messages import AssistantMessage, ToolMessage, UserMessage
from vivace.core.text import estimate_tokens
from vivace.core.turn import Conversation
from vivace.models.endpoint import public_url
from vivace.process.children import git
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table
from vivace.session.runner import Runner

MAX_ABOUT_CHARS = 100
MAX_DIFF_LINES = 2_000
DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv")


def commands(_: Runner) -> Iterator[Command]:
    yield Command("status", "Show the version, model and folder", _status, ("about",))
    yield Command("context", "Show what fills the context window", _context)
    yield Command("diff", "Show the uncommitted changes", _diff)
    yield Command("tools", "List the model's tools", _tools)
    yield Command("skills", "List the skills", _skills)


async def _status(runner: Runner, host: Host, _: str) -> None:
    parts = runner.parts
    endpoint, trust = parts.client.endpoint, "trusted" if parts.config.is_trusted else "not trusted"
    facts = {
        "Version": __version__,
        "Model": endpoint.model,
        "Fast model": parts.fast_model,
        "Effort": endpoint.effort,
        "Server": f"{public_url(endpoint.base_url)} ({endpoint.api})",
        "Approval mode": parts.policy.mode,
        "Folder": f"{parts.workspace.root} ({trust})",
        "Conversation": parts.id,
    }
    host.say(table((name, fact) for name, fact in facts.items() if fact))


async def _context(runner: Runner, host: Host, _: str) -> None:
    tokens = Counter[str]()
    for name, text in _pieces(runner.parts.conversation):
        tokens[name] += estimate_tokens(text)
    window = runner.parts.client.endpoint.context_window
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


async def _diff(runner: Runner, host: Host, _: str) -> None:
    tool_context = runner.parts.tool_context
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


async def _tools(runner: Runner, host: Host, _: str) -> None:
    tools = runner.parts.conversation.tools.values()
    rows = ((t.name, "(deferred) " * t.is_deferred + _gist(t.description)) for t in tools)
    host.say(table(rows) or "There are no tools.")


async def _skills(runner: Runner, host: Host, _: str) -> None:
    skills = runner.parts.skills.values()
    rows = (("/" * skill.user_invocable + skill.name, _gist(skill.description)) for skill in skills)
    host.say(table(rows) or "There are no skills. One goes in .vivace/skills/NAME/SKILL.md.")


def _gist(description: str) -> str:
    return " ".join(description.split()).partition(". ")[0].rstrip(".")[:MAX_ABOUT_CHARS]
