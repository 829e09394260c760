"""Finds the hooks of an event, runs them within their time, and joins their answers."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from vivace.config import places
from vivace.config.extensions import installed_extensions
from vivace.config.load import Config
from vivace.config.skills import Skill
from vivace.core.events import Notice
from vivace.core.messages import Json
from vivace.core.text import well_formed
from vivace.core.turn import Conversation
from vivace.features.hooks import formats
from vivace.features.hooks.command import run_command
from vivace.features.hooks.remote import ask_model, post
from vivace.features.hooks.replies import Answer, HookError, combined
from vivace.features.hooks.settings import (
    TOOL_EVENTS,
    CommandHook,
    Hook,
    HttpHook,
    declared_hooks,
    fits,
)
from vivace.models.endpoint import public_url
from vivace.permissions.policy import Policy
from vivace.permissions.rules import names_tool
from vivace.providers.pool import ModelPool
from vivace.runtime.hooks import HookOutcome
from vivace.store.transcript import transcript_path

MAX_LABEL_CHARS, MAX_NOTICE_CHARS = 60, 500
CLOSING_SECONDS = 5  # for hooks that nothing waits for, once the conversation is over


class HookRunner:
    def __init__(
        self,
        config: Config,
        skills: Mapping[str, Skill],
        conversation: Conversation,
        policy: Policy,
        models: ModelPool,
    ) -> None:
        self.config, self.conversation, self.models = config, conversation, models
        self._policy = policy
        self.hooks = list(_configured(config))
        self.skill_hooks: dict[str, list[Hook]] = {}  # by skill, until its first use
        for name, skill in skills.items():
            env, source = {"QWEN_SKILL_ROOT": str(skill.folder)}, str(skill.path)
            if hooks := list(declared_hooks(skill.hooks, source, env, config.warn)):
                self.skill_hooks[name] = hooks
        self.prompt_id = ""
        self._tasks: set[asyncio.Task[Any]] = set()

    def activate(self, skill: str) -> None:
        self.hooks += self.skill_hooks.pop(skill, [])

    def matching(self, event: str, target: str = "") -> list[Hook]:
        """Finds the event's hooks that match `target`. One that two files declare counts once."""
        found: list[Hook] = []
        # As with permission rules, a hook on the shell tool also covers `monitor`.
        targets = (target, "run_shell_command") if target == "monitor" else (target,)
        for hook in self.hooks:
            is_wanted = hook.event == event and any(_fits(hook, name) for name in targets)
            if is_wanted and all(_identity(hook) != _identity(other) for other in found):
                found.append(hook)
        return found

    async def fire(self, event: str, target: str, fields: Json) -> HookOutcome:
        hooks = [
            hook
            for hook in self.matching(event, target)
            if not hook.condition or formats.meets(hook.condition, fields, self.config.folder)
        ]
        if not hooks:
            return HookOutcome()
        given = self.common_fields() | {"hook_event_name": event, "timestamp": _now()} | fields
        awaited = [hook for hook in hooks if not hook.is_async]
        for hook in hooks:
            if hook.is_async:
                self.spawn(self._run_unawaited(hook, given))
            elif isinstance(hook.handler, HttpHook) and hook.handler.once:
                self.hooks.remove(hook)
        if any(hook.is_sequential for hook in awaited):
            return combined(await self._in_order(awaited, given))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run(hook, given)) for hook in awaited]
        return combined([task.result() for task in tasks])

    def announce(self, event: str, target: str, fields: Json) -> None:
        """Fires an event whose hooks decide nothing, and does not wait for them."""
        if self.matching(event, target):
            self.spawn(self.fire(event, target, self.common_fields() | fields))

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def common_fields(self) -> Json:
        return {
            "session_id": self.conversation.id,
            "transcript_path": str(transcript_path(self.config.folder, self.conversation.id)),
            "cwd": str(self.config.folder),
            "permission_mode": self._policy.mode.replace("-", "_"),
        } | ({"prompt_id": self.prompt_id} if self.prompt_id else {})

    def tell(self, text: str) -> None:
        self.conversation.emit(Notice(_cut(text, MAX_NOTICE_CHARS)))

    async def close(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=CLOSING_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _in_order(self, hooks: list[Hook], given: Json) -> list[HookOutcome]:
        outcomes = []
        for hook in hooks:
            outcomes.append(outcome := await self._run(hook, given))
            if outcome.is_blocked:
                break
            if outcome.changed_input:
                given = given | {"tool_input": outcome.changed_input}
        return outcomes

    async def _run_unawaited(self, hook: Hook, given: Json) -> None:
        outcome = await self._run(hook, given)
        if outcome.is_blocked:
            self._tell_of(hook, f"is async, so it cannot block: {outcome.reason}")
        if outcome.context:
            self.conversation.notes.append(outcome.context)

    async def _run(self, hook: Hook, given: Json) -> HookOutcome:
        """Runs one hook within its timeout. One that fails is reported, and decides nothing."""
        if hook.handler.status_message:
            self.tell(hook.handler.status_message)
        shown = formats.event_for(hook.format, given, hook.matcher) if hook.format else given
        try:
            async with asyncio.timeout(hook.timeout_s):
                answer = await self._answer(hook, msgspec.json.encode(_encodable(shown)))
        except (HookError, TimeoutError) as error:
            what = str(error) or f"took over {hook.timeout_s:g} s, and was stopped"
            answer = Answer(problems=[what])
        outcome = combined([reply.outcome() for reply in answer.replies])
        if hook.format:
            changed = formats.own_input(outcome.changed_input, shown, given)
            outcome = replace(outcome, changed_input=changed)
        for problem in () if outcome.is_blocked else answer.problems:
            self._tell_of(hook, f"{problem.rstrip('.')}. Going on")
        for reply in answer.replies:
            if reply.system_message:
                self.tell(reply.system_message)
        context = self.conversation.cut_custom(f"The {hook.event} hook", outcome.context)
        reason = self.conversation.cut_custom(f"The {hook.event} hook", outcome.reason)
        return replace(outcome, context=context, reason=reason)

    def _tell_of(self, hook: Hook, what: str) -> None:
        self.tell(f"The {hook.event} hook `{label(hook)}` {what.rstrip('.')}.")

    async def _answer(self, hook: Hook, event: bytes) -> Answer:
        match handler := hook.handler:
            case CommandHook():
                return await run_command(hook, handler, event, self.config)
            case HttpHook():
                return await post(hook, handler, event, self.config)
        return await ask_model(handler, event, self.models, self.conversation.emit)


def label(hook: Hook) -> str:
    match handler := hook.handler:
        case CommandHook():
            text = handler.command
        case HttpHook():
            text = public_url(handler.url)
        case _:
            text = handler.prompt
    return _cut(" ".join((handler.name or text).split()), MAX_LABEL_CHARS)


def _configured(config: Config) -> Iterator[Hook]:
    """Yields the project's hooks, then the other scopes', then those of extensions."""
    own = [str(folder / places.SETTINGS) for folder in places.project_folders(config.folder)]
    entries = (entry for entry in config.entries if entry.key.name == "hooks")
    for entry in sorted(entries, key=lambda entry: entry.source not in own):
        yield from declared_hooks(entry.written, entry.source, {}, config.warn)
    for extension in installed_extensions(config):
        env = {"CLAUDE_PLUGIN_ROOT": str(extension.folder)}
        yield from declared_hooks(extension.hooks, f"extension {extension.name}", env, config.warn)


def _identity(hook: Hook) -> tuple[object, ...]:
    return hook.handler, hook.env, hook.format, hook.condition


def _fits(hook: Hook, target: str) -> bool:
    if hook.format and hook.event in TOOL_EVENTS and target:
        return formats.fits_tool(hook.matcher, target, hook.format)
    names = hook.matcher.strip("^($)").split("|") if hook.event in TOOL_EVENTS else []
    return fits(hook.matcher, target) or any(names_tool(name, target) for name in names)


def _encodable(value: Any) -> Any:
    """Replaces lone surrogates, which a prompt or a file's name may hold and JSON cannot."""
    if isinstance(value, dict):
        return {key: _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_encodable, value)]
    return well_formed(value) if isinstance(value, str) else value


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
