"""Every figure that is in use, as tables for both the terminal and the HTML page."""

import textwrap
from collections.abc import Iterator, Sequence

from msgspec import Struct

from vivace.core.text import counted
from vivace.measure import wording
from vivace.measure.segments import NAMES
from vivace.measure.stats.experiments import CONFIDENCE, MIN_CONVERSATIONS, Effect
from vivace.measure.stats.figures import Figure
from vivace.measure.stats.overview import shares, spending
from vivace.measure.stats.report import Report
from vivace.measure.stats.shortcuts import ShortcutUse
from vivace.measure.stats.tally import ModelUse, Tally
from vivace.measure.waterfall import duration

NO_DATA = "no data"
MAX_WIDTH = 78
# The names here are those of `--json`, whose own labels scripts may rely on.
WAITS = {
    "turn.query": "A question",
    "turn.action": "A job to do",
    "turn.analysis": "An analysis",
    "turn.unknown": "Any other turn",
    "first_result": "First result",
    "summary": "A summary",
}
CACHE = {
    "cache.all": "All rounds",
    "cache.round_1": "A turn's first round",
    "cache.round_2": "Its second",
    "cache.round_3": "Its third",
    "cache.round_4": "Its later ones",
    "cache.after_memory": "After saving a memory",
    "cache.after_model": "After /model",
}
ENDINGS = {
    "directive": "A result could end the turn",
    "more.skip": "You wanted more than output",
}
FAST_MODEL = {
    "fast.share": "Summaries that it wrote",
    "fast.fallbacks": "Rounds done again",
    "fast.wasted": "Tokens wasted",
    "fast.cost": "Cost beside the main model",
    "fast.predicted": "Rounds that needed no tool",
    "more.fast": "You wanted more after it",
    "more.primary": "The same, for the main model",
}


class Table(Struct):
    head: Sequence[str]  # the title, then the names of the other columns
    rows: Sequence[Sequence[str]]  # a row of one cell is a sentence


def headline(report: Report) -> str:
    return f"{counted(report.turns, 'turn')} in {counted(report.conversations, 'conversation')}"


def no_turns(since: float) -> str:
    return f"There is no data: no turn has been recorded {'in that time' if since else 'yet'}."


def tables(report: Report, tally: Tally) -> Iterator[Table]:
    """Leaves out each table, row and column that has nothing to say."""
    for table in _all_tables(report, tally):
        if table.rows:
            full = [row for row in table.rows if len(row) > 1]
            kept = [at for at in range(len(table.head)) if not at or any(row[at] for row in full)]
            head, *rows = (
                [row[at] for at in kept if at < len(row)] for row in (table.head, *table.rows)
            )
            yield Table(head, rows)


def as_text(report: Report, tally: Tally, width: int = MAX_WIDTH) -> str:
    width = min(width, MAX_WIDTH)
    return "\n\n".join("\n".join(_lines(table, width)) for table in tables(report, tally))


def _all_tables(report: Report, tally: Tally) -> Iterator[Table]:
    figures = _in_use(report, tally)
    yield Table(["Wait for", "Usual", "Slow", "Turns", "Target", ""], [*_waits(figures)])
    yield Table(["Where the time went", "Time", "Share"], [*_parts(tally)])
    yield Table(["Model", "Requests", "In", "Cached", "Out", "Cost"], [*_models(tally.models)])
    for title, labels in (
        ("Input from the cache", CACHE),
        ("How turns ended", ENDINGS),
        ("The fast model", FAST_MODEL),
    ):
        rows = [_share(label, figures[name]) for name, label in labels.items() if name in figures]
        if rows and labels is CACHE:
            rows.append(["These leave out subagents and other side requests."])
        yield Table([title, "Share", "Target", ""], rows)
    advice = dict.fromkeys(figure.advice for figure in figures.values() if figure.advice)
    yield Table(["Advice"], [[sentence] for sentence in advice])
    yield Table(
        ["Vetoes: why the fast model was passed over", "Rounds"],
        [
            [wording.reason(name), f"{count:,}"]
            for name, count in tally.vetoes_in_force.most_common()
            if name != "none"
        ],
    )
    yield Table(
        ["Shortcut", "Times", "Saved", "Tokens", "Files", "Used", "Read again"],
        [*_shortcuts(report.shortcuts)],
    )
    yield Table(
        ["Skills that are usually followed by one command"],
        [
            [f"{s.name}, {s.followed} times of {s.uses}. To save that round, add {s.front_matter}"]
            for s in report.skills
        ],
    )
    yield Table(["Experiments"], [[_effect(effect)] for effect in report.experiments])


