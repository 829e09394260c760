"""Counts the round that a skill saves by running its own command."""

from vivace.core.events import ShortcutDecided
from vivace.core.job import Job
from vivace.core.turn import Plugin, Turn
from vivace.providers.meter import Meter
from vivace.tools.details import CommandDetails


class SkillRun(Plugin):
    def __init__(self, meter: Meter) -> None:
        self.meter = meter

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.call.name == "skill" and isinstance(job.result.details, CommandDetails):
            saved_s = self.meter.speed.round_s
            turn.conversation.emit(ShortcutDecided("skillRun", True, saved_s=saved_s))
