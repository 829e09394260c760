"""Hooks as users declare them: in settings, extensions and skills."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.core.messages import Json
from vivace.permissions.rules import Rule

TOOL_EVENTS = (
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied"),
)
EVENTS = (
    *(*TOOL_EVENTS, "PostToolBatch", "UserPromptSubmit", "UserPromptExpansion", "Stop"),
    *("StopFailure", "SessionStart", "SessionEnd", "PreCompact", "PostCompact", "Notification"),
    *("InstructionsLoaded", "MessageDisplay", "SubagentStart", "SubagentStop", "TodoCreated"),
    "TodoCompleted",
)
NOT_EVENTS = ("enabled", "disabled", "notifications")  # older files keep these among the events
MILLISECONDS_FROM = 1_000  # a command's timeout from here on is read as milliseconds

Text = Annotated[str, Meta(min_length=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class _Handler(Struct, frozen=True, kw_only=True, rename="camel", tag_field="type"):
    name: str = ""
    status_message: str = ""


class CommandHook(_Handler, frozen=True, tag="command"):
    command: Text
    timeout: Seconds = 60
    is_async: bool = field(default=False, name="async")
    env: dict[str, str | int] = {}
    shell: Literal["bash"] = "bash"


class HttpHook(_Handler, frozen=True, tag="http"):
    url: Text
    timeout: Seconds = 600
    headers: dict[str, str] = {}
    allowed_env_vars: tuple[str, ...] = ()
    once: bool = False
    condition: str = field(default="", name="if")


class PromptHook(_Handler, frozen=True, tag="prompt"):
    prompt: Text
    timeout: Seconds = 30
    model: str = ""


Handler = CommandHook | HttpHook | PromptHook


class _Group(Struct):
    hooks: list[Any]
    matcher: str | None = None
    sequential: bool = False
    format: Literal["", "claude", "codex"] = ""
    condition: str = field(default="", name="if")


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    is_sequential: bool
    handler: Handler
    source: str
    env: dict[str, str] = {}  # what its source adds, such as a skill's folder
    format: str = ""  # the other agent that it was written for, if any
    condition: str = ""  # a permission rule; it runs only for the calls that the rule covers

    @property
    def is_async(self) -> bool:
        return isinstance(self.handler, CommandHook) and self.handler.is_async

    @property
    def timeout_s(self) -> float:
        timeout = self.handler.timeout
        is_ms = isinstance(self.handler, CommandHook) and timeout >= MILLISECONDS_FROM
        return timeout / 1000 if is_ms else timeout


def declared_hooks(
    written: Json, source: str, env: dict[str, str], warn: Callable[[str], None]
) -> Iterator[Hook]:
    """Parses the hooks of one source. A broken one is left out with a warning."""

    def checked(value: Any, shape: Any, key: str) -> list[Any]:
        try:
            return [msgspec.convert(value, shape, strict=False)]
        except msgspec.ValidationError as error:
            warn(f"{source}: {key}: {error}. That hook is left out.")
            return []

    for event in sorted(written.keys() - {*EVENTS, *NOT_EVENTS}):
        warn(f"{source}: hooks.{event}: Vivace has no such event, so these never run.")
    for event in filter(written.get, EVENTS):
        groups = written[event]
        for at, item in enumerate(groups if isinstance(groups, list) else [groups]):
            key = f"hooks.{event}[{at}]"
            for group in checked(item, _Group, key):
                matcher = (group.matcher or "").strip()
                if problem := _regex_error(matcher):
                    warn(f"{source}: {key}.matcher: {problem}. It matches exact names only.")
                condition = _usable_rule(group.condition, event, f"{source}: {key}.if", warn)
                for number, one in enumerate(group.hooks):
                    for handler in checked(one, Handler, f"{key}.hooks[{number}]"):
                        _warn_of_condition(handler, f"{source}: {key}.hooks[{number}]", warn)
                        hook = Hook(event, matcher, group.sequential, handler, source, env)
                        yield replace(hook, format=group.format, condition=condition)


def fits(matcher: str, target: str) -> bool:
    if matcher in ("", "*") or not target or target in map(str.strip, matcher.split("|")):
        return True
    return not _regex_error(matcher) and bool(re.search(matcher, target))


def _warn_of_condition(handler: Handler, place: str, warn: Callable[[str], None]) -> None:
    if isinstance(handler, HttpHook) and handler.condition:
        warn(f"{place}.if: not supported, so the hook runs whenever its matcher fits.")


def _usable_rule(rule: str, event: str, place: str, warn: Callable[[str], None]) -> str:
    try:
        if rule and event not in TOOL_EVENTS:
            raise ConfigError("It needs a tool event.")
        return rule and Rule(rule, Path("/"), is_restriction=True).text
    except ConfigError as error:
        warn(f"{place}: {error} The hook runs whenever its matcher fits.")
        return ""


def _regex_error(matcher: str) -> str:
    try:
        re.compile("" if matcher == "*" else matcher)
    except re.error as error:
        return f"not a regular expression ({error})"
    return ""
