"""Runs a line with bash."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from vivace.core.messages import Json, Seen
from vivace.core.tool import Access, Action, Kind, Progress, ToolError, ToolResult
from vivace.permissions.read_only import is_read_only
from vivace.permissions.shell import analyse
from vivace.tools.details import CommandDetails
from vivace.tools.output import MAX_SHOWN_CHARS, Output
from vivace.tools.processes import started
from vivace.tools.text_file import read_text_file
from vivace.tools.toolbox import INTEGER, STRING, BuiltinTool, Toolbox, at_least, schema

MAX_TIMEOUT_MS = 600_000


class RunShellCommand(BuiltinTool):
    name = "run_shell_command"
    kind = Kind.EXECUTE
    description = (
        "Run a command in a new bash, with no input. Starts in the working folder, or in "
        "directory. timeout is in milliseconds."
    )
    parameters = schema({"command": STRING}, timeout=INTEGER, directory=STRING)

    def prepare(self, arguments: Json) -> Action:
        line, folder = arguments["command"], self.locate(arguments.get("directory", ""))
        if not line.strip():
            raise ToolError("invalid_arguments", "command is empty.")
        if str(arguments.get("is_background")).lower() == "true":
            message = "Background commands are not supported. Run it without is_background."
            raise ToolError("unsupported", message)
        timeout_ms = self.toolbox.shell_timeout_ms
        if "timeout" in arguments:
            timeout_ms = min(at_least(1, arguments, "timeout", timeout_ms), MAX_TIMEOUT_MS)

        async def run(progress: Progress) -> ToolResult:
            result = await run_bash(self.toolbox, [line], line, folder, timeout_ms, progress)
            return result if result.error else _with_directives(result, line, folder)

        return Action(line, [command_access(arguments, folder)], run)


def command_access(arguments: Json, folder: Path) -> Access:
    line = arguments["command"]
    kind = Kind.READ if is_read_only(line, folder) else Kind.EXECUTE
    return Access(RunShellCommand.name, kind, arguments, folder, line)


async def run_bash(
    toolbox: Toolbox, words: list[str], line: str, folder: Path, timeout_ms: int, progress: Progress
) -> ToolResult:
    """`words` follow `bash -c`; `line` is what they amount to."""
    if not folder.is_dir():
        raise ToolError("not_found", f"There is no folder {folder}.")
    output, code = Output(toolbox.output_folder, progress), None
    async with started(toolbox, ["bash", "-c", "--", *words], folder, with_errors=True) as process:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_ms / 1000):
                async for chunk in process.output():
                    output.add(chunk)
                code = await process.finish()
    output.add(b"")
    text = output.text(MAX_SHOWN_CHARS)
    details = CommandDetails(line, folder, code, output.text(), text.rstrip(), output.saved)
    content, error = text if text.strip() else "(no output)", None
    if code is None:
        error = ToolError("timeout", f"Timed out after {timeout_ms:,} ms.", details)
    elif code:
        error = ToolError("exit_code", f"Exit code {code}.", details)
    if error:
        content = f"{content.rstrip()}\n{error.message}"
    return ToolResult(content, error=error, is_partial=output.is_long, details=details)


def _with_directives(result: ToolResult, line: str, folder: Path) -> ToolResult:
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
    """Only if the files still hold just what was printed."""
    try:
        files = [read_text_file(path) for path in paths]
    except ToolError:
        return ()
    is_same = b"".join(file.data for file in files).decode(errors="replace") == printed
    return tuple(file.seen(is_whole=True) for file in files) if is_same else ()
