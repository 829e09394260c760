"""Runs a subagent from start to end: its worktree, its hooks and its report."""

from contextlib import aclosing

from msgspec import Struct

from vivace.core.errors import CutReplyError, RoundLimitError, VivaceError
from vivace.core.history import History
from vivace.core.messages import AssistantMessage, Json, Message, paragraphs
from vivace.core.text import counted
from vivace.core.tool import DECLINED, ToolError, ToolResult
from vivace.core.turn import Plugin, Turn
from vivace.features.subagents.gate import Checkout
from vivace.features.subagents.subagent import Subagent
from vivace.features.subagents.types import AGENT, FORKED, Caller, SubagentRequest, Subagents
from vivace.permissions.modes import Mode
from vivace.process.worktree import add_worktree, branch_of, remove_if_unchanged
from vivace.runtime.registry import Phase
from vivace.workspace.folders import Workspace, repository_root


async def delegate(
    subagents: Subagents, caller: Caller, request: SubagentRequest, *, is_background: bool
) -> ToolResult:
    if request.is_isolated and caller.mode() is Mode.PLAN:
        raise ToolError("denied", "Not allowed: plan mode only reads, so it makes no worktree.")
    history = History(_last_request(caller) if request.kind is FORKED else ())
    work = _Delegation(subagents, caller, request, history).report()
    if not is_background:
        return ToolResult(await work)
    task_id = caller.tool_context.tasks.start(AGENT, request.description, work)
    started = f"Started in the background as {task_id}."
    return ToolResult(f"{started} Its report will come by itself; do not wait for it.", started)


class _Delegation(Struct, frozen=True):
    subagents: Subagents
    caller: Caller
    request: SubagentRequest
    history: History

    async def report(self) -> str:
        try:
            if self.request.is_isolated:
                return await self._in_worktree()
            return await self._work(self.caller.tool_context.workspace)
        except VivaceError as error:
            raise ToolError("failed", str(error)) from None

    async def _in_worktree(self) -> str:
        original = self.caller.tool_context.workspace
        # Git runs outside the sandbox, and a command within it may have written a hook.
        is_trusted = self.subagents.config.is_trusted and not self.caller.tool_context.sandbox
        async with self.subagents.git_lock:
            path = await add_worktree(original.root, self.request.agent_id, is_trusted=is_trusted)
        below = original.root.relative_to(repository_root(original.root) or original.root)
        failure = None
        try:
            report = await self._work(Checkout(path / below, original))
        except (ToolError, VivaceError) as error:
            report, failure = str(error), error.code if isinstance(error, ToolError) else "failed"
        finally:
            async with self.subagents.git_lock:
                is_removed = await remove_if_unchanged(path, is_trusted=is_trusted)
        kept = f"Its changes are in the worktree {path}, on the branch {branch_of(path)}."
        report = paragraphs(report, "" if is_removed else kept)
        if failure:
            raise ToolError(failure, report)
        return report

    async def _work(self, workspace: Workspace) -> str:
        name = self.request.kind.name
        made = Subagent(self.subagents, self.caller, self.request, workspace, self.history)
        async with aclosing(made) as subagent:
            fields = {"agent_id": self.request.agent_id, "agent_type": name}
            if context := (await self.subagents.hooks.fire("SubagentStart", name, fields)).context:
                subagent.conversation.notes.append(context)
            subagent.registry.plugin(Phase.HOOKS, _StopHook(self.subagents, name, fields))
            return await _answer(subagent, self.request.prompt)


class _StopHook(Plugin):
    def __init__(self, subagents: Subagents, name: str, fields: Json) -> None:
        self.hooks, self.name, self.fields = subagents.hooks, name, fields
        self.most = subagents.config.settings.stop_hook_blocking_cap
        self._blocks = 0

    async def at_answer(self, turn: Turn) -> None:
        ending = {"last_assistant_message": turn.answer, "stop_hook_active": self._blocks > 0}
        outcome = await self.hooks.fire("SubagentStop", self.name, self.fields | ending)
        if outcome.is_blocked and not outcome.ends_turn and self._blocks < self.most:
            self._blocks += 1
            turn.reopen(f"A hook says that the task is not done. {outcome.reason}")


async def _answer(subagent: Subagent, text: str) -> str:
    try:
        turn = await subagent.run(text)
    except RoundLimitError:
        limit = counted(subagent.max_rounds, "round")
        message = f"The subagent used its {limit} and gave no report. Its work may be partly done."
        raise ToolError("round_limit", message) from None
    except CutReplyError as error:
        raise ToolError("cut_short", paragraphs(str(error), error.text)) from None
    if turn.outcome == "declined":
        message = "The user declined a call of the subagent, which then stopped."
        raise ToolError(DECLINED, message, display="")
    if turn.outcome != "answered":
        raise ToolError("failed", paragraphs("The subagent was stopped.", turn.answer))
    return turn.answer


def _last_request(caller: Caller) -> list[Message]:
    """The history without the reply that is being carried out, which is what the server cached."""
    messages = caller.conversation.history.messages
    last = max(at for at, message in enumerate(messages) if isinstance(message, AssistantMessage))
    return messages[:last]
