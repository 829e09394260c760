"""Runs a `!command` that the user typed, with no permission check and no model request."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from vivace.commands.input.sending import send_as_turn
from vivace.core.errors import InputError
from vivace.core.gate import Decision, Verdict
from vivace.core.text import without_decoration
from vivace.core.tool import Access, Action, Kind, Progress, ToolResult
from vivace.core.turn import Round, Turn
from vivace.runtime.prepared import attach
from vivace.runtime.user_call import is_all_of, job_for, run_aside
from vivace.session.runner import Runner
from vivace.tools.shell import RunShellCommand, run_bash
from vivace.tools.tool_context import ToolContext

TIMEOUT_MS = 24 * 3600 * 1000  # Esc is the real limit


class _AllowAllGate:
    def judge(self, access: Access) -> Verdict:
        return Verdict(Decision.ALLOW)

    def targets(self, access: Access) -> set[Path]:
        return set()


def send_shell_line(runner: Runner, tool_context: ToolContext, text: str) -> None:
    if not (line := text.strip().removeprefix("!").strip()):
        raise InputError("Put a command after the !, as in !git status.")
    send_as_turn(runner, text, partial(_run, tool_context, line))


async def _run(tool_context: ToolContext, line: str, turn: Turn, round: Round) -> None:
    root = tool_context.workspace.root

    async def run(progress: Progress) -> ToolResult:
        result = await run_bash(tool_context, [line], line, root, TIMEOUT_MS, progress)
        return replace(result, skip_llm_round=True)

    access = Access(RunShellCommand.name, Kind.EXECUTE, {"command": line}, root, line)
    job = job_for(Action(line, [access], run))
    job.is_wanted = True
    try:
        await run_aside(turn, job, replace(turn.conversation, gate=_AllowAllGate(), plugins=[]))
    finally:
        output = without_decoration(job.result.content).rstrip()
        attach(round, f"The user ran this shell line themselves.\n<output>\n{output}\n</output>")
    if is_all_of(turn):
        turn.end("answered", job.result.shown)
