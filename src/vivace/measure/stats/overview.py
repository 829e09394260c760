"""The few plain lines that /stats shows unless it is asked for every figure."""

from collections.abc import Iterable, Iterator

from vivace.core.spending import Spending, total
from vivace.measure.segments import NAMES, percentages
from vivace.measure.stats.figures import percentile
from vivace.measure.stats.tally import ModelUse, Tally
from vivace.measure.waterfall import duration
from vivace.runtime.formatting import table
from vivace.store.decisions import Part


def overview(tally: Tally) -> str:
    return table(_rows(tally))


def shares(tally: Tally) -> dict[Part, int]:
    """What the user waited for, largest first. The time that they took to approve is no wait."""
    largest_first = sorted(tally.parts_ms.items(), key=lambda pair: -pair[1])
    return percentages({part: ms for part, ms in largest_first if part != "approval"})


def spending(uses: Iterable[ModelUse]) -> Spending:
    """Their tokens and cost, in the form that words a cost everywhere else."""
    return total(
        Spending(
            requests=use.unpriced_rounds + (use.cost is not None),
            unpriced=use.unpriced_rounds,
            estimated=use.is_cost_estimated,
            input_tokens=use.input_tokens,
            cached_tokens=use.cached_tokens,
            output_tokens=use.output_tokens,
            cost=use.cost or 0,
        )
        for use in uses
    )


def _rows(tally: Tally) -> Iterator[tuple[str, str]]:
    if waits := sorted(ms for kind in tally.turn_ms.values() for ms in kind):
        longest = f"; the longest was {duration(waits[-1])}" if waits[1:] else ""
        yield "Usual wait", f"{duration(percentile(waits, 50))} for a turn{longest}"
        if tally.parts_ms.get("approval"):
            yield "", "not counting the time that you took to answer"
    large = (pair for pair in shares(tally).items() if pair[1])
    for number, (part, share) in enumerate(large):
        yield "" if number else "Where it went", f"{share}% {NAMES[part]}"
    spent = spending(tally.models.values())
    if spent.input_tokens:
        about = "about " * any(use.estimated_rounds for use in tally.models.values())
        cached = f" ({spent.cached_tokens / spent.input_tokens:.0%} cached)"
        cached *= bool(spent.cached_tokens)
        yield "Tokens", f"{about}{spent.input_tokens:,} in{cached}, {spent.output_tokens:,} out"
    if spent.has_price:
        yield "Cost", spent.text + " (an estimate)" * bool(spent.estimated)
    elif spent.unpriced:
        yield "Cost", "unknown; /cost shows how to set a price"
