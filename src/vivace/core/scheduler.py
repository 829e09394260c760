"""Runs the calls of one round: safe neighbours together, the others alone and in order."""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from vivace.core.arguments import parse_arguments, plain_call, unwrapped
from vivace.core.errors import VivaceError
from vivace.core.events import (
    Approval,
    ApprovalRequested,
    CallEnded,
    CallOutput,
    CallStarted,
    Refusal,
)
from vivace.core.gate import Decision, Verdict, strictest
from vivace.core.job import Job
from vivace.core.messages import ToolCall, ToolMessage
from vivace.core.text import ellipsized, without_decoration
from vivace.core.tool import Action, Kind, Tool, ToolError, ToolResult
from vivace.core.turn import Batch, Turn

logger = logging.getLogger(__name__)

STOPPED = ToolError("cancelled", "Stopped before it finished. It may have taken partial effect.")
CHANGED_SINCE_SHOWN = (
    "Not run: while it waited for approval, its paths came to mean other files. Call it again."
)
AFTER_FAILED_EDIT = "Not run, because an edit before it failed."
STOPPED_LINES, STOPPED_CHARS = 8, 4_000  # of its output, for the user
AFTER_REFUSAL = "Not run, because the user declined a call before it."
MAX_REASON_CHARS = 1_000  # for the model; a glob may give a reason for each of many files


