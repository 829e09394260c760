"""Applies the `allowed-tools` of Claude Code's skills, which last for one turn."""

from collections.abc import Mapping

from vivace.config.skills import Skill
from vivace.core.events import Event, TurnEnded
from vivace.core.job import Job
from vivace.core.turn import Plugin, Turn
from vivace.permissions.rules import Rules


class TurnGrants(Plugin):
    def __init__(self, skills: Mapping[str, Skill], allow: Rules) -> None:
        self._skills, self._allow = skills, allow
        self._added: set[str] = set()

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.call.name == "skill" and job.action and job.task and not job.result.error:
            skill = self._skills.get(job.action.accesses[0].subject or "")
            if skill and skill.template:
                self._added |= (new := {*skill.allowed_tools} - {*self._allow})
                self._allow.add(new)

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            for rule in self._added & {*self._allow}:
                self._allow.remove(rule)
            self._added.clear()
