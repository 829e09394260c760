"""Estimates the effect of a speed switch from an A/B experiment.

The unit of analysis is the conversation, because its turns are correlated.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import NormalDist, fmean, variance

from msgspec import Struct

from vivace.store.decisions import TurnRecord

MIN_CONVERSATIONS = 10  # in each arm
CONFIDENCE = 0.95


class Effect(Struct):
    """The difference that one switch makes to one measure."""

    switch: str
    measure: str
    conversations_on: int
    conversations_off: int
    mean_on_s: float | None
    mean_off_s: float | None
    interval_s: tuple[float, float] | None  # of on minus off; None with too little data


class _Sums(Struct):
    prompts: set[str] = set()  # a continued turn counts towards its original prompt
    total_s: float = 0
    ready_s: float = 0


class ExperimentTotals:
    """Sums turn times by switch, arm and conversation."""

    def __init__(self) -> None:
        self._sums = defaultdict[tuple[str, str], dict[str, _Sums]](lambda: defaultdict(_Sums))

    def add(self, turn: TurnRecord) -> None:
        # A summary that the user typed over is a finished turn too.
        is_done = turn.outcome in ("answered", "skipped") or turn.ready_ms < turn.total_ms
        if turn.experiment and turn.arm and is_done:
            sums = self._sums[turn.experiment, turn.arm][turn.conversation_id]
            sums.prompts.add(turn.prompt_id)
            sums.total_s += turn.without_approvals_ms / 1000
            sums.ready_s += (turn.without_approvals_ms - turn.total_ms + turn.ready_ms) / 1000

    def effects(self) -> Iterator[Effect]:
        for switch in sorted({switch for switch, _ in self._sums}):
            for measure, field in (
                ("turn time", "total_s"),
                ("time until you can type", "ready_s"),
            ):
                on, off = (self._means(switch, arm, field) for arm in ("on", "off"))
                mean_on, mean_off = (fmean(arm) if arm else None for arm in (on, off))
                yield Effect(
                    switch, measure, len(on), len(off), mean_on, mean_off, _interval(on, off)
                )

    def _means(self, switch: str, arm: str, field: str) -> list[float]:
        return [getattr(s, field) / len(s.prompts) for s in self._sums[switch, arm].values()]


def _interval(on: Sequence[float], off: Sequence[float]) -> tuple[float, float] | None:
    """Returns Welch's confidence interval, which allows arms of different size and variance."""
    if min(len(on), len(off)) < MIN_CONVERSATIONS:
        return None
    a, b = variance(on) / len(on), variance(off) / len(off)
    spread = a * a / (len(on) - 1) + b * b / (len(off) - 1)
    margin = _t_quantile((a + b) ** 2 / spread) * math.sqrt(a + b) if spread else 0
    difference = fmean(on) - fmean(off)
    return difference - margin, difference + margin


def _t_quantile(freedom: float) -> float:
    """Approximates Student's t quantile by the Cornish-Fisher expansion.

    It is within 0.005 for 9 or more degrees of freedom.
    """
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