class Scheduler(Batch):
    """Checks, approves and runs the calls of a batch, and adds their results to the history."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._stored = 0
        self._has_refusal = False
        self._slots = asyncio.Semaphore(self.conversation.concurrency)

    def add(self, call: ToolCall) -> None:
        self.jobs.append(job := Job(unwrapped(call)))
        for plugin in self.conversation.plugins:
            plugin.on_call(self, job)

    def check(self, job: Job) -> Verdict:
        if job.refusal:
            raise job.refusal
        tools = self.conversation.tools
        if (tool := tools.get(job.call.name)) is None:
            message = f"There is no tool {job.call.name}. The tools are: {', '.join(tools)}."
            raise ToolError("unknown_tool", message)
        try:
            action = tool.prepare(parse_arguments(tool, job.call.arguments))
            job.action = _with_rule_group(action, tool)
            verdict = strictest(map(self.conversation.gate.judge, job.action.accesses))
        except Exception as error:
            raise _as_tool_error(error) from error
        logger.debug("Permission for %s %s: %s", tool.name, job.title, verdict)
        return verdict

    def start(self, job: Job) -> asyncio.Task[None]:
        job.task = asyncio.create_task(self._execute(job))
        return job.task

    async def run(self) -> None:
        """Gives each call a result in the history, also when it is cancelled."""
        try:
            for position, job in enumerate(self.jobs):
                if job.task is None and not self.turn.outcome:
                    await self._run_in_place(job, position)
            await self._store(len(self.jobs))
        finally:
            await self.abandon()
            await self._store(len(self.jobs))

    def cancel(self) -> None:
        for job in self.jobs:
            if job.task:
                job.task.cancel()

    async def abandon(self) -> None:
        """Cancels the calls, and waits until they have cleaned up."""
        self.cancel()
        await asyncio.gather(*(job.task for job in self.jobs if job.task), return_exceptions=True)

    async def _run_in_place(self, job: Job, position: int) -> None:
        tool = self.conversation.tools.get(job.call.name)
        is_agent = tool is not None and tool.kind is Kind.AGENT
        if not is_agent and any(j.kind is Kind.AGENT for j in self.jobs[self._stored : position]):
            await self._store(position)
            if self.turn.outcome:
                return
        # Checked only now, since an earlier call may have made a link or changed the mode.
        try:
            verdict = self.check(job)
            if self._has_refusal:
                raise ToolError("skipped", AFTER_REFUSAL, display="")
            # It would test, or commit, files that are not as the model meant them.
            if job.kind in (Kind.EXECUTE, Kind.OTHER) and self._has_failed_edit(position):
                raise ToolError("skipped", AFTER_FAILED_EDIT)
            for plugin in self.conversation.plugins:
                verdict = await plugin.before_call(self, job, verdict)
            if (job.kind.is_safe or is_agent) and verdict.decision is Decision.ALLOW:
                self.start(job)
                return
            await self._store(position)
            await self._approve(job, verdict)
        except Exception as error:
            job.result = ToolResult.failed(_as_tool_error(error))
            self._report(job)
        else:
            self.start(job)
            await self._store(position + 1)

    def _has_failed_edit(self, position: int) -> bool:
        """Whether an edit before this position failed. Edits run alone, so each has ended."""
        # The tool's kind counts, since a call with bad arguments has no action.
        tools = self.conversation.tools
        failed = (tools.get(job.call.name) for job in self.jobs[:position] if job.result.error)
        return any(tool and tool.kind is Kind.EDIT for tool in failed)

    async def _approve(self, job: Job, verdict: Verdict) -> None:
        for plugin in self.conversation.plugins:
            if verdict.decision is Decision.ASK:
                verdict = await plugin.before_asking(self, job, verdict)
        assert job.action
        if verdict.decision is Decision.ALLOW:
            return
        if verdict.decision is Decision.DENY:
            raise ToolError("denied", f"Not allowed: {verdict.reason}.")
        if not self.conversation.can_ask:
            reason = ellipsized(verdict.reason, MAX_REASON_CHARS)
            raise ToolError("denied", f"Not allowed: {reason}, and nobody is here to approve it.")
        diff = job.action.diff() if job.action.diff else ""
        job.call = plain_call(job.call, job.action)
        gate, shown = self.conversation.gate, job.action
        targets = list(map(gate.targets, shown.accesses))
        match await self._ask(job, verdict, diff):
            case Approval.DENY:
                self.turn.end("declined")
                raise ToolError("denied", "The user declined this call.", display="")
            case Refusal(words):
                self._has_refusal = self.turn.needs_round = True
                message = f"The user declined this call, and said: {words}"
                raise ToolError("denied", message, display=f"You said: {words}")
        # An answer may take minutes. A client that changed the call has had the new one checked.
        if job.action is shown and targets != list(map(gate.targets, shown.accesses)):
            raise ToolError("changed", CHANGED_SINCE_SHOWN)
        if (now := strictest(map(gate.judge, job.action.accesses))).decision is Decision.DENY:
            raise ToolError("denied", f"Not allowed: {now.reason}.")

    async def _ask(self, job: Job, verdict: Verdict, diff: str) -> Approval | Refusal:
        assert job.action
        accesses = tuple(job.action.accesses)

        def is_settled() -> bool:
            # A hook's question offers neither of these, and the gate cannot settle it.
            if verdict.rules or verdict.is_plain_edit:
                with suppress(VivaceError, OSError):  # the check after the answer reports it
                    now = strictest(map(self.conversation.gate.judge, accesses))
                    return now.decision is Decision.ALLOW
            return False

        request = ApprovalRequested(
            job.call,
            job.title,
            verdict.reason,
            diff,
            verdict.rules,
            asyncio.get_running_loop().create_future(),
            accesses,
            () if verdict.subject and verdict.subject == job.title else verdict.reasons,
            verdict.lasting_rules,
            verdict.is_plain_edit,
            is_settled,
        )
        self.conversation.emit(request)
        answer = await request.reply
        await asyncio.sleep(0)  # so that the reply's callbacks have kept what it says
        return answer

    async def _execute(self, job: Job) -> None:
        assert job.action
        emit, latest = self.conversation.emit, ""

        def progress(text: str) -> None:
            nonlocal latest
            latest = (latest + text)[-STOPPED_CHARS:]
            emit(CallOutput(job.call.id, text))

        async with self._slots:
            emit(CallStarted(job.call, job.title))
            started = time.monotonic()
            job.result = ToolResult.failed(STOPPED)
            try:
                try:
                    job.result = await job.action.run(progress)
                except asyncio.CancelledError:
                    job.result = _stopped(latest)
                    raise
                except Exception as error:
                    job.result = ToolResult.failed(_as_tool_error(error))
                finally:
                    job.seconds = time.monotonic() - started
                for plugin in self.conversation.plugins:
                    await plugin.after_call(self.turn, job)
            finally:
                self._report(job)

    def _limit(self, job: Job) -> None:
        """Cuts a result that is too long for the model. Every result passes here."""
        tool, result = self.conversation.tools.get(job.call.name, Tool), job.result
        if tool.max_result_chars is None:
            content = self.conversation.cut_custom(f"The tool {job.call.name}", result.content)
        else:
            content = self.conversation.cut(result.content, tool.max_result_chars)
        if content != result.content:
            # The user still gets all of it, so a result that is the answer stays one.
            is_partial = result.is_partial or not result.skip_llm_round
            job.result = replace(
                result, content=content, display=result.shown, is_partial=is_partial, seen=()
            )

    def _report(self, job: Job) -> None:
        self._limit(job)
        self.conversation.emit(
            CallEnded(job.call, job.title, job.kind, job.result, job.seconds, job.is_wanted)
        )

    async def _store(self, count: int) -> None:
        """Adds the first `count` results to the history, in order, each as soon as it exists."""
        for job in self.jobs[self._stored : count]:
            if job.task and not job.task.done():
                await asyncio.wait([job.task])
            result = job.result
            content = result.content or "(no output)"
            self._stored += 1
            self.conversation.add(
                ToolMessage(job.call.id, content, bool(result.error), result.seen, result.images)
            )


def _with_rule_group(action: Action, tool: Tool) -> Action:
    if not tool.rule_group:
        return action
    accesses = [
        replace(access, rule_group=tool.rule_group) if access.tool == tool.name else access
        for access in action.accesses
    ]
    return replace(action, accesses=accesses)


def _stopped(output: str) -> ToolResult:
    """The result of a stopped call. The user keeps the last lines that they were watching."""
    rows = without_decoration(output).rstrip().splitlines()
    is_cut = len(rows) > STOPPED_LINES or len(output) == STOPPED_CHARS
    display = "\n".join([*["…"] * is_cut, *rows[-STOPPED_LINES:], STOPPED.message])
    return replace(ToolResult.failed(STOPPED), display=display)


def _as_tool_error(error: Exception) -> ToolError:
    """Turns any exception into a failed call, so that a bug in a tool never ends the turn."""
    if isinstance(error, ToolError):
        return error
    logger.debug("A tool call raised an exception", exc_info=error)
    return ToolError("failed", f"{type(error).__name__}: {error}")
