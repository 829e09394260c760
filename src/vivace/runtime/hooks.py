"""A conversation's way to its hooks. Where none is set, this is all that is loaded."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from vivace.config.extensions import installed_extensions
from vivace.core.errors import InputError
from vivace.core.gate import Decision
from vivace.core.messages import Json
from vivace.core.tool import Access
from vivace.core.turn import Plugin

if TYPE_CHECKING:
    from vivace.features.hooks.runner import HookRunner
    from vivace.session.session import Parts


class HookOutcome(Struct, frozen=True):
    is_blocked: bool = False
    reason: str = ""
    context: str = ""  # for the model
    ends_turn: bool = False
    permission: Decision | None = None
    changed_input: Json | None = None


class Hooks:
    def __init__(self, parts: "Parts") -> None:
        self.parts = parts
        self.engine: HookRunner | None = None
        if not parts.settings.disable_all_hooks and _has_any(parts):
            from vivace.features.hooks import runner as engine

            self.engine = engine.HookRunner(parts)

    async def fire(self, event: str, target: str = "", fields: Json = {}) -> HookOutcome:  # noqa: B006
        """Runs the event's hooks whose matcher fits `target`. `fields` join their input."""
        return await self.engine.fire(event, target, fields) if self.engine else HookOutcome()

    def plugins(self) -> list[Plugin]:
        if not self.engine:
            return []
        from vivace.features.hooks import calls, session, turns

        engine = self.engine
        return [session.SessionHooks(engine), turns.TurnHooks(engine), calls.CallHooks(engine, {})]

    def plugins_for_subagent(self, agent_id: str, agent_type: str) -> list[Plugin]:
        """They bind its calls, and go before its shortcuts."""
        if not self.engine:
            return []
        from vivace.features.hooks.calls import CallHooks

        return [CallHooks(self.engine, {"agent_id": agent_id, "agent_type": agent_type})]

    async def before_expansion(self, name: str, args: str, prompt: str) -> None:
        """For a command that becomes a prompt. Raises InputError if a hook blocks it."""
        fields = {"command_name": name, "command_args": args, "prompt": prompt}
        outcome = await self.fire("UserPromptExpansion", name, fields)
        if outcome.is_blocked:
            raise InputError(f"A hook blocked /{name}: {outcome.reason}")
        if outcome.context:
            self.parts.conversation.notes.append(outcome.context)

    async def before_attaching(self, access: Access, read: Callable[[], str]) -> None:
        """Shows the user's attachment as the call that it stands for. May raise ToolError."""
        if self.engine:
            from vivace.features.hooks.calls import vet

            await vet(self.engine, access, read)


def _has_any(parts: "Parts") -> bool:
    return (
        bool(parts.settings.hooks)
        or any(skill.hooks for skill in parts.skills.values())
        or any(extension.hooks for extension in installed_extensions(parts.config))
    )
