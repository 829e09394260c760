"""Commands that show information and change nothing, such as /status and /diff."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial

import msgspec

from vivace.config.extensions import listing
from vivace.config.load import Config
from vivace.core.errors import InputError, VivaceError
from vivace.core.messages import AssistantMessage, ToolMessage, UserMessage
from vivace.core.text import estimate_tokens
from vivace.core.turn import Conversation
from vivace.core.version import __version__
from vivace.models.endpoint import public_url
from vivace.permissions.secrets import looks_secret
from vivace.process.children import git
from vivace.providers.pool import ModelPool
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import first_sentence, table
from vivace.session.session import Session
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import Workspace

MAX_DIFF_LINES, MAX_NEW_FILE_LINES = 20_000, 1_000
DIFF = (
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
)


def commands(session: Session) -> Iterator[Command]:
    status = partial(_status, session)
    context = partial(_context, session.conversation, session.models)
    yield Command("status", "Show the version, model and folder", status, ("about",))
    yield Command("context", "Show what fills the context window", context)
    yield Command("diff", "Show the uncommitted changes", partial(_diff, session.tool_context))
    yield Command("tools", "List the model's tools", partial(_tools, session))
    yield Command(
        "doctor",
        "Find what is broken, unsupported or slow",
        partial(_doctor, session),
        hint="[model]",
    )
    yield Command(
        "extensions", "List the installed extensions", partial(_extensions, session.config)
    )


async def _status(session: Session, host: Host, _: str) -> None:
    endpoint = session.models.primary.endpoint
    trust = "trusted" if session.config.is_trusted else "not trusted"
    facts = {
        "Version": __version__,
        "Model": endpoint.model,
        "Fast model": session.models.fast_name,
        "Effort": endpoint.effort,
        "Server": f"{public_url(endpoint.base_url)} ({session.models.primary.api})",
        "Approval mode": session.policy.mode,
        "Folder": f"{session.tool_context.workspace.root} ({trust})",
        "Conversation": session.id,
    }
    host.say(table((name, fact) for name, fact in facts.items() if fact))


async def _context(conversation: Conversation, models: ModelPool, host: Host, _: str) -> None:
    tokens = Counter[str]()
    for name, text in _pieces(conversation):
        tokens[name] += estimate_tokens(text)
    window = models.primary.endpoint.context_window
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


async def _diff(tool_context: ToolContext, host: Host, _: str) -> None:
    new = await git(tool_context.launcher, "ls-files", "-z", "--others", "--exclude-standard")
    diff = await git(tool_context.launcher, *DIFF, "HEAD")
    if diff is None:  # there may be no commit yet
        diff = await git(tool_context.launcher, *DIFF, "--cached")
    if new is None or diff is None:
        raise VivaceError(
            "There is no git repository here, or its settings would make git run other programs. "
            "To run it anyway, type !git diff."
        )
    names = new.split("\0")[:-1]
    diff += await asyncio.to_thread(_as_new_files, tool_context.workspace, names)
    lines = [*diff.split("\n")[:-1], *(f"Untracked: {name}" for name in names)]
    host.say("\n".join(lines[:MAX_DIFF_LINES]) or "Nothing has changed.", "diff")
    if len(lines) > MAX_DIFF_LINES:
        host.warn(
            f"These are the first {MAX_DIFF_LINES:,} of {len(lines):,} lines. !git diff has all."
        )


def _as_new_files(workspace: Workspace, names: list[str]) -> str:
    """The diffs of the first untracked text files. Links and possible secrets stay unopened."""
    from vivace.tools.diffs import Diff
    from vivace.tools.printed import small_files

    paths = (workspace.root / name for name in names)
    plain = (p for p in paths if not (p.is_symlink() or looks_secret(p) or workspace.is_hidden(p)))
    files = (file for file in small_files(plain) if len(file.lines) <= MAX_NEW_FILE_LINES)
    return "".join(Diff("", f.text).unified(os.devnull, workspace.label(f.path)) for f in files)


async def _tools(session: Session, host: Host, _: str) -> None:
    tools = session.conversation.tools.values()
    rows = ((t.name, "(deferred) " * t.is_deferred + first_sentence(t.description)) for t in tools)
    host.say("\n".join([table(rows) or "There are no tools.", *session.tool_set.problems]))


async def _doctor(session: Session, host: Host, typed: str) -> None:
    from vivace.commands.doctor.checkup import run_checks
    from vivace.commands.doctor.finding import as_text

    if typed.lower() not in ("", "model"):
        raise InputError("Write /doctor, or /doctor model to try a call and the cache too.")
    session.recorder.flush()
    host.say(as_text(await run_checks(session.options, session, tries_model=bool(typed))))


async def _extensions(config: Config, host: Host, _: str) -> None:
    host.say(listing(config))
