"""Rewrites another agent's hooks. `features/hooks/formats.py` then speaks to them in its terms."""

import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from vivace.config.other_agents import CODEX
from vivace.core.messages import Json
from vivace.importing.claude_rules import rewritten
from vivace.importing.items import EVERY_TOOL, Item, RefusalError
from vivace.importing.sources import Source
from vivace.importing.tools import TOOLS, family_of, fits
from vivace.workspace.folders import real

GUARD, APPROVER = "PreToolUse", "PermissionRequest"
TOOL_EVENTS = (GUARD, APPROVER, "PostToolUse", "PostToolUseFailure", "PermissionDenied")
SHARED_EVENTS = (
    *(*TOOL_EVENTS, "PostToolBatch", "UserPromptSubmit", "UserPromptExpansion", "Stop"),
    *("StopFailure", "SessionStart", "SessionEnd", "PreCompact", "PostCompact", "Notification"),
    *("InstructionsLoaded", "SubagentStart", "SubagentStop"),
)
USUAL_SECONDS = 600
MILLISECONDS_FROM = 1_000  # Vivace reads a command's timeout from here on as milliseconds
PROJECT_DIR = "${CLAUDE_PROJECT_DIR}"


class _Group(Struct):
    hooks: list[Json]
    matcher: str | None = None


class _Handler(Struct, rename="camel"):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None
    url: str = ""
    headers: dict[str, str] = {}
    allowed_env_vars: list[str] = []
    prompt: str = ""
    model: str = ""
    timeout: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    status_message: str | None = None
    shell: str = "bash"
    is_async: bool = field(default=False, name="async")
    condition: str = field(default="", name="if")


def hook_items(source: Source, written: object, off: list[str] | None = None) -> Iterator[Item]:
    """Yields an item for each handler. `off` names those that Codex has switched off."""
    for event, groups in msgspec.convert(written or {}, dict[str, list[_Group]]).items():
        for at, group in enumerate(groups):
            matcher = (group.matcher or "").strip()
            for number, handler in enumerate(group.hooks):
                what = handler.get("command") or handler.get("url") or handler.get("prompt") or ""
                if isinstance(arguments := handler.get("args"), list):
                    what = shlex.join(map(str, [what, *arguments]))
                label = f"{event} hook{f' on {matcher}' if matcher else ''}: {what}"
                item = Item(source, "hook", label, ("hooks", event))
                place = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
                # Codex resolves the links in CODEX_HOME, and not those in ~/.codex.
                paths = source.path, real(source.path.parent) / source.path.name
                if any(f"{path}:{place}:{at}:{number}" in (off or ()) for path in paths):
                    yield item.switched_off()
                else:
                    item = replace(
                        item, limits=_guarded(matcher) if event == GUARD else frozenset()
                    )
                    yield item.translated(_hook, event, matcher, handler)


def notify_item(source: Source, words: object) -> Item:
    """Codex's `notify` is a program that gets the end of a turn as its last argument."""
    program = shlex.join(msgspec.convert(words, list[str]))
    handler = {"type": "command", "command": f'{program} "$(cat)" >/dev/null', "async": True}
    group = {"format": "codex", "hooks": [handler]}
    return Item(source, "hook", f"notify: {program}", ("hooks", "Stop"), [group])


def _guarded(matcher: str) -> frozenset[str]:
    """Returns the families of the tools that a matcher fits, or EVERY_TOOL if it is broken."""
    try:
        names = [name for name in (*TOOLS, "apply_patch", "mcp__a__b") if fits(matcher, name)]
    except re.error:
        return EVERY_TOOL
    names += ["mcp__"] * ("mcp" in matcher)
    return frozenset(family for name in names for family in family_of(name))


def _hook(item: Item, event: str, matcher: str, written: Json) -> Item:
    handler = msgspec.convert(written, _Handler, strict=False)
    if event not in SHARED_EVENTS:
        raise RefusalError("Vivace has no such event")
    if _guarded(matcher) is EVERY_TOOL:
        raise RefusalError("its matcher is not a regular expression that Python reads")
    if event in TOOL_EVENTS and not _guarded(matcher) and not re.search(r"[.*_]", matcher):
        raise RefusalError("Vivace has no such tool")
    group: Json = {"matcher": matcher} if matcher else {}
    group["format"] = item.source.agent.key
    if handler.condition:
        if event not in TOOL_EVENTS:
            raise RefusalError("Claude Code never runs it either, since `if` needs a tool event")
        if event == APPROVER:
            raise RefusalError("here its `if` could fit, and so approve, more calls")
        group["if"] = rewritten(handler.condition, item.source, is_restriction=True)[0]
    note = _note(item, handler, written)
    return replace(item, value=[group | {"hooks": [_handler(handler, written)]}], note=note)


def _note(item: Item, handler: _Handler, written: Json) -> str:
    if handler.allowed_env_vars:
        return f"may send the variables {', '.join(handler.allowed_env_vars)}"
    if unread := written.keys() - {*_Handler.__struct_encode_fields__}:
        return f"without {', '.join(sorted(unread))}"
    if handler.model:
        return f"with the current model, not {handler.model}"
    if item.source.agent is CODEX and "Bash" in item.limits and "Read" not in item.limits:
        return "sees commands, but here the model also reads files without one"
    return ""


def _handler(handler: _Handler, written: Json) -> Json:
    fields: dict[str, Any]
    seconds = handler.timeout or USUAL_SECONDS
    seconds = int(seconds) if seconds == int(seconds) else seconds
    if handler.type == "command" and handler.command and handler.shell == "bash":
        command = handler.command
        if handler.args is not None:
            command = " ".join(map(_word, [command, *handler.args]))
        timeout = seconds * 1000 if seconds >= MILLISECONDS_FROM else seconds
        is_async = handler.is_async or bool(written.get("asyncRewake"))
        fields = {"command": command, "timeout": timeout, "async": is_async}
    elif handler.type == "http" and handler.url:
        fields = {"url": handler.url, "headers": handler.headers, "timeout": seconds}
        fields["allowedEnvVars"] = handler.allowed_env_vars
    elif handler.type == "prompt" and handler.prompt:
        fields = {"prompt": handler.prompt, "timeout": handler.timeout}
    else:
        raise RefusalError("a hook here is a bash command, a URL or a prompt")
    fields = {"type": handler.type, **fields, "statusMessage": handler.status_message}
    return {name: value for name, value in fields.items() if value}


def _word(text: str) -> str:
    """Quotes an argument of a hook that has no shell, leaving the project's folder to be filled."""
    return f'"{PROJECT_DIR}"'.join(map(shlex.quote, text.split(PROJECT_DIR)))
