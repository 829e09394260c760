"""How other packages fire the user's hooks. `features/hooks` runs them."""

from collections.abc import Callable

from msgspec import Struct

from vivace.core.gate import Decision
from vivace.core.messages import Json
from vivace.core.tool import Access
from vivace.core.turn import Plugin


class HookOutcome(Struct, frozen=True):
    """What the hooks of one event decided together."""

    is_blocked: bool = False
    reason: str = ""
    context: str = ""  # for the model
    ends_turn: bool = False
    permission: Decision | None = None
    changed_input: Json | None = None


class Hooks:
    """Fires the user's hooks. This base class does nothing, and serves where no hook is set."""

    is_active = False

    async def fire(self, event: str, target: str, fields: Json) -> HookOutcome:
        """Runs the event's hooks whose matcher fits `target`. `fields` join their input."""
        return HookOutcome()

    async def before_expansion(self, name: str, args: str, prompt: str) -> None:
        """Shows hooks a command that becomes a prompt. Raises InputError if one blocks it."""

    async def before_attaching(self, access: Access, read: Callable[[], str]) -> None:
        """Shows hooks the user's attachment as the call that it stands for. May raise ToolError."""

    def subagent_plugins(self, agent_id: str, agent_type: str) -> list[Plugin]:
        """The plugins that show a subagent's calls to the hooks."""
        return []
