"""Runs skills: through the model's `skill` tool, and as slash commands."""

from vivace.config.load import Config
from vivace.config.skills import Skill, without_command
from vivace.context.prompt import skill_list
from vivace.features.skills.model import SkillModel
from vivace.features.skills.run_log import SkillRun
from vivace.features.skills.tool import UseSkill
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.availability import is_enabled

NO_SKILLS = "Skills for the skill tool: none."


def usable(config: Config, skills: dict[str, Skill]) -> dict[str, Skill]:
    """Takes the skills' commands out if the shell tool is off, since they are shell calls."""
    if is_enabled(config.settings, "run_shell_command"):
        return skills
    return {name: without_command(skill) for name, skill in skills.items()}


def setup(services: Services, registry: Registry) -> None:
    context, models = services.tool_context, services.models
    # A skill with `paths` counts though it is not listed yet: a tool added later would be deferred.
    if any(not skill.disable_model_invocation for skill in context.skills.values()):
        registry.tool(UseSkill(context))
    listed = context.skills.values() if services.tool_set.offers(UseSkill.name) else ()
    registry.section("skills", lambda: skill_list(listed), NO_SKILLS)
    registry.plugin(Phase.PREPARE, SkillRun())
    registry.plugin(Phase.PREPARE, registry.provide(SkillModel(context.skills, models)))
    if any(skill.template and skill.allowed_tools for skill in context.skills.values()):
        from vivace.features.skills.turn_grants import TurnGrants

        registry.plugin(Phase.PREPARE, TurnGrants(context.skills, services.policy.rules.allow))
    given = context, services.hooks, services.switches, models.meter
    registry.commands(f"{__name__}.commands", *given)
