"""Fills in a skill or command of Claude Code or Codex: its arguments, shell lines and @paths."""

import os
import re
from contextlib import closing

from msgspec.structs import replace

from vivace.config.skills import Skill
from vivace.context.prompt import skill_instructions
from vivace.core import attachments
from vivace.core.messages import paragraphs
from vivace.core.text import without_decoration
from vivace.core.tool import Access, Action, Progress, ToolError, ToolResult
from vivace.foreign.personal import PersonalFiles
from vivace.foreign.templates import MENTION, Arguments, split
from vivace.permissions.secrets import looks_secret
from vivace.tools.read_file import ReadFile
from vivace.tools.shell import command_access, run_bash
from vivace.tools.tool_context import ToolContext
from vivace.workspace.folders import real


class Filling:
    """One use of a skill that has a template. Its lines and reads pass the permission check."""

    def __init__(self, context: ToolContext, skill: Skill, args: str) -> None:
        assert skill.template
        self._context, self._skill, self._template = context, skill, skill.template
        self._args, self._arguments = args, Arguments(skill, args, context.workspace.root)
        self._pieces: list[str | Action] = []
        self._reads: dict[str, Action] = {}
        self._notices: list[str] = []
        for text, is_line in (
            [(skill.body, False)] if skill.template.is_codex else split(skill.body)
        ):
            self._pieces.append(self._line(text) if is_line else self._arguments.fill(text))
            if not (is_line or skill.template.is_codex):
                self._find_reads(text)

    def action(self, title: str, use: Access) -> Action:
        steps = [*(p for p in self._pieces if isinstance(p, Action)), *self._reads.values()]
        return Action(title, [use, *(a for step in steps for a in step.accesses)], self._run)

    async def _run(self, progress: Progress) -> ToolResult:
        texts = [p if isinstance(p, str) else await _output(p, progress) for p in self._pieces]
        text = paragraphs("".join(texts), "" if self._arguments.is_used else self._args)
        if not self._skill.is_command:
            text = skill_instructions(replace(self._skill, body=text))
        results = []
        for name, read in self._reads.items():
            try:
                results.append(result := await read.run(progress))
                text = paragraphs(text, attachments.block(name, result.content))
            except ToolError as error:
                self._notices.append(f"{name} is not attached: {error.message}")
        return ToolResult(
            text,
            display="\n".join(f"Ran {p.title}" for p in self._pieces if isinstance(p, Action)),
            seen=tuple(seen for result in results for seen in result.seen),
            images=tuple(image for result in results for image in result.images),
            notices=tuple(self._notices),
        )

    def _line(self, template: str) -> str | Action:
        if not self._template.may_run:
            return f"(Not run, as the shell is off: {template})"
        context, root = self._context, self._context.workspace.root
        words, line = self._arguments.bind(template)
        access = replace(command_access({"command": line}, root), grants=self._skill.allowed_tools)
        timeout_ms = context.shell_timeout_ms
        return Action(
            line, [access], lambda say: run_bash(context, words, line, root, timeout_ms, say)
        )

    def _find_reads(self, text: str) -> None:
        """Finds the files that the text names. Any other @word stays a word."""
        context, workspace = self._context, self._context.workspace
        with closing(PersonalFiles(context.launcher)) as personal:
            for name in map(self._arguments.fill, re.findall(MENTION, text)):
                paths = workspace.locate(name), self._skill.folder / name
                if not (path := next(filter(os.path.isfile, paths), None)):
                    continue
                if workspace.is_hidden(path) or context.hides(path) or looks_secret(real(path)):
                    self._notices.append(
                        f"{name} is not attached: it is hidden, or may hold secrets."
                    )
                elif not self._template.may_read_personal and personal.holds(path):
                    advice = "it is personal, and needs your consent (vivace consent claude yes)"
                    self._notices.append(f"{name} is not attached: {advice}.")
                else:
                    self._reads[name] = ReadFile(context).prepare({"file_path": str(path)})


async def _output(line: Action, progress: Progress) -> str:
    """A command that fails is often the point, as with tests, so its output is used too."""
    return without_decoration((await line.run(progress)).content).rstrip("\n")
