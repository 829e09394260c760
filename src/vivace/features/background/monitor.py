"""Runs a command in the background, and reports what it prints as it goes."""

import asyncio
import time
from pathlib import Path

from vivace.core.messages import Json
from vivace.core.text import counted, without_decoration
from vivace.core.tool import Access, Action, Kind, Progress, ToolError, ToolResult
from vivace.process.notifications import Notification
from vivace.process.output import Output
from vivace.process.shell_run import ShellRun
from vivace.tools.tool_context import INTEGER, STRING, BuiltinTool, ToolContext, at_least, schema

USUAL_EVENTS, MAX_EVENTS = 1_000, 10_000
USUAL_IDLE_MS, MAX_IDLE_MS = 300_000, 600_000
EVENT_SECONDS = 1.0  # the lines of this long make one event
EVENT_BYTES = 4_000


class Monitor(BuiltinTool):
    name = "monitor"
    kind = Kind.EXECUTE
    description = (
        "Run a command in the background and be told of the lines that it prints, at most once a "
        "second. Filter them, as with grep --line-buffered. It stops after max_events reports, or "
        "idle_timeout_ms of silence."
    )
    parameters = schema(
        {"command": STRING},
        description=STRING,
        max_events=INTEGER,
        idle_timeout_ms=INTEGER,
        directory=STRING,
    )

    def prepare(self, arguments: Json) -> Action:
        line, folder = arguments["command"], self.locate(arguments.get("directory", ""))
        if not line.strip():
            raise ToolError("invalid_arguments", "command is empty.")
        most = min(at_least(1, arguments, "max_events", USUAL_EVENTS), MAX_EVENTS)
        idle_ms = min(at_least(1, arguments, "idle_timeout_ms", USUAL_IDLE_MS), MAX_IDLE_MS)

        async def run(_: Progress) -> ToolResult:
            self.tool_context.tasks.check_room()
            watch = _Watch(self.tool_context, line, folder, most, idle_ms)
            shown = f"Watching as {watch.task.id}."
            return ToolResult(f"{shown} Do not wait or poll. task_stop ends it.", shown)

        return Action(line, [Access(self.name, self.kind, arguments, folder, line)], run)


class _Watch:
    def __init__(
        self, tool_context: ToolContext, line: str, folder: Path, most: int, idle_ms: int
    ) -> None:
        self._tasks, self._unsent, self._left_out = tool_context.tasks, b"", 0
        self._last_output_at = time.monotonic()
        self._output = Output(tool_context.output_folder)
        self._run = ShellRun(
            tool_context.launcher, tool_context.tasks, [line], folder, self._on_output
        )
        self._run.is_background = True
        self.task = self._tasks.find(self._tasks.start("monitor", line, self._watch(most, idle_ms)))

    def _on_output(self, chunk: bytes) -> None:
        self._output.add(chunk)
        self._left_out += max(len(self._unsent) + len(chunk) - EVENT_BYTES, 0)
        if self._left_out:
            self._output.keep_log()
        self._unsent, self._last_output_at = (self._unsent + chunk)[-EVENT_BYTES:], time.monotonic()

    def _take_text(self, end: int) -> str:
        text = without_decoration(self._unsent[:end].decode(errors="replace")).strip()
        if self._left_out:
            text = f"[{self._left_out:,} bytes left out. {self._output.whereabouts}]\n{text}"
        self._unsent, self._left_out = self._unsent[end:], 0
        return text

    async def _watch(self, most: int, idle_ms: int) -> str:
        try:
            return await self._report(most, idle_ms)
        finally:
            await self._run.close()

    async def _report(self, most: int, idle_ms: int) -> str:
        count = 0
        while count < most:
            await asyncio.wait([self._run.ended], timeout=EVENT_SECONDS)
            if self._run.ended.done():
                return self._exit_report()
            if text := self._take_text(self._unsent.rfind(b"\n") + 1):
                count += 1
                task = self.task
                self._tasks.notify(Notification(task.id, task.kind, "running", task.title, text))
            elif time.monotonic() - self._last_output_at >= idle_ms / 1000:
                return self._ending(f"Stopped after {idle_ms:,} ms of silence.")
        return self._ending(f"Stopped after {counted(most, 'event')}.")

    def _exit_report(self) -> str:
        code = self._run.exited.result()
        text = self._ending(f"Exit code {code}.")
        if code:
            raise ToolError("exit_code", text)
        return text

    def _ending(self, why: str) -> str:
        return f"{self._take_text(len(self._unsent))}\n{why}".lstrip()
