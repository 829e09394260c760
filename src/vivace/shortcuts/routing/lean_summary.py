"""Turns off reasoning, and tool calls where it is safe, for a round that only summarizes."""

from vivace.core.events import ShortcutDecided
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.providers.pool import ModelPool
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.routing.batch_tracker import BatchTracker
from vivace.shortcuts.routing.vetoes import veto
from vivace.shortcuts.skip import Skip


def setup(services: Services, registry: Registry) -> None:
    would_skip = None
    if services.config.settings.always_summarize:
        would_skip = WouldSkip(services.tool_context.workspace, services.models.meter)
        registry.plugin(Phase.SHORTCUTS, would_skip)
    tracker = registry.require(BatchTracker)
    registry.plugin(Phase.SHORTCUTS, LeanSummary(tracker, services.models, would_skip))


class WouldSkip(Skip):
    """For `alwaysSummarize`: records whether Skip would have ended the turn, and goes on."""

    is_skippable = False

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        self.is_skippable = self._objection(turn, batch) is None


class LeanSummary(Plugin):
    def __init__(
        self, tracker: BatchTracker, models: ModelPool, would_skip: WouldSkip | None
    ) -> None:
        self.tracker, self.models, self.would_skip = tracker, models, would_skip

    async def before_round(self, turn: Turn, round: Round) -> None:
        facts, client = self.tracker.facts, self.models.primary
        if turn.origin in ("cron", "notification"):
            return
        if not facts or round.message or turn.outcome or round.model.name != client.name:
            return
        if reason := "retry" if self.tracker.is_retry else veto(facts):
            turn.conversation.emit(ShortcutDecided("leanSummary", False, reason))
            return
        round.may_think = not client.can_skip_thinking
        # Forbidding calls stops the model from going on, so the result must be the whole answer.
        round.may_call = not (client.can_forbid_calls and self._could_skip(turn))
        is_lean = not (round.may_think and round.may_call)
        reason = "" if is_lean else "the cache might not survive"
        turn.conversation.emit(ShortcutDecided("leanSummary", is_lean, reason))

    def _could_skip(self, turn: Turn) -> bool:
        if not turn.rounds:
            return self.tracker.resumed_outcome == "skipped"
        return bool(self.would_skip and self.would_skip.is_skippable)
