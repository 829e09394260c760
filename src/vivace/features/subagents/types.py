"""What starting a subagent takes: the request, its caller, and what all subagents share."""

from asyncio import Lock
from collections.abc import Callable, Container

from msgspec import Struct, field

from vivace.config.agents import FORK, AgentKind
from vivace.config.load import Config
from vivace.core.events import Emit
from vivace.core.text import ellipsized, new_id
from vivace.core.turn import Conversation
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.providers.pool import ModelPool
from vivace.runtime.hooks import Hooks
from vivace.runtime.services import NewChild
from vivace.tools.tool_context import ToolContext

AGENT = "agent"
FORKED = AgentKind(FORK, "Has the conversation so far.")
MAX_DESCRIPTION_CHARS = 250


class Subagents(Struct, frozen=True):
    """The kinds of subagent, and what every subagent shares with the user's conversation."""

    kinds: dict[str, AgentKind]
    config: Config
    policy: Policy
    models: ModelPool
    hooks: Hooks
    emit: Emit
    new_child: NewChild
    git_lock: Lock = field(default_factory=Lock)  # git cannot add or remove two worktrees at once

    def listing(self, tools: Container[str]) -> str:
        """The preamble's list of the user's own kinds. The tool describes the built-in ones."""
        lines = [
            f"- {kind.name}: {ellipsized(kind.description, MAX_DESCRIPTION_CHARS)}"
            for kind in self.kinds.values()
            if kind.path and AGENT in tools
        ]
        return "\n".join(["Further values of subagent_type:", *lines]) if lines else ""


class Caller(Struct, frozen=True):
    """The conversation that starts a subagent: the user's, or another subagent's."""

    conversation: Conversation
    tool_context: ToolContext
    policy: Policy
    mode: Callable[[], Mode]  # the user may change it at any time
    withheld: frozenset[str] = frozenset()  # the tools that it may not use
    depth: int = 0


class SubagentRequest(Struct, frozen=True):
    """One call of the `agent` tool."""

    kind: AgentKind
    description: str
    prompt: str
    is_isolated: bool
    call_id: str
    agent_id: str = field(default_factory=lambda: f"agent-{new_id()[:8]}")
