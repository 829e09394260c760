"""When the briefing is sent."""

from vivace.core.turn import Plugin, Round, Turn
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.runtime.switches import Switches
from vivace.shortcuts.briefing.changes import read_changes
from vivace.shortcuts.intent import classify
from vivace.shortcuts.outbox.bundle import NAMED
from vivace.shortcuts.outbox.plugin import Outbox


def setup(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.SHORTCUTS, Briefing(registry.require(Outbox), services.switches))


class Briefing(Plugin):
    def __init__(self, outbox: Outbox, switches: Switches) -> None:
        self.outbox, self.switches = outbox, switches

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (message := round.message) is None or turn.outcome or not self.switches.is_on("attach"):
            return
        intent = classify(message.text)
        if intent.is_display or not intent.is_about_changes:
            return
        bundle = self.outbox.for_prompt("attach", turn, round)
        if changes := await self.outbox.lookups.in_time(read_changes(bundle)):
            bundle.add("git status", changes.status, NAMED, is_complete=changes.is_complete)
            if changes.diff and not bundle.was_sent("git diff HEAD", changes.diff):
                bundle.add("git diff HEAD", changes.diff, NAMED, is_complete=changes.is_complete)
