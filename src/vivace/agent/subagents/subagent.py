"""One subagent: a conversation made from its caller's parts, with no file loaded again."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from vivace.agent.parts import Parts
from vivace.agent.path_notes import PathNotes
from vivace.agent.plugins import MAX_ROUNDS
from vivace.agent.subagents.bounds import Bounds, with_toolbox
from vivace.agent.subagents.tool import FORKED, AgentTool, Caller, Order
from vivace.config.memory import load_memory
from vivace.config.workspace import Workspace
from vivace.core import events
from vivace.core.history import History
from vivace.core.limits import RepeatGuard, RoundLimit
from vivace.core.loop import run_turn
from vivace.core.messages import UserMessage, paragraphs
from vivace.core.model import Model
from vivace.core.tool import Tool
from vivace.core.turn import Conversation, Plugin, Turn
from vivace.permissions.modes import Mode
from vivace.shortcuts import prompt
from vivace.shortcuts.attach.plugin import Attach
from vivace.shortcuts.compaction.plugin import Compaction
from vivace.shortcuts.guard import Guarded
from vivace.shortcuts.meter import Meter
from vivace.shortcuts.recheck import Recheck
from vivace.shortcuts.run_ahead import RunAhead
from vivace.shortcuts.trim import Trim
from vivace.tools.deferred import Catalogue, ToolSearch, listing

ROLE = (
    "You are now a subagent: do the task below and nothing else. You cannot ask questions. "
    "The agent that gave it sees only your last message and no tool output, so end with a "
    "complete report."
)
READ_ONLY = "You can only read and search."


class Subagent:
    def __init__(
        self, parts: Parts, caller: Caller, order: Order, workspace: Workspace, history: History
    ) -> None:
        self.parts, self.caller, self.order, kind = parts, caller, order, order.kind
        self.is_fork, outer = kind is FORKED, caller.conversation
        self.toolbox = toolbox = replace(caller.toolbox, workspace=workspace, history=history)
        depth = parts.settings.model.max_subagent_depth
        self.bounds = Bounds(parts.policy, caller, kind, toolbox, depth)
        toolbox.hides, toolbox.allow = self.bounds.policy.hides, self.bounds.allow
        model, self.meter = self._model()
        self.conversation = Conversation(
            model,
            kind.body or outer.system,
            {},
            self.bounds,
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
        name = self.order.kind.name
        if isinstance(event, events.CallEnded):
            self.parts.recording.after_writes()
        if isinstance(event, events.ApprovalRequested):
            reason = f"{event.reason}; for {name}: {self.order.description}"
            self.parts.emit(replace(event, reason=reason))
        else:
            self.parts.emit(events.SubagentEvent(self.order.call_id, name, event))

    def _model(self) -> tuple[Model, Meter]:
        parts, name = self.parts, self.order.kind.model
        if not (chosen := parts.fast_model if name.lower() == "fast" else name):
            return self.caller.conversation.model, parts.meter
        client = parts.other_models.named(chosen)
        return client, Meter(parts.meter.file, client.endpoint)

    def _tools(self) -> dict[str, Tool]:
        bounds, catalogue = self.bounds, Catalogue(())
        depth = self.caller.depth + 1
        me = Caller(
            self.conversation, self.toolbox, bounds.policy, bounds.mode, bounds.withheld, depth
        )
        own = {tool.name: tool for tool in (AgentTool(self.parts, me), ToolSearch(catalogue.tools))}
        catalogue.add(
            own.get(name) or with_toolbox(tool, self.toolbox)
            for name, tool in self.caller.conversation.tools.items()
            # A fork declares even those that its gate refuses, to keep the cached prefix.
            if self.is_fork or name not in bounds.withheld
        )
        return catalogue.tools

    def _role(self) -> str:
        workspace = self.toolbox.workspace
        moved = f"Work only in {workspace.root}, a git worktree of your own."
        return paragraphs(
            ROLE,
            READ_ONLY if self.bounds.mode() is Mode.PLAN else "",
            moved if self.order.is_isolated else "",
        )

    def _preamble(self) -> str:
        parts, tools = self.parts, self.conversation.tools
        skills = parts.skills.values() if "skill" in tools else ()
        context = parts.context + load_memory(parts.config)
        facts = prompt.preamble(self.toolbox.workspace, context, skills)
        kinds = parts.subagents.listing(tools)
        return paragraphs(listing(tools.values()), kinds, facts, self._role())

    def _plugins(self) -> Iterator[Plugin]:
        """None that skips or routes: the report is always the model's own."""
        settings, meter, toolbox = self.parts.settings, self.meter, self.toolbox
        speed, threshold = settings.speed, settings.context.auto_compact_threshold
        yield RoundLimit(self.max_rounds)
        yield RepeatGuard()
        yield from self.parts.hooks.plugins_for_subagent(self.order.agent_id, self.order.kind.name)
        if speed.run_ahead:
            yield Guarded("runAhead", RunAhead())
        if speed.trim_results:
            yield Guarded("trimResults", Trim(toolbox.output_folder, meter))
        if speed.recheck:
            yield Guarded("recheck", Recheck(meter))
        if speed.attach:
            yield Guarded("attach", Attach(toolbox, meter, speed.look_ms / 1000, may_skip=False))
        for plugin in self.caller.conversation.plugins:
            if isinstance(plugin, PathNotes):
                yield PathNotes(plugin.notes)
        yield self.parts.subagents
        yield Compaction(self.conversation, meter, self._preamble, threshold, in_background=False)
