"""Turns a running command into a background task."""

import asyncio

from vivace.core.text import without_decoration
from vivace.core.tool import ToolError, ToolResult
from vivace.process.output import Output
from vivace.process.shell_run import ShellRun
from vivace.process.tasks import Tasks

RESULT_CHARS = 4_000


def move_to_background(tasks: Tasks, run: ShellRun, output: Output, line: str) -> ToolResult:
    def glimpse() -> str:
        return without_decoration(output.text(RESULT_CHARS)).rstrip()

    async def report() -> str:
        try:
            await asyncio.wait([run.ended])
        finally:
            await run.close()
        output.add(b"")
        code = run.exited.result()
        text = f"{glimpse() or '(no output)'}\nExit code {code}."
        if code:
            raise ToolError("exit_code", text)
        return text

    task = tasks.find(tasks.start("shell", line, report()))
    task.glimpse, run.is_background = glimpse, True
    shown = f"Running in the background as {task.id}."
    content = f"{shown} You will be told when it ends, so do not wait or poll. task_stop ends it."
    if log := output.keep_log():
        content += f" Its output goes to {log}"
    if so_far := glimpse():
        content += f"\nSo far:\n{so_far}"
    return ToolResult(content, shown, is_partial=True)
