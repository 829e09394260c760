"""Defines each reported figure, its target, and the advice for when it misses the target."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from vivace.measure.stats.tally import MAX_ROUND_BUCKET, Tally
from vivace.store.decisions import Part

Verdict = Literal["met", "look closer", "missed"]
KINDS = ("query", "action", "analysis", "unknown")
GOOD_CACHE, BROKEN_CACHE = 0.7, 0.4
ADVICE_BY_PART: dict[Part, str] = {
    "waiting": "waiting for the first token, so check the cache hits or try a nearer server",
    "decoding": "decoding, so try less reasoning effort or a faster model",
    "retry": "retries, so check the provider's rate limit and your connection",
    "tools": "tools, so see with /timing which command is slow",
    "own": "Vivace itself, so look for a slow hook or a high speed.lookMs",
}
ADVICE_BY_CACHE_MISS = {
    "": "with an unchanged prefix, so check that the server has prefix caching on",
    "start": "at the start of a conversation, so keep speed.warmCache on or resume with --continue",
    "clear": "after /clear, so shorten the context files that every conversation begins with",
    "model": "after /model, so change models less often within a conversation",
    "memory": "after a saved memory, which should change nothing, so report it as a fault",
    "compaction": "after a compaction, so try a model with a larger context window",
    "idle": "after a pause that outlasted the server's cache, so keep speed.warmCache on",
    "routing": "on the fast model, which lacks the primary's cache, so run vivace calibrate",
}
LESS_ROUTING = "so set summaryTierStrategy to auto, or switch routing off."


class Figure(Struct):
    """One statistic of the report. `mark` is its target, in words."""

    name: str
    label: str
    value: float | None
    unit: Literal["seconds", "share", "tokens"]
    count: int  # of the turns or rounds behind it
    mark: str = ""
    verdict: Verdict | None = None
    advice: str = ""

    def against(self, mark: str, is_met: Callable[[float], bool], advice: str) -> "Figure":
        """Sets the target, and the verdict and advice that follow from it."""
        self.mark = mark
        if self.value is not None:
            self.verdict, self.advice = ("met", "") if is_met(self.value) else ("missed", advice)
        return self


def figures(tally: Tally) -> list[Figure]:
    groups = (_times, _cache, _endings, _fast_rounds, _attachments)
    return [figure for group in groups for figure in group(tally)]


def percentile(ordered: list[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def _percentiles(name: str, label: str, times_ms: list[float]) -> list[Figure]:
    ordered = sorted(times_ms)

    def at(percent: int) -> float | None:
        return percentile(ordered, percent) / 1000 if ordered else None

    return [
        Figure(f"{name}.p{p}", f"{label}, P{p}", at(p), "seconds", len(ordered)) for p in (50, 95)
    ]


def _share(tally: Tally, name: str, label: str) -> Figure:
    return Figure(name, label, tally.shares[name].value, "share", tally.shares[name].count)


def _times(tally: Tally) -> Iterator[Figure]:
    slowest = max(ADVICE_BY_PART, key=lambda part: tally.parts_ms.get(part, 0))
    advice = f"The largest part of the time is {ADVICE_BY_PART[slowest]}."

    def under(pair: list[Figure], *limits_s: int) -> Iterator[Figure]:
        for figure, limit in zip(pair, limits_s, strict=True):
            yield figure.against(f"under {limit} s", float(limit).__gt__, advice)

    for kind in KINDS:
        pair = _percentiles(f"turn.{kind}", f"Turn time, {kind}", tally.turn_ms.get(kind, []))
        yield from under(pair, 8, 12) if kind == "query" else pair
    yield from _percentiles("summary", "Summary round", tally.summary_ms)
    yield from under(_percentiles("first_result", "First result", tally.first_result_ms), 5, 8)


def _cache(tally: Tally) -> Iterator[Figure]:
    likeliest = next((cause for cause, _ in tally.uncached.most_common(1)), "")
    labels = {"all": "overall"} | {f"round_{n}": f"round {n}" for n in range(1, MAX_ROUND_BUCKET)}
    labels[f"round_{MAX_ROUND_BUCKET}"] = "later rounds"
    labels |= {"after_memory": "after saved memory", "after_model": "after /model"}
    for name, label in labels.items():
        cause = name.removeprefix("after_") if name.startswith("after_") else likeliest
        where = ADVICE_BY_CACHE_MISS.get(cause, f"after a {cause}, which rewrites the history")
        figure = _share(tally, f"cache.{name}", f"Cache hits, {label}")
        figure.against("over 70%", GOOD_CACHE.__lt__, f"Most tokens missed the cache {where}.")
        if figure.verdict == "missed" and (figure.value or 0) >= BROKEN_CACHE:
            figure.verdict = "look closer"
        yield figure


def _endings(tally: Tally) -> Iterator[Figure]:
    yield _share(tally, "directive", "Turns with a directive").against(
        "60% or more",
        lambda share: share >= 0.6,
        "Give postExecution to the skills whose output is the answer.",
    )
    yield _share(tally, "more.skip", "Asked for more after a skip").against(
        "under 1%",
        lambda share: share < 0.01,
        "Raw output is often not enough, so take skipLlmRound off a skill or set alwaysSummarize.",
    )
    fast = _share(tally, "more.fast", "  after a fast summary")
    primary = _share(tally, "more.primary", "  after a primary summary")
    fast.mark = "at most primary"
    if primary.value is not None:
        advice = f"Fast summaries leave more out than the primary's, {LESS_ROUTING}"
        fast.against(fast.mark, primary.value.__ge__, advice)
    yield from (fast, primary)


def _fast_rounds(tally: Tally) -> Iterator[Figure]:
    share = _share(tally, "fast.share", "Fast rounds, share of summaries")
    if not tally.shares["fast.fallbacks"].count:  # routing is off, which misses no mark
        share.value, share.count = None, 0
    few = "Few summaries go to the fast model, and the vetoes below say why."
    many = f"More summaries go to the fast model than is likely to be safe, {LESS_ROUTING}"
    advice = few if (share.value or 0) < 0.3 else many
    yield share.against("30% to 50%", lambda value: 0.3 <= value <= 0.5, advice)
    for name, label, limit, trouble in (
        ("fallbacks", "fallbacks", 0.1, "The primary often has to repeat a fast round"),
        ("wasted", "tokens wasted", 0.15, "Fallbacks waste much of the fast model's work"),
        ("cost", "cost against primary", 0.7, "Fast rounds save little money"),
    ):
        figure = _share(tally, f"fast.{name}", f"Fast rounds, {label}")
        advice = f"{trouble}, so try another fastModel, or switch routing off."
        yield figure.against(f"under {limit:.0%}", limit.__gt__, advice)
    yield _share(tally, "fast.predicted", "Fast rounds that needed no tool").against(
        "98% or more",
        lambda value: value >= 0.98,
        f"Rounds that needed a tool were taken for summaries, {LESS_ROUTING}",
    )


def _attachments(tally: Tally) -> Iterator[Figure]:
    spent = tally.attached_tokens
    yield Figure("attach.tokens", "Attached tokens", spent.part or None, "tokens", spent.count)
    yield _share(tally, "attach.read_again", "Attached files read again")
