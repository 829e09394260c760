"""One subagent: a conversation that shares its caller's settings, with no file loaded again."""

import time

from msgspec.structs import replace

from vivace.context import prompt
from vivace.core import events
from vivace.core.history import History
from vivace.core.limits import MAX_ROUNDS
from vivace.core.loop import run_turn
from vivace.core.messages import UserMessage, paragraphs
from vivace.core.tool import Tool
from vivace.core.turn import Conversation, Turn
from vivace.features.subagents.gate import SubagentGate, with_tool_context
from vivace.features.subagents.tool import AgentTool, CallIdTracker
from vivace.features.subagents.types import FORKED, Caller, SubagentRequest, Subagents
from vivace.permissions.modes import Mode
from vivace.runtime.registry import Phase
from vivace.runtime.services import Child
from vivace.tools.deferred import ToolSearch
from vivace.tools.tool_set import ToolSet
from vivace.workspace.folders import Workspace

ROLE = (
    "You are now a subagent: do the task below and nothing else. You cannot ask questions. "
    "The agent that gave it sees only your last message and no tool output, so end with a "
    "complete report."
)
READ_ONLY = "You can only read and search."


class Subagent:
    def __init__(
        self,
        subagents: Subagents,
        caller: Caller,
        request: SubagentRequest,
        workspace: Workspace,
        history: History,
    ) -> None:
        self.subagents, self.caller, self.request = subagents, caller, request
        kind, outer = request.kind, caller.conversation
        context = replace(caller.tool_context, workspace=workspace, history=history)
        self.tool_context = context
        depth = subagents.config.settings.model.max_subagent_depth
        self.gate = SubagentGate(subagents.policy, caller, kind, context, depth)
        context.hides, context.allow = self.gate.policy.hides, self.gate.main.allow

        models, model = subagents.models, outer.model
        if name := models.fast_name if kind.model.lower() == "fast" else kind.model:
            models = models.for_subagent(name)
            model = models.primary
        tool_set = ToolSet(lambda name, _: self._declares(name))
        self.conversation = Conversation(
            model,
            kind.body or outer.system,
            tool_set.tools,
            self.gate,
            self._emit,
            history,
            can_ask=outer.can_ask,
            concurrency=outer.concurrency,
            call_ids=outer.call_ids,
        )
        tool_set.add(self._copy(tool) for name, tool in outer.tools.items() if self._declares(name))
        self.max_rounds = kind.max_turns or MAX_ROUNDS
        child = Child(self.conversation, models, tool_set, context, self.max_rounds)
        self.registry = subagents.new_child(child)
        self._register()

    async def run(self, text: str) -> Turn:
        turn = Turn(self.conversation, text, [UserMessage(text)], origin="subagent")
        started = time.monotonic()
        self._emit(events.TurnStarted(text, "subagent"))
        try:
            await run_turn(turn)
        except Exception:
            turn.end("failed")
            raise
        finally:
            outcome, seconds = turn.outcome or "cancelled", time.monotonic() - started
            self._emit(events.TurnEnded(outcome, turn.answer, turn.rounds, seconds))
        return turn

    async def aclose(self) -> None:
        for plugin in self.conversation.plugins:
            await plugin.close()

    def _emit(self, event: events.Event) -> None:
        for plugin in self.conversation.plugins:
            plugin.on_event(event)
        name = self.request.kind.name
        if isinstance(event, events.ApprovalRequested):
            asker = f"for {name}: {self.request.description}"
            reason, reasons = f"{event.reason}; {asker}", (*event.reasons, asker)
            self.subagents.emit(replace(event, reason=reason, reasons=reasons))
        else:
            self.subagents.emit(events.SubagentEvent(self.request.call_id, name, event))

    def _register(self) -> None:
        registry, request, tools = self.registry, self.request, self.conversation.tools
        registry.plugin(Phase.TOOLS, CallIdTracker())
        for plugin in self.subagents.hooks.subagent_plugins(request.agent_id, request.kind.name):
            registry.plugin(Phase.HOOKS, plugin)
        skills = self.tool_context.skills.values() if "skill" in tools else ()
        registry.section("subagents", lambda: self.subagents.listing(tools))
        registry.section("skills", lambda: prompt.skill_list(skills))
        registry.section("role", self._role)
        # A fork's history already holds the other sections.
        is_fork, preamble = request.kind is FORKED, registry.preamble
        preamble.send({"role": self._role()} if is_fork else preamble.sections())

    def _declares(self, name: str) -> bool:
        # A fork declares even the tools that its gate refuses, to keep the cached prefix.
        is_wanted = self.request.kind is FORKED or name not in self.gate.withheld
        return is_wanted and name in self.caller.conversation.tools

    def _copy(self, tool: Tool) -> Tool:
        """One of the caller's tools, made to work in this conversation."""
        if isinstance(tool, AgentTool):
            gate, depth = self.gate, self.caller.depth + 1
            me = Caller(
                self.conversation, self.tool_context, gate.policy, gate.mode, gate.withheld, depth
            )
            return AgentTool(tool.kinds, me, tool.delegate)
        if isinstance(tool, ToolSearch):
            return ToolSearch(self.conversation.tools)
        return with_tool_context(tool, self.tool_context)

    def _role(self) -> str:
        workspace = self.tool_context.workspace
        moved = f"Work only in {workspace.root}, a git worktree of your own."
        return paragraphs(
            ROLE,
            READ_ONLY if self.gate.mode() is Mode.PLAN else "",
            moved if self.request.is_isolated else "",
        )
