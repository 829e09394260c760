"""Each skill as a command. No round is spent on choosing it."""

from collections.abc import Iterator
from functools import partial

from vivace.config.skills import Skill
from vivace.core import attachments
from vivace.core.errors import InputError, VivaceError
from vivace.core.tool import Action, ToolError
from vivace.core.turn import Round, Turn
from vivace.features.skills.tool import UseSkill
from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared, attach
from vivace.runtime.user_call import is_all_of, job_for, run_aside
from vivace.session.runner import Runner
from vivace.session.session import Parts
from vivace.shortcuts.skip import skip

CHOSEN = "The user chose this skill, and it is loaded. Follow it, and do not call it again."


def commands(runner: Runner) -> Iterator[Command]:
    for skill in runner.parts.skills.values():
        if skill.user_invocable:
            about = " ".join(skill.description.split())
            yield Command(skill.name, about, partial(_use, skill), hint=skill.argument_hint or "")


async def _use(skill: Skill, runner: Runner, host: Host, args: str) -> Prepared:
    text = f"/{skill.name} {args}".rstrip()
    try:
        action = UseSkill(runner.parts.tool_context).action(skill, args)
    except ToolError as error:
        host.fill_input(text)
        raise InputError(error.message) from None
    await runner.parts.hooks.before_expansion(skill.name, args, skill.body)
    return Prepared(text, steps=(partial(_load, runner.parts, skill, action),))


async def _load(parts: Parts, skill: Skill, action: Action, turn: Turn, round: Round) -> None:
    speed, job = parts.settings.speed, job_for(action)
    job.is_wanted = skill.skip_llm_round or skill.result_is_terminal
    try:
        await run_aside(turn, job, turn.conversation)
    finally:
        result = job.result
        block = attachments.block(f"skill {skill.name}", result.content)
        attach(round, f"{block}\n\n{CHOSEN}" if result.seen else block, result.seen)
    if turn.outcome:
        return
    if job.task is None:
        raise VivaceError(f"/{skill.name}: {result.content}")
    if not is_all_of(turn) or turn.inbox or turn.needs_round:
        return
    may_skip = speed.skip_round and not parts.settings.always_summarize
    if result.skip_llm_round and may_skip and not result.is_partial:
        skip(turn, result.shown.rstrip("\n"), parts.meter)
    else:
        round.is_summary = result.result_is_terminal and speed.summarizing
