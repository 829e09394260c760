"""Tracks a turn's batches, so that routing and lean summaries can tell a summary round."""

from vivace.core.events import Event, HistoryReplaced, Outcome, TurnEnded
from vivace.core.text import estimate_tokens
from vivace.core.turn import Batch, Plugin, Round, Turn
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.intent import classify
from vivace.shortcuts.routing.vetoes import BatchFacts


def setup(services: Services, registry: Registry) -> None:
    max_tokens = services.config.settings.experimental.summary_max_output_tokens
    registry.plugin(Phase.SHORTCUTS, registry.provide(BatchTracker(max_tokens)))


class BatchTracker(Plugin):
    """Describes the batches so far. A turn with no message continues the last turn's batches."""

    def __init__(self, max_output_tokens: int) -> None:
        self.max_output_tokens = max_output_tokens
        self.facts: BatchFacts | None = None  # None unless the round follows a batch
        self.resumed_outcome: Outcome | None = None  # of the turn that this one continues
        self._last_outcome: Outcome | None = None
        self._earlier: list[Batch] = []
        self._own: list[Batch] = []  # the turn's own list, which grows
        self._is_after_reset = False

    @property
    def is_retry(self) -> bool:
        return self.resumed_outcome not in (None, "skipped")

    async def before_round(self, turn: Turn, round: Round) -> None:
        self.facts = None  # so that a failure below leaves none from an earlier round
        if not turn.rounds:
            self.resumed_outcome = None if round.message else self._last_outcome
            self._earlier = self._earlier + self._own if self.resumed_outcome else []
            self._own = turn.batches
        batches = self._earlier + turn.batches
        self.facts = self._facts(turn.prompt, batches) if batches else None
        self._is_after_reset &= self.facts is None

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._last_outcome = event.outcome
        elif isinstance(event, HistoryReplaced):
            self._is_after_reset = event.cause in ("compaction", "clear")
            if event.cause != "compaction":
                self._earlier, self._own = [], []

    def _facts(self, prompt: str, batches: list[Batch]) -> BatchFacts:
        intent, last = classify(prompt), batches[-1].jobs
        jobs = [job for batch in batches for job in batch.jobs]
        latest = {(job.call.name, job.call.arguments): job for job in jobs}
        # Most requests for work have a verb that no list holds, and so come out as unknown.
        may_be_action = intent.label == "unknown" and intent.language != "other"
        return BatchFacts(
            has_action_word=intent.has_action_word or may_be_action,
            has_write=any(job.action and not job.kind.is_safe for job in last),
            has_unresolved_error=any(job.result.error for job in (*last, *latest.values())),
            has_analysis_word=intent.has_analysis_word,
            distinct_calls=len(latest),
            output_tokens=sum(estimate_tokens(job.result.content) for job in jobs),
            max_output_tokens=self.max_output_tokens,
            is_language_known=intent.language != "other",
            is_after_reset=self._is_after_reset,
        )
