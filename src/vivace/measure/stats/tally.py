"""Totals the decision log's records in one pass."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from vivace.core.events import Usage
from vivace.core.spending import Spending
from vivace.measure.stats.experiments import ExperimentTotals
from vivace.measure.stats.shortcuts import ShortcutTotals
from vivace.models.price import Price
from vivace.shortcuts.routing.route import OFF
from vivace.store.decisions import (
    BatchRecord,
    Decision,
    Part,
    Record,
    RoundEntry,
    SideRound,
    TurnRecord,
)

MAX_ROUND_BUCKET = 4  # later rounds of a turn are counted with this one
CHARTED_TURNS = 5
Prices = Callable[[str], Price | None]


class Share(Struct):
    """A running ratio, with the number of samples in it."""

    part: float = 0
    whole: float = 0
    count: int = 0

    def add(self, part: float, whole: float = 1) -> None:
        self.part += part
        self.whole += whole
        self.count += 1

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None


class ModelUse(Struct):
    rounds: int = 0
    estimated_rounds: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # of the rounds that have a price
    unpriced_rounds: int = 0
    is_cost_estimated: bool = False


class Tally:
    """The raw totals from which the report's figures are computed."""

    def __init__(self, prices: Prices, records: Iterable[Record]) -> None:
        self.prices = prices
        self.turns = 0
        self.turn_ms = defaultdict[str, list[float]](list)  # by kind of prompt
        self.summary_ms: list[float] = []
        self.first_result_ms: list[float] = []
        self.parts_ms = defaultdict[Part, float](float)
        self.shares = defaultdict[str, Share](Share)  # by the name of a figure
        self.uncached = Counter[str]()  # tokens, by what changed the prefix
        self.vetoes = Counter[str]()
        self.vetoes_in_force = Counter[str]()  # only of rounds that had a fast model to go to
        self.models = defaultdict[str, ModelUse](ModelUse)
        self.attached_tokens = Share()
        self.after_skills = defaultdict[str, Counter[str]](Counter)  # hashes of commands
        self.experiments = ExperimentTotals()
        self.shortcuts = ShortcutTotals()
        self.endings: dict[str, Decision | None] = {}  # of each conversation's last turn
        self.latest = deque[TurnRecord](maxlen=CHARTED_TURNS)
        self.slowest: TurnRecord | None = None
        for record in records:
            if isinstance(record, BatchRecord):
                if record.user_strategy:
                    self.vetoes[record.veto_reason or "none"] += 1
                if record.user_strategy and record.user_strategy != OFF:
                    self.vetoes_in_force[record.veto_reason or "none"] += 1
            elif record.rounds or record.outcome == "skipped":  # a !command has no rounds
                self._add_turn(record)

    def use_ledger(self, models: Mapping[str, Spending]) -> None:
        """Takes tokens and cost from a conversation's ledger, which has every request so far."""
        logged = self.models
        self.models = defaultdict(ModelUse)
        for name, spent in models.items():
            self.models[name] = ModelUse(
                spent.requests,
                logged[name].estimated_rounds,
                spent.input_tokens,
                spent.cached_tokens,
                spent.output_tokens,
                spent.cost if spent.has_price else None,
                spent.unpriced,
                bool(spent.estimated),
            )

    def _add_turn(self, turn: TurnRecord) -> None:
        self.turns += 1
        self.latest.append(turn)
        if not self.slowest or turn.total_ms > self.slowest.total_ms:
            self.slowest = turn
        self._add_times(turn)
        self._add_ending(turn)
        self.shortcuts.add(turn)
        for number, entry in enumerate(turn.rounds, 1):
            self._add_round(entry, number)
            if entry.is_routed:
                self._add_routed(entry, turn.primary_model)
        for spent in turn.side_rounds or ():
            self._use(spent)
        if turn.calls:
            self.shares["directive"].add(turn.has_directive)
        if turn.attached_tokens:
            self.attached_tokens.add(turn.attached_tokens)
        if turn.attached_files or turn.files_read_again:
            self.shares["attach.read_again"].add(turn.files_read_again, turn.attached_files)
        for skill in turn.skills:
            self.after_skills[skill.name][skill.command_hash] += 1

    def _add_times(self, turn: TurnRecord) -> None:
        for part, ms in turn.parts_ms.items():
            self.parts_ms[part] += ms
        if turn.first_result_ms is not None:
            approvals = (
                end - start for start, end in turn.approvals_ms if end <= turn.first_result_ms
            )
            self.first_result_ms.append(max(turn.first_result_ms - sum(approvals), 0))
        if turn.outcome in ("answered", "skipped"):
            self.turn_ms[turn.user_prompt_classification].append(turn.without_approvals_ms)
        if turn.ending in ("fast", "primary") and turn.rounds:
            self.summary_ms.append(max(turn.rounds[-1].end_ms - turn.rounds[-1].start_ms, 0))
        self.experiments.add(turn)

    def _add_ending(self, turn: TurnRecord) -> None:
        if (before := self.endings.get(turn.conversation_id)) and turn.asks_for_more:
            self.shares[f"more.{before}"].part += 1
        self.endings[turn.conversation_id] = turn.ending
        if turn.ending:
            self.shares[f"more.{turn.ending}"].add(0)
        if turn.ending in ("fast", "primary"):
            self.shares["fast.share"].add(turn.ending == "fast")

    def _add_round(self, entry: RoundEntry, number: int) -> None:
        use = self._use(entry)
        use.estimated_rounds += entry.tokens_source == "estimated"
        if entry.fallback_reason:
            self._use(SideRound(entry.requested_model, entry.wasted_tokens)).estimated_rounds += 1
        if (cached := entry.cached_tokens) is not None:
            self.uncached[entry.after] += max(entry.input_tokens - cached, 0)
            for name in ("all", f"round_{min(number, MAX_ROUND_BUCKET)}", f"after_{entry.after}"):
                self.shares[f"cache.{name}"].add(cached, entry.input_tokens)

    def _use(self, entry: RoundEntry | SideRound) -> ModelUse:
        use = self.models[entry.model]
        use.rounds += 1
        use.input_tokens += entry.input_tokens
        use.cached_tokens += entry.cached_tokens or 0
        use.output_tokens += entry.output_tokens
        cost = entry.cost
        if cost is None and (price := self.prices(entry.model)):  # set since, or an older log
            cost = price.of(Usage(entry.input_tokens, entry.output_tokens, entry.cached_tokens))
        if cost is not None:
            use.cost = (use.cost or 0) + cost
            use.is_cost_estimated |= entry.is_cost_estimated or entry.cost is None
        elif entry.input_tokens:  # a request that was rejected cost nothing
            use.unpriced_rounds += 1
        return use

    def _add_routed(self, entry: RoundEntry, primary_model: str) -> None:
        reason, wasted = entry.fallback_reason, entry.wasted_tokens
        usage = Usage(entry.input_tokens, entry.output_tokens)
        self.shares["fast.fallbacks"].add(bool(reason))
        self.shares["fast.wasted"].add(wasted, wasted or usage.input_tokens + usage.output_tokens)
        if reason == "tool_call_seen" or (entry.is_finished and not reason):
            self.shares["fast.predicted"].add(not reason)
        fast, primary = self.prices(entry.requested_model), self.prices(primary_model)
        if fast and primary:
            spent = fast.of(Usage(wasted, 0)) + primary.of(usage) if reason else fast.of(usage)
            self.shares["fast.cost"].add(spent, primary.of(usage))
