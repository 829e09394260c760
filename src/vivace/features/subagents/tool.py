"""The `agent` tool, with which the model starts a subagent."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from vivace.config.agents import FORK, GENERAL, AgentKind
from vivace.core.events import CallStarted, Event
from vivace.core.messages import Json
from vivace.core.tool import Access, Action, Kind, Progress, Tool, ToolError, ToolResult
from vivace.core.turn import Plugin
from vivace.features.subagents.types import AGENT, FORKED, Caller, SubagentRequest
from vivace.tools.tool_context import STRING, schema

CALL_ID: ContextVar[str] = ContextVar("CALL_ID")  # each call runs in a task of its own

# Runs a subagent for a caller, in the background or not.
Delegate = Callable[[Caller, SubagentRequest, bool], Awaitable[ToolResult]]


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

    def __init__(self, kinds: dict[str, AgentKind], caller: Caller, delegate: Delegate) -> None:
        self.kinds, self.caller, self.delegate = kinds, caller, delegate

    def prepare(self, arguments: Json) -> Action:
        kind = self._kind(arguments.get("subagent_type", "").strip() or GENERAL.name)
        description, prompt = " ".join(arguments["description"].split()), arguments["prompt"]
        if not prompt.strip():
            raise ToolError("invalid_arguments", "prompt is empty.")
        if (isolation := arguments.get("isolation", "")) not in ("", "worktree"):
            raise ToolError("invalid_arguments", "isolation must be worktree, or be left out.")
        if arguments.get("working_dir"):
            raise ToolError("invalid_arguments", "There is no working_dir. Name it in the prompt.")
        # An unattended run or a subagent ends with its turn, so no task can outlive that.
        may_leave = self.caller.conversation.can_ask and self.caller.depth == 0
        is_background = may_leave and arguments.get("run_in_background", kind.background)

        async def run(_: Progress) -> ToolResult:
            is_isolated = bool(isolation) or kind.is_isolated
            request = SubagentRequest(kind, description, prompt, is_isolated, CALL_ID.get())
            return await self.delegate(self.caller, request, is_background)

        access = Access(self.name, self.kind, arguments, subject=kind.name)
        return Action(f"{kind.name}: {description}", [access], run)

    def _kind(self, name: str) -> AgentKind:
        kinds = self.kinds | {FORK: FORKED}
        if kind := kinds.get(name.casefold()):
            return kind
        names = ", ".join(kind.name for kind in kinds.values())
        raise ToolError("not_found", f"There is no subagent_type {name}. There are: {names}.")


class CallIdTracker(Plugin):
    """Lets a running `agent` call learn its own id, with which it marks its subagent's events."""

    def on_event(self, event: Event) -> None:
        if isinstance(event, CallStarted):
            CALL_ID.set(event.call.id)
