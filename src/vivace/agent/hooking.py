"""A conversation's way to its hooks. Where none is set, this is all that is loaded."""

from typing import TYPE_CHECKING

from msgspec import Struct

from vivace.core.messages import Json
from vivace.core.turn import Plugin

if TYPE_CHECKING:
    from vivace.agent.parts import Parts


class HookOutcome(Struct, frozen=True):
    is_blocked: bool = False
    reason: str = ""
    context: str = ""  # for the model


class Hooks:
    def __init__(self, parts: "Parts") -> None:
        self.parts = parts

    async def fire(self, event: str, target: str = "", fields: Json = {}) -> HookOutcome:  # noqa: B006
        """Runs the event's hooks whose matcher fits `target`. `fields` join their input."""
        return HookOutcome()

    def plugins_for_subagent(self, agent_id: str, agent_type: str) -> list[Plugin]:
        """They bind its calls, and go before its shortcuts."""
        return []
