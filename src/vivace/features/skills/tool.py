"""Gives the model a skill's instructions, and runs its command if it has one."""

from contextlib import suppress

from msgspec.structs import replace

from vivace.config.skills import Skill
from vivace.context.prompt import skill_instructions
from vivace.core.messages import Json, Seen, paragraphs
from vivace.core.tool import Access, Action, Kind, Progress, ToolError, ToolResult
from vivace.tools.shell import command_access, run_bash
from vivace.tools.tool_context import STRING, BuiltinTool, schema
from vivace.workspace.text_file import read_text_file


class UseSkill(BuiltinTool):
    name = "skill"
    kind = Kind.READ
    description = (
        "Use one of the listed skills. Returns its instructions, and its output if it runs."
    )
    parameters = schema({"skill": STRING}, args=STRING)

    def prepare(self, arguments: Json) -> Action:
        skills = self.tool_context.skills
        offered = {n: s for n, s in skills.items() if not s.disable_model_invocation}
        name = arguments["skill"].strip().removeprefix("/")
        by_any_case = {key.casefold(): skill for key, skill in offered.items()}
        if not (skill := offered.get(name) or by_any_case.get(name.casefold())):
            others = f"The skills are: {', '.join(offered)}." if offered else "There are none."
            raise ToolError("unknown_skill", f"You have no skill named {name}. {others}")
        return self.action(skill, arguments.get("args", ""))

    def action(self, skill: Skill, args: str) -> Action:
        """Prepares any skill's use, since the user may choose one that the model may not."""
        arguments = {"skill": skill.name} | ({"args": args} if args else {})
        access = Access(self.name, self.kind, arguments, subject=skill.name)
        title = f"{skill.name} {args}".strip()
        if skill.template:
            from vivace.features.skills.filling import Filling

            return Filling(self.tool_context, skill, args).action(title, access)
        if not skill.run:
            return Action(title, [access], lambda _: self._load(skill))

        from vivace.permissions.shell.binding import bind

        words, root = _split(args), self.workspace.root
        script, line = bind(skill.run, words, skill.folder)
        env = {**self.tool_context.env, "QWEN_SKILL_ROOT": str(skill.folder)}

        async def run(progress: Progress) -> ToolResult:
            loaded, context = await self._load(skill), replace(self.tool_context, env=env)
            bash = [script, "bash", *words]
            ran = await run_bash(context, bash, line, root, context.shell_timeout_ms, progress)
            heading = f"Its command has been run: {line}"
            return replace(
                ran,
                content=paragraphs(loaded.content, heading, ran.content),
                display=ran.content,
                seen=loaded.seen,
                skip_llm_round=skill.skip_llm_round and not ran.error,
                result_is_terminal=skill.result_is_terminal and not ran.error,
            )

        command = replace(command_access({"command": line}, root), grants=skill.allowed_tools)
        return Action(title, [access, command], run)

    async def _load(self, skill: Skill) -> ToolResult:
        self.tool_context.allow(skill.allowed_tools)
        return ToolResult(skill_instructions(skill), seen=_seen(skill))


def _split(args: str) -> list[str]:
    import shlex

    try:
        return shlex.split(args)
    except ValueError as error:
        raise ToolError("invalid_arguments", f"Cannot split args into words: {error}.") from None


def _seen(skill: Skill) -> tuple[Seen, ...]:
    """Marks the skill's file as seen, unless it has changed since it was read at start-up."""
    with suppress(ToolError):
        file = read_text_file(skill.path)
        if file.text.rstrip().endswith(skill.body.replace("\r\n", "\n").rstrip()):
            return (file.seen(is_whole=True),)
    return ()