def _in_use(report: Report, tally: Tally) -> dict[str, Figure]:
    figures = {figure.name: figure for figure in report.figures if figure.value is not None}
    if not (tally.after_skills or "skillRun" in report.shortcuts):  # its target is for skills
        figures.pop("directive", None)
    if "more.fast" not in figures:  # it is there only to compare with
        figures.pop("more.primary", None)
    return figures


def _lines(table: Table, width: int) -> Iterator[str]:
    columns = zip(table.head, *(row for row in table.rows if len(row) > 1), strict=True)
    widths = [max(map(len, column)) for column in columns]
    for row in (table.head, *table.rows):
        if len(row) == 1 and row is not table.head:
            yield textwrap.fill(row[0], width, initial_indent="- ", subsequent_indent="  ")
        else:
            cells = map(str.rjust, row[1:], widths[1:])
            yield "  ".join([row[0].ljust(widths[0]), *cells]).rstrip()


def _waits(figures: dict[str, Figure]) -> Iterator[list[str]]:
    names = [name for name in WAITS if f"{name}.p50" in figures]
    for name in names:
        usual, slow = figures[f"{name}.p50"], figures[f"{name}.p95"]
        times = (duration((figure.value or 0) * 1000) for figure in (usual, slow))
        verdict = "missed" if slow.verdict == "missed" else usual.verdict or ""
        target = ", ".join(one.mark.removeprefix("under ") for one in (usual, slow) if one.mark)
        yield [WAITS[name], *times, f"{usual.count:,}", target, verdict]
    if names:
        yield ["Of finished turns, half were within Usual, and 19 in 20 within Slow."]


def _parts(tally: Tally) -> Iterator[list[str]]:
    for part, share in shares(tally).items():
        yield [NAMES[part], duration(tally.parts_ms[part]), f"{share}%"]
    if approvals_ms := tally.parts_ms.get("approval"):
        yield [f"Not counted: {duration(approvals_ms)} of {NAMES['approval']}."]


def _share(label: str, figure: Figure) -> list[str]:
    mark = "no higher" if figure.name == "more.fast" else figure.mark
    return [label, f"{figure.value:.1%}", mark, figure.verdict or ""]


def _shortcuts(shortcuts: dict[str, ShortcutUse]) -> Iterator[list[str]]:
    uses = shortcuts.values()
    for name, use in shortcuts.items():
        files = use.files, use.files_used, use.files_read_again
        yield [
            name,
            f"{use.taken:,}",
            duration(use.saved_s * 1000) if use.saved_rounds else "",
            f"{use.attached_tokens:,}" if use.attached_tokens else "",
            *(f"{count:,}" if use.files else "" for count in files),
        ]
    yield from ([f"{n}: {wording.SHORTCUTS[n]}."] for n in shortcuts if n in wording.SHORTCUTS)
    if rounds := sum(use.saved_rounds for use in uses):
        yield [f"Saved is an estimate, for {counted(rounds, 'round')} left out."]
    if any(use.attached_tokens for use in uses):
        reading = duration(sum(use.prefill_s for use in uses) * 1000)
        yield [f"The model took an estimated {reading} to read those tokens."]
    if any(use.files for use in uses):
        yield ["Used: the model edited the file, or named it in its answer."]


def _models(models: dict[str, ModelUse]) -> Iterator[list[str]]:
    whole = spending(models.values())
    for name, use in models.items():
        cached = f"{use.cached_tokens:,}" if use.cached_tokens else ""
        cost = spending([use]).text if whole.has_price else ""
        counts = (f"{count:,}" for count in (use.rounds, use.input_tokens))
        yield [name, *counts, cached, f"{use.output_tokens:,}", cost]
    if models:
        yield ["In and Out are tokens, with those of subagents and other side requests."]
    if estimated := sum(use.estimated_rounds for use in models.values()):
        yield [f"The tokens of {counted(estimated, 'request')} are estimates."]
    if whole.estimated:
        yield ["~ marks an estimate from tokens and prices."]
    if whole.unpriced:
        unpriced = counted(whole.unpriced, "request")
        yield [f"The cost of {unpriced} is unknown. Set prices in modelPricing."]


def _effect(effect: Effect) -> str:
    arms = (
        f"{counted(effect.conversations_on, 'conversation')} on, {effect.conversations_off:,} off"
    )
    subject = f"speed.{effect.switch}, {effect.measure} ({arms})"
    if effect.interval_s is None:
        return f"{subject}: too little data; each side needs {MIN_CONVERSATIONS} conversations."
    low, high = effect.interval_s
    verdict = "quicker when on" if high < 0 else "slower when on" if low > 0 else "no clear effect"
    return (
        f"{subject}: {verdict}. With it on, the wait changes by {(low + high) / 2:+.2f} s a prompt "
        f"({CONFIDENCE:.0%} interval {low:+.2f} to {high:+.2f} s)."
    )
