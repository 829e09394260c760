"""`/skills`, and each skill as a command, so that no round is spent on choosing it."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from vivace.config.skills import Skill
from vivace.core import attachments
from vivace.core.errors import InputError, VivaceError
from vivace.core.tool import Action, ToolError
from vivace.core.turn import Round, Turn
from vivace.features.skills.tool import UseSkill
from vivace.providers.meter import Meter
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import first_sentence, table
from vivace.runtime.hooks import Hooks
from vivace.runtime.prepared import Prepared, attach
from vivace.runtime.skipping import skip
from vivace.runtime.switches import Switches
from vivace.runtime.user_call import is_all_of, job_for, run_aside
from vivace.tools.tool_context import ToolContext

CHOSEN = "The user chose this skill, and it is loaded. Follow it, and do not call it again."


def commands(
    context: ToolContext, hooks: Hooks, switches: Switches, meter: Meter
) -> Iterator[Command]:
    skills = [skill for skill in context.skills.values() if not skill.is_command]
    yield Command("skills", "List the skills", partial(_list, skills))
    for skill in context.skills.values():
        if skill.user_invocable:
            run = _SkillCommand(skill, UseSkill(context), hooks, switches, meter).run
            about, hint = " ".join(skill.description.split()), skill.argument_hint or ""
            yield Command(skill.name, about, run, skill.aliases, hint, is_builtin=False)


async def _list(skills: Iterable[Skill], host: Host, _: str) -> None:
    rows = (("/" * s.user_invocable + s.name, first_sentence(s.description)) for s in skills)
    host.say(table(rows) or "There are no skills. One goes in .vivace/skills/NAME/SKILL.md.")


class _SkillCommand(Struct, frozen=True):
    skill: Skill
    tool: UseSkill
    hooks: Hooks
    switches: Switches
    meter: Meter

    async def run(self, host: Host, args: str) -> Prepared:
        skill = self.skill
        text = f"/{skill.name} {args}".rstrip()
        try:
            action = self.tool.action(skill, args)
        except ToolError as error:
            host.fill_input(text)
            raise InputError(error.message) from None
        await self.hooks.before_expansion(skill.name, args, skill.body)
        step = (
            partial(self._expand, action, text) if skill.is_command else partial(self._load, action)
        )
        return Prepared(text, steps=(step,))

    async def _expand(self, action: Action, line: str, turn: Turn, round: Round) -> None:
        """Puts a command's prompt in the place of the line that was typed."""
        message, job = round.message, job_for(action)
        assert message
        if is_all_of(turn):  # so that a cancelled expansion leaves nothing in the history
            round.message = None
        await run_aside(turn, job, turn.conversation)
        if turn.outcome:
            return
        if job.result.error:
            raise VivaceError(f"/{self.skill.name}: {job.result.content}")
        turn.prompt = turn.prompt.replace(line, job.result.content, 1)
        round.message = replace(message, text=message.text.replace(line, job.result.content, 1))
        attach(round, "", job.result.seen, job.result.images)

    async def _load(self, action: Action, turn: Turn, round: Round) -> None:
        skill, job = self.skill, job_for(action)
        job.is_wanted = skill.skip_llm_round or skill.result_is_terminal
        try:
            await run_aside(turn, job, turn.conversation)
        finally:
            result = job.result
            is_loaded = result.seen or (skill.template and not result.error)
            block = attachments.block(f"skill {skill.name}", result.content)
            attach(round, f"{block}\n\n{CHOSEN}" if is_loaded else block, result.seen)
        if turn.outcome:
            return
        if job.task is None:
            raise VivaceError(f"/{skill.name}: {result.content}")
        if not is_all_of(turn) or turn.inbox or turn.needs_round:
            return
        if result.skip_llm_round and self.switches.may_skip and not result.is_partial:
            skip(turn, result.shown.rstrip("\n"), self.meter)
        else:
            round.is_summary = result.result_is_terminal and self.switches.is_on("summarizing")
