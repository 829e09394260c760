"""One subagent: a conversation made from its caller's parts, with no file loaded again."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from vivace.context import prompt
from vivace.context.compaction.plugin import Compaction
from vivace.context.memory import load_memory
from vivace.context.path_notes import PathNotes
from vivace.core import events
from vivace.core.history import History
from vivace.core.limits import RepeatGuard, RoundLimit
from vivace.core.loop import run_turn
from vivace.core.messages import UserMessage, paragraphs
from vivace.core.model import Model
from vivace.core.tool import Tool
from vivace.core.turn import Conversation, Plugin, Turn
from vivace.features.subagents.gate import SubagentGate, with_tool_context
from vivace.features.subagents.tool import FORKED, AgentTool, Caller, SubagentRequest
from vivace.permissions.modes import Mode
from vivace.providers.meter import Meter
from vivace.session.plugins import MAX_ROUNDS
from vivace.session.session import Parts
from vivace.shortcuts.attach.plugin import Attach
from vivace.shortcuts.guard import Guarded
from vivace.shortcuts.recheck import Recheck
from vivace.shortcuts.run_ahead import RunAhead
from vivace.shortcuts.trim import Trim
from vivace.tools.deferred import ToolSearch, ToolSet, listing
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
        parts: Parts,
        caller: Caller,
        request: SubagentRequest,
        workspace: Workspace,
        history: History,
    ) -> None:
        self.parts, self.caller, self.request, kind = parts, caller, request, request.kind
        self.is_fork, outer = kind is FORKED, caller.conversation
        self.tool_context = tool_context = replace(
            caller.tool_context, workspace=workspace, history=history
        )
        depth = parts.settings.model.max_subagent_depth
        self.gate = SubagentGate(parts.policy, caller, kind, tool_context, depth)
        tool_context.hides, tool_context.allow = self.gate.policy.hides, self.gate.allow
        model, self.meter = self._model()
        self.conversation = Conversation(
            model,
            kind.body or outer.system,
            {},
            self.gate,
            self._emit,
            history,
            can_ask=outer.can_ask,
            concurrency=outer.concurrency,
        )
        self.conversation.tools = self._tools()
        self.conversation.notes.append(self._role() if self.is_fork else self._preamble())
        self.max_rounds = kind.max_turns or MAX_ROUNDS
        self.conversation.plugins += self._plugins()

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
        if isinstance(event, events.CallEnded):
            self.parts.recording.after_writes()
        if isinstance(event, events.ApprovalRequested):
            reason = f"{event.reason}; for {name}: {self.request.description}"
            self.parts.emit(replace(event, reason=reason))
        else:
            self.parts.emit(events.SubagentEvent(self.request.call_id, name, event))

    def _model(self) -> tuple[Model, Meter]:
        parts, name = self.parts, self.request.kind.model
        if not (chosen := parts.fast_model if name.lower() == "fast" else name):
            return self.caller.conversation.model, parts.meter
        client = parts.other_models.named(chosen)
        return client, Meter(parts.meter.file, client.endpoint)

    def _tools(self) -> dict[str, Tool]:
        gate, tool_set = self.gate, ToolSet(())
        depth = self.caller.depth + 1
        me = Caller(
            self.conversation, self.tool_context, gate.policy, gate.mode, gate.withheld, depth
        )
        own = {tool.name: tool for tool in (AgentTool(self.parts, me), ToolSearch(tool_set.tools))}
        tool_set.add(
            own.get(name) or with_tool_context(tool, self.tool_context)
            for name, tool in self.caller.conversation.tools.items()
            # A fork declares even those that its gate refuses, to keep the cached prefix.
            if self.is_fork or name not in gate.withheld
        )
        return tool_set.tools

    def _role(self) -> str:
        workspace = self.tool_context.workspace
        moved = f"Work only in {workspace.root}, a git worktree of your own."
        return paragraphs(
            ROLE,
            READ_ONLY if self.gate.mode() is Mode.PLAN else "",
            moved if self.request.is_isolated else "",
        )

    def _preamble(self) -> str:
        parts, tools = self.parts, self.conversation.tools
        skills = parts.skills.values() if "skill" in tools else ()
        context = parts.context + load_memory(parts.config)
        facts = prompt.preamble(self.tool_context.workspace, context, skills)
        kinds = parts.subagents.listing(tools)
        return paragraphs(listing(tools.values()), kinds, facts, self._role())

    def _plugins(self) -> Iterator[Plugin]:
        """None that skips or routes: the report is always the model's own."""
        settings, meter, tool_context = self.parts.settings, self.meter, self.tool_context
        speed, threshold = settings.speed, settings.context.auto_compact_threshold
        yield RoundLimit(self.max_rounds)
        yield RepeatGuard()
        yield from self.parts.hooks.plugins_for_subagent(
            self.request.agent_id, self.request.kind.name
        )
        if speed.run_ahead:
            yield Guarded("runAhead", RunAhead())
        if speed.trim_results:
            yield Guarded("trimResults", Trim(tool_context.output_folder, meter))
        if speed.recheck:
            yield Guarded("recheck", Recheck(meter))
        if speed.attach:
            yield Guarded(
                "attach", Attach(tool_context, meter, speed.look_ms / 1000, may_skip=False)
            )
        for plugin in self.caller.conversation.plugins:
            if isinstance(plugin, PathNotes):
                yield PathNotes(plugin.notes)
        yield self.parts.subagents
        yield Compaction(self.conversation, meter, self._preamble, threshold, in_background=False)
