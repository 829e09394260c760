"""Logs each time that a skill runs its own command."""

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.turn import Plugin, Turn
from vivace.tools.details import CommandDetails


class SkillRun(Plugin):
    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.call.name == "skill" and isinstance(job.result.details, CommandDetails):
            turn.conversation.emit(ShortcutDecided("skillRun", True))
