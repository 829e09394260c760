"""The `agent` tool. What runs a subagent is imported only when one starts."""

from asyncio import Lock
from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import TYPE_CHECKING

from msgspec import Struct, field

from vivace.config.agents import FORK, GENERAL, AgentKind, load_agents
from vivace.core.events import CallStarted, Event
from vivace.core.messages import Json
from vivace.core.scheduler import Job
from vivace.core.text import new_id
from vivace.core.tool import Access, Action, Kind, Progress, Tool, ToolError, ToolResult
from vivace.core.turn import Conversation, Plugin, Turn
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.tools.tool_context import STRING, ToolContext, schema

if TYPE_CHECKING:
    from vivace.session.session import Parts

AGENT = "agent"
DECLINED = "declined"  # the code of an error with which the user takes the turn back
MAX_DESCRIPTION_CHARS = 250
FORKED = AgentKind(FORK, "Has the conversation so far.")
CALL_ID: ContextVar[str] = ContextVar("CALL_ID")  # each call runs in a task of its own


class Caller(Struct, frozen=True):
    """The conversation that starts a subagent: the user's, or another subagent's."""

    conversation: Conversation
    tool_context: ToolContext
    policy: Policy
    mode: Callable[[], Mode]  # the user may change it at any time
    withheld: frozenset[str] = frozenset()  # the tools that it may not use
    depth: int = 0


class SubagentRequest(Struct, frozen=True):
    kind: AgentKind
    description: str
    prompt: str
    is_isolated: bool
    call_id: str
    agent_id: str = field(default_factory=lambda: f"agent-{new_id()[:8]}")


class AgentTool(Tool):
    name = AGENT
    kind = Kind.AGENT
    description = (
        "Give a large, separate task to a subagent. subagent_type: general-purpose, "
        "Explore (only reads) or fork (has this conversation)."
    )
    parameters = schema(
        {"description": STRING, "prompt": STRING},
        subagent_type=STRING,
        run_in_background={"type": "boolean"},
        isolation={"type": "string", "enum": ["worktree"]},
    )

    def __init__(self, parts: "Parts", caller: Caller | None = None) -> None:
        self.parts, self.caller = parts, caller

    def prepare(self, arguments: Json) -> Action:
        kind = self._kind(arguments.get("subagent_type", "").strip() or GENERAL.name)
        description, prompt = " ".join(arguments["description"].split()), arguments["prompt"]
        if not prompt.strip():
            raise ToolError("invalid_arguments", "prompt is empty.")
        if (isolation := arguments.get("isolation", "")) not in ("", "worktree"):
            raise ToolError("invalid_arguments", "isolation must be worktree, or be left out.")
        if arguments.get("working_dir"):
            raise ToolError("invalid_arguments", "There is no working_dir. Name it in the prompt.")
        # A run with nobody at it ends with its turn, and so does a subagent.
        may_leave = self.parts.options.can_ask and not self.caller
        is_background = may_leave and arguments.get("run_in_background", kind.background)

        async def run(_: Progress) -> ToolResult:
            from vivace.features.subagents.delegation import delegate

            request = SubagentRequest(kind, description, prompt, bool(isolation), CALL_ID.get())
            caller = self.caller or self._main()
            return await delegate(self.parts, caller, request, is_background=is_background)

        access = Access(self.name, self.kind, arguments, subject=kind.name)
        return Action(f"{kind.name}: {description}", [access], run)

    def _kind(self, name: str) -> AgentKind:
        kinds = self.parts.subagents.kinds | {FORK: FORKED}
        if kind := kinds.get(name.casefold()):
            return kind
        names = ", ".join(kind.name for kind in kinds.values())
        raise ToolError("not_found", f"There is no subagent_type {name}. There are: {names}.")

    def _main(self) -> Caller:
        parts = self.parts
        return Caller(
            parts.conversation, parts.tool_context, parts.policy, lambda: parts.policy.mode
        )


class Subagents(Plugin):
    """The kinds of subagent, and what their calls need from the loop."""

    def __init__(self, parts: "Parts") -> None:
        self.parts, self.kinds = parts, load_agents(parts.config)
        self.git_lock = Lock()  # git cannot add or remove two worktrees at once

    def tools(self) -> list[Tool]:
        return [AgentTool(self.parts)] if self.parts.settings.model.max_subagent_depth else []

    def listing(self, tools: Container[str]) -> str:
        """The tool's description has the built-in kinds, and is the same in every project."""
        lines = [
            f"- {kind.name}: {kind.description[:MAX_DESCRIPTION_CHARS]}"
            for kind in self.kinds.values()
            if kind.path and AGENT in tools
        ]
        return "\n".join(["Further values of subagent_type:", *lines]) if lines else ""

    def on_event(self, event: Event) -> None:
        if isinstance(event, CallStarted):
            CALL_ID.set(event.call.id)

    async def after_call(self, turn: Turn, job: Job) -> None:
        """A no to one subagent, or to a question, stops the turn as any other no does."""
        if job.result.error and job.result.error.code == DECLINED and not turn.outcome:
            turn.end("declined")
            for other in turn.batches[-1].jobs:
                if other.task and other is not job:
                    other.task.cancel()
