"""The `Hooks` that other packages get where at least one hook is set."""

from collections.abc import Callable

from vivace.core.errors import InputError
from vivace.core.messages import Json
from vivace.core.tool import Access
from vivace.core.turn import Plugin
from vivace.features.hooks.calls import CallHooks, check_attachment
from vivace.features.hooks.runner import HookRunner
from vivace.runtime.hooks import HookOutcome, Hooks


class ActiveHooks(Hooks):
    is_active = True

    def __init__(self, runner: HookRunner) -> None:
        self.runner = runner

    async def fire(self, event: str, target: str, fields: Json) -> HookOutcome:
        return await self.runner.fire(event, target, fields)

    async def before_expansion(self, name: str, args: str, prompt: str) -> None:
        fields = {"command_name": name, "command_args": args, "prompt": prompt}
        outcome = await self.fire("UserPromptExpansion", name, fields)
        if outcome.is_blocked:
            raise InputError(f"A hook blocked /{name}: {outcome.reason}")
        if outcome.context:
            self.runner.conversation.notes.append(outcome.context)

    async def before_attaching(self, access: Access, read: Callable[[], str]) -> None:
        await check_attachment(self.runner, access, read)

    def subagent_plugins(self, agent_id: str, agent_type: str) -> list[Plugin]:
        return [CallHooks(self.runner, {"agent_id": agent_id, "agent_type": agent_type})]
