"""Gives the rest of a turn to the model that a skill names."""

from collections.abc import Mapping

from vivace.config.skills import Skill
from vivace.core.errors import VivaceError
from vivace.core.events import Event, ModelChanged, Notice, TurnEnded
from vivace.core.job import Job
from vivace.core.turn import Plugin, Round, Turn
from vivace.providers.pool import ModelPool


class SkillModel(Plugin):
    def __init__(self, skills: Mapping[str, Skill], models: ModelPool) -> None:
        self.skills, self.models = skills, models
        self.chosen: str | None = None

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.call.name == "skill" and job.action and not job.result.error:
            skill = self.skills.get(job.action.accesses[0].subject or "")
            name = (skill.model or "").strip() if skill else ""
            aliases = {"inherit": None, "fast": self.models.fast_name}
            self.chosen = aliases.get(name.lower(), name) or self.chosen

    async def before_round(self, turn: Turn, round: Round) -> None:
        if self.chosen:
            try:
                round.model = self.models.named(self.chosen)
            except VivaceError as error:
                self.chosen = None
                turn.conversation.emit(Notice(f"The skill's model cannot be used. {error}"))

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded | ModelChanged):
            self.chosen = None
