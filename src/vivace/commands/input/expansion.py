"""Expands a custom command into its prompt. Its reads and commands pass the permission check."""

from collections.abc import Sequence

from msgspec.structs import replace

from vivace.commands.custom_files import ARGS, Piece
from vivace.core.errors import VivaceError
from vivace.core.messages import paragraphs
from vivace.core.text import without_decoration
from vivace.core.tool import Action, ToolError, ToolResult
from vivace.core.turn import Round, Turn
from vivace.permissions.shell.binding import bind, with_marks_expanded
from vivace.runtime.hooks import Hooks
from vivace.runtime.prepared import attach
from vivace.runtime.user_call import is_all_of, job_for, run_aside
from vivace.tools.listings import GlobFiles
from vivace.tools.read_file import ReadFile
from vivace.tools.shell import command_access, run_bash
from vivace.tools.tool_context import ToolContext


class Expansion:
    def __init__(self, tool_context: ToolContext, hooks: Hooks, name: str, args: str) -> None:
        self.tool_context, self.hooks, self.name, self.args = tool_context, hooks, name, args
        self.line = f"/{name} {args}".rstrip()
        self.results: list[ToolResult] = []

    async def step(self, pieces: Sequence[Piece], turn: Turn, round: Round) -> None:
        message = round.message
        assert message
        if is_all_of(turn):  # so that a cancelled expansion leaves nothing in the history
            round.message = None
        texts = []
        for piece in pieces:
            texts.append(await self._fill(piece, turn))
            if turn.outcome:
                return
        has_placeholder = any(ARGS in piece.text for piece in pieces)
        prompt = paragraphs("".join(texts), "" if has_placeholder else self.args)
        await self.hooks.before_expansion(self.name, self.args, prompt)
        turn.prompt = turn.prompt.replace(self.line, prompt, 1)
        round.message = replace(message, text=message.text.replace(self.line, prompt, 1))
        for result in self.results:
            attach(round, "", result.seen, result.images)

    async def _fill(self, piece: Piece, turn: Turn) -> str:
        text = piece.text.replace(ARGS, self.args)
        if not piece.mark:
            return text
        try:
            job = job_for(
                self._read_action(text) if piece.mark == "@" else self._shell_action(piece.text)
            )
        except ToolError as error:
            raise VivaceError(f"/{self.name}: {error.message}") from None
        await run_aside(turn, job, turn.conversation)
        # A command that fails is often the point, as with tests. A file that is missing is not.
        has_failed = job.task is None or (piece.mark == "@" and job.result.error)
        if has_failed and not turn.outcome:
            raise VivaceError(f"/{self.name}: {job.result.content}")
        self.results.append(job.result)
        return without_decoration(job.result.content).rstrip("\n")

    def _read_action(self, name: str) -> Action:
        if self.tool_context.workspace.locate(name).is_dir():
            return GlobFiles(self.tool_context).prepare({"pattern": "**/*", "path": name})
        return ReadFile(self.tool_context).prepare({"file_path": name})

    def _shell_action(self, template: str) -> Action:
        tool_context, root = self.tool_context, self.tool_context.workspace.root
        words = [self.args] if self.args and ARGS in template else []
        script = line = template
        if ARGS in template:
            # As a parameter, the arguments stay text within any kind of quotes.
            script = with_marks_expanded(template.replace(ARGS, "${1}"), ["${1}"])
            script, line = bind(script, words, root)
        bash, timeout_ms = [script, "bash", *words], tool_context.shell_timeout_ms
        return Action(
            line,
            [command_access({"command": line}, root)],
            lambda progress: run_bash(tool_context, bash, line, root, timeout_ms, progress),
        )
