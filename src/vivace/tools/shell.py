"""Runs a line with bash."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vivace.core.messages import Json, Seen
from vivace.core.tool import MAX_RESULT_CHARS, Access, Action, Kind, Progress, ToolError, ToolResult
from vivace.process.output import Output
from vivace.tools.details import CommandDetails
from vivace.tools.tool_context import (
    BOOLEAN,
    INTEGER,
    STRING,
    BuiltinTool,
    ToolContext,
    at_least,
    schema,
)
from vivace.workspace.encoding import UTF_8
from vivace.workspace.text_file import read_text_file

if TYPE_CHECKING:
    from vivace.process.shell_run import ShellRun

MAX_TIMEOUT_MS = 600_000
MAX_COMMAND_BYTES = 131_000  # Linux starts no program with an argument of 128 KiB


class RunShellCommand(BuiltinTool):
    name = "run_shell_command"
    label = "Shell"
    rule_group = "shell"
    kind = Kind.EXECUTE
    description = (
        "Run a command in a new bash, with no input. Starts in the working folder, or in "
        "directory. timeout is in milliseconds. is_background is for servers and long jobs."
    )
    parameters = schema(
        {"command": STRING}, timeout=INTEGER, directory=STRING, is_background=BOOLEAN
    )

    def prepare(self, arguments: Json) -> Action:
        line, folder = arguments["command"], self.locate(arguments.get("directory", ""))
        if not line.strip():
            raise ToolError("invalid_arguments", "command is empty.")
        is_background = bool(arguments.get("is_background"))
        timeout_ms = self.tool_context.shell_timeout_ms
        if "timeout" in arguments:
            timeout_ms = min(at_least(1, arguments, "timeout", timeout_ms), MAX_TIMEOUT_MS)

        async def run(progress: Progress) -> ToolResult:
            if is_background:
                self.tool_context.tasks.check_room()
            if not is_background and self.tool_context.wants_statuses(line):
                result = await _run_traced(self.tool_context, line, folder, timeout_ms, progress)
            else:
                result = await run_bash(
                    self.tool_context, [line], line, folder, timeout_ms, progress, is_background
                )
            if result.details and not result.error:
                result = _with_directives(result, line, folder)
            if result.details and not result.seen:
                result = await asyncio.to_thread(with_printed_lines, result, line, folder)
            if result.details and not result.error and access.kind is Kind.READ:
                from vivace.tools.shell_lookups import lookup_of

                result = replace(result, lookup=lookup_of(line, result, self.workspace.label))
            return result

        access = command_access(arguments, folder)
        return Action(line, [access], run)


def command_access(arguments: Json, folder: Path) -> Access:
    """Describes a command for the permission check: as a read, if it is proven read-only."""
    line = arguments["command"]
    if len(line.encode(errors="replace")) > MAX_COMMAND_BYTES:
        message = (
            f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file, and run that."
        )
        raise ToolError("too_large", message)
    from vivace.permissions.shell.read_only import is_read_only

    # A task is never started ahead: the stream may yet be retried, and the task would stay.
    is_safe = not arguments.get("is_background") and is_read_only(line, folder)
    kind = Kind.READ if is_safe else Kind.EXECUTE
    return Access(RunShellCommand.name, kind, arguments, folder, line)


async def run_bash(
    tool_context: ToolContext,
    words: list[str],
    line: str,
    folder: Path,
    timeout_ms: int,
    progress: Progress,
    is_background: bool = False,
    pass_fds: Sequence[int] = (),
) -> ToolResult:
    """Runs `bash -c` with `words`. `line` is the equivalent command line, for display.

    The result has no details if the command continues in the background.
    """
    from vivace.process.shell_run import ShellRun

    output = Output(tool_context.output_folder, progress)
    run = ShellRun(tool_context.launcher, tool_context.tasks, words, folder, output.add, pass_fds)
    try:
        if is_background or await _wait_in_foreground(tool_context, run, timeout_ms):
            from vivace.tools.background_shell import move_to_background

            return move_to_background(tool_context.tasks, run, output, line)
    except BaseException:
        await run.close()
        raise
    code = run.exited.result() if run.exited.done() else None
    if code is None:
        await run.close()
    run.ignore_output()
    output.add(b"")
    text = output.text(MAX_RESULT_CHARS)
    whereabouts = output.whereabouts if output.is_long else ""
    details = CommandDetails(
        line, folder, code, output.text(), text.rstrip(), whereabouts, output.size
    )
    content, error = text if text.strip() else "(no output)", None
    if code is None:
        error = ToolError("timeout", f"Timed out after {timeout_ms:,} ms.", details)
    elif code:
        error = ToolError("exit_code", f"Exit code {code}.", details)
    if advice := tool_context.sandbox and tool_context.sandbox.advice_on(text):
        content = f"{content.rstrip()}\n{advice}"
    if error:
        content = f"{content.rstrip()}\n{error.message}"
    count = output.line_count if output.is_long else 0
    return ToolResult(
        content, error=error, is_partial=output.is_long, details=details, line_count=count
    )


async def _run_traced(
    tool_context: ToolContext, line: str, folder: Path, timeout_ms: int, progress: Progress
) -> ToolResult:
    """Runs a line, and adds the statuses of its parts to the details."""
    from vivace.process.statuses import StatusLog

    with closing(StatusLog()) as log:
        words, pass_fds = [log.traced(line)], [log.descriptor]
        result = await run_bash(
            tool_context, words, line, folder, timeout_ms, progress, pass_fds=pass_fds
        )
        if not isinstance(result.details, CommandDetails):
            return result
        return replace(result, details=replace(result.details, statuses=log.read()))


async def _wait_in_foreground(tool_context: ToolContext, run: "ShellRun", timeout_ms: int) -> bool:
    """Waits for the exit or the time limit. True if the user backgrounds the command first."""
    tool_context.tasks.foreground.add(is_moved := asyncio.Event())
    waits = run.exited, asyncio.create_task(is_moved.wait())
    try:
        await asyncio.wait(waits, timeout=timeout_ms / 1000, return_when=asyncio.FIRST_COMPLETED)
    finally:
        tool_context.tasks.foreground.remove(is_moved)
        waits[1].cancel()
    return is_moved.is_set() and not run.exited.done()


def with_printed_lines(result: ToolResult, line: str, folder: Path) -> ToolResult:
    """Records the lines of files that the result's content holds as seen by the model."""
    from vivace.tools.printed import Sources, seen_in

    return replace(result, seen=seen_in(Sources(line, folder).lines_in(result.content)))


def _with_directives(result: ToolResult, line: str, folder: Path) -> ToolResult:
    """Marks the output of `git status`, `git log` and `cat` as ready to show as it is."""
    from vivace.permissions.shell.parsing import analyse

    analysis = analyse(line)
    if not analysis.is_simple or len(analysis.commands) != 1:
        return result
    match list(analysis.commands[0].words):
        case ["git", "status" | "log", *_]:
            return replace(result, result_is_terminal=True)
        case ["cat", *names] if names and not any(name.startswith("-") for name in names):
            seen = () if result.is_partial else _seen([folder / n for n in names], result.content)
            syntax = Path(names[0]).name if len(names) == 1 else ""
            return replace(result, result_is_terminal=True, seen=seen, syntax=syntax)
    return result


def _seen(paths: list[Path], printed: str) -> tuple[Seen, ...]:
    """Records the files as seen by the model, if they still hold exactly what was printed."""
    try:
        files = [read_text_file(path) for path in paths]
    except ToolError:
        return ()
    is_same = "".join(file.source for file in files) == printed
    is_same = is_same and all(file.encoding == UTF_8 for file in files)  # else it came garbled
    return tuple(file.seen(is_whole=True) for file in files) if is_same else ()
