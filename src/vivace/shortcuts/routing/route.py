"""Sends a round that only summarizes results to the fast model, when that is quicker."""

from collections import deque
from functools import partial

from msgspec.structs import replace

from vivace.context.compaction.plugin import Compaction
from vivace.core.errors import VivaceError
from vivace.core.events import Emit, Event, ModelChanged, Notice, RouteDecided, Tier
from vivace.core.turn import Plugin, Round, Turn
from vivace.features.skills.model import SkillModel
from vivace.models.client import Client
from vivace.providers.pool import ModelPool, family_of
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.shortcuts.routing.batch_tracker import BatchTracker
from vivace.shortcuts.routing.vetoes import BatchFacts, veto

OFF = "off"
RECENT_ROUNDS, MAX_FALLBACKS = 20, 4
SUMMARY_TOKENS = 100
MIN_WAIT_S = 5
WAIT_FACTOR = 2  # times the expected wait for the fast model's first token


def setup(services: Services, registry: Registry) -> None:
    settings = services.config.settings
    is_on = settings.experimental.summary_round_fast_model and services.options.may_route
    route = Route(
        settings.summary_tier_strategy if is_on else OFF,
        registry.require(BatchTracker),
        registry.require(SkillModel),
        services.models,
        services.context.compaction,
    )
    registry.plugin(Phase.SHORTCUTS, route)


class Route(Plugin):
    def __init__(
        self,
        strategy: str,
        tracker: BatchTracker,
        skill_model: SkillModel,
        models: ModelPool,
        compaction: Compaction,
    ) -> None:
        self.strategy, self.compaction = strategy, compaction
        self.tracker, self.skill_model, self.models = tracker, skill_model, models
        self._fallbacks: deque[bool] = deque(maxlen=RECENT_ROUNDS)
        self._disabled: set[str] = set()  # names of fast models

    async def before_round(self, turn: Turn, round: Round) -> None:
        if (facts := self.tracker.facts) is None or turn.outcome:
            return
        emit = turn.conversation.emit
        name = self.models.fast_name if self.strategy != OFF and turn.origin == "user" else None
        fast = self._usable(name, emit) if name and name not in self._disabled else None
        strategy, reason = self.strategy if fast else OFF, self._hard_veto(round)
        tokens = self.compaction.size.tokens if fast else 0
        if not reason and strategy != "always_fast":
            reason = veto(self._with_fast_model_facts(facts, fast, tokens) if fast else facts)
        tier: Tier = "primary"
        if name and fast and not reason and strategy != "always_primary":
            from vivace.shortcuts.routing.fast_round import FastRound

            report = partial(self._count, name, emit)
            round.model = FastRound(fast, round.model, tokens, self._wait_s(fast, tokens), report)
            tier = "fast"
        emit(RouteDecided(tier, round.model.name, strategy, reason, facts.output_tokens))

    def on_event(self, event: Event) -> None:
        if isinstance(event, ModelChanged):
            self._fallbacks.clear()
            self._disabled.clear()

    def _hard_veto(self, round: Round) -> str | None:
        """Returns the veto that applies under every strategy, if there is one."""
        if self.skill_model.chosen:
            return "skill_model"
        if self.tracker.is_retry:
            return "retry"
        return "steering" if round.message else None

    def _usable(self, name: str, emit: Emit) -> Client | None:
        primary = self.models.primary
        try:
            fast = self.models.named(name)
        except VivaceError as error:
            self._disable(name, str(error), emit)
            return None
        if family_of(fast.name) != family_of(primary.name):
            self._disable(name, f"It is not of the same family as {primary.name}.", emit)
            return None
        return None if fast.name == primary.name else fast

    def _with_fast_model_facts(self, facts: BatchFacts, fast: Client, tokens: int) -> BatchFacts:
        meter, endpoints = self.models.meter, (self.models.primary.endpoint, fast.endpoint)
        gain = None
        if all(map(meter.is_measured, endpoints)):
            primary_speed, fast_speed = map(meter.speed_of, endpoints)
            primary_s = primary_speed.seconds(meter.uncached(tokens), SUMMARY_TOKENS)
            gain = primary_s / fast_speed.seconds(tokens, SUMMARY_TOKENS)
        would_compact = tokens >= fast.endpoint.context_window * self.compaction.threshold
        return replace(facts, would_compact=would_compact, gain=gain)

    def _wait_s(self, fast: Client, tokens: int) -> float:
        expected_s = self.models.meter.speed_of(fast.endpoint).seconds(tokens, 0)
        wait_s = max(MIN_WAIT_S, WAIT_FACTOR * expected_s)
        return min(wait_s, fast.endpoint.retry_policy.first_event_s or wait_s)

    def _count(self, name: str, emit: Emit, has_fallen_back: bool) -> None:
        self._fallbacks.append(has_fallen_back)
        if (count := sum(self._fallbacks)) > MAX_FALLBACKS:
            cause = f"{count} of its last {len(self._fallbacks)} had to be repeated."
            self._disable(name, cause, emit)

    def _disable(self, name: str, cause: str, emit: Emit) -> None:
        self._disabled.add(name)
        self._fallbacks.clear()
        emit(Notice(f"Summaries do not go to {name} from now on. {cause}"))
