"""Formats a report as tables, for both the terminal and the HTML page."""

import textwrap
from collections.abc import Iterator, Sequence

from msgspec import Struct

from vivace.core.text import counted
from vivace.measure.segments import NAMES
from vivace.measure.stats.experiments import CONFIDENCE, MIN_CONVERSATIONS, Effect
from vivace.measure.stats.figures import Figure
from vivace.measure.stats.report import Report
from vivace.measure.stats.shortcuts import ShortcutUse
from vivace.measure.stats.tally import ModelUse
from vivace.measure.waterfall import duration

NO_DATA = "no data"
WIDTH = 78


class Table(Struct):
    head: Sequence[str]  # the title, then the names of the other columns
    rows: Sequence[Sequence[str]]  # a row of one cell is a sentence


def headline(report: Report) -> str:
    return f"{counted(report.turns, 'turn')} in {counted(report.conversations, 'conversation')}"


def tables(report: Report) -> Iterator[Table]:
    yield Table(["Figure", "Value", "Count", "Mark", ""], [*map(_figure, report.figures)])
    if advice := dict.fromkeys(figure.advice for figure in report.figures if figure.advice):
        yield Table(["Advice"], [[sentence] for sentence in advice])
    whole_s = sum(report.seconds.values())
    spent = [(name, report.seconds.get(part)) for part, name in NAMES.items()]
    yield Table(
        ["Where the time went", "Time", "Share"],
        [[name, duration(s * 1000), f"{s / whole_s:.1%}"] for name, s in spent if s],
    )
    yield Table(
        ["Shortcut", "Taken", "Saved", "Attached", "Prefill", "Files", "Used", "Read again"],
        [*_shortcuts(report.shortcuts)],
    )
    batches = sum(report.vetoes.values())
    yield Table(
        ["Veto on the fast model", "Rounds", "Share"],
        [[name, f"{n:,}", f"{n / batches:.1%}"] for name, n in report.vetoes.items()],
    )
    yield Table(
        ["Model", "Rounds", "Tokens in", "Cached", "Out", "Cost"], [*_models(report.models)]
    )
    yield Table(
        ["Skills that are usually followed by one command"],
        [
            [f"{s.name}, {s.followed} times of {s.uses}. To save that round, add {s.front_matter}"]
            for s in report.skills
        ],
    )
    if report.experiments:
        yield Table(["Experiments"], [[_effect(effect)] for effect in report.experiments])


def as_text(report: Report) -> str:
    if not report.turns:
        return f"The decision log has {NO_DATA} for that time."
    return "\n\n".join([headline(report), *("\n".join(_lines(t)) for t in tables(report))])


def _lines(table: Table) -> Iterator[str]:
    if not table.rows:
        yield f"{table.head[0]}: {NO_DATA}"
        return
    columns = zip(table.head, *(row for row in table.rows if len(row) > 1), strict=True)
    widths = [max(map(len, column)) for column in columns]
    for row in (table.head, *table.rows):
        if len(row) == 1 and row is not table.head:
            yield textwrap.fill(row[0], WIDTH, initial_indent="- ", subsequent_indent="  ")
        else:
            cells = map(str.rjust, row[1:], widths[1:])
            yield "  ".join([row[0].ljust(widths[0]), *cells]).rstrip()


def _figure(figure: Figure) -> list[str]:
    if figure.value is None:
        return [figure.label, NO_DATA, "", figure.mark, ""]
    form = {"seconds": "{:.2f} s", "share": "{:.1%}", "tokens": "{:,.0f}"}[figure.unit]
    value = form.format(figure.value)
    return [figure.label, value, f"{figure.count:,}", figure.mark, figure.verdict or ""]


def _shortcuts(shortcuts: dict[str, ShortcutUse]) -> Iterator[list[str]]:
    for name, use in shortcuts.items():
        saved = f"{use.saved_s:,.1f} s" if use.saved_rounds else ""
        cost = f"{use.attached_tokens:,}", f"{use.prefill_s:,.1f} s"
        files = use.files, use.files_used, use.files_read_again
        yield [
            name,
            f"{use.taken:,}",
            saved,
            *(cell if use.attached_tokens else "" for cell in cost),
            *(f"{count:,}" if use.files else "" for count in files),
        ]
    if shortcuts:
        rounds = counted(sum(use.saved_rounds for use in shortcuts.values()), "round")
        yield [f"Saved: {rounds} that did not happen. Attached: tokens. Times are estimates."]
        yield ["Used: the model edited the file, or named it in its answer."]


def _models(models: dict[str, ModelUse]) -> Iterator[list[str]]:
    for name, use in models.items():
        counts = use.rounds, use.input_tokens, use.cached_tokens, use.output_tokens
        yield [name, *(f"{count:,}" for count in counts), _cost(use)]
    if any(use.is_cost_estimated for use in models.values()):
        yield ["Costs are in US dollars. ~ marks an estimate from tokens and prices."]
    if unpriced := sum(use.unpriced_rounds for use in models.values()):
        yield [f"The cost of {counted(unpriced, 'round')} is unknown. Set prices in modelPricing."]
    if estimated := sum(use.estimated_rounds for use in models.values()):
        yield [f"The tokens of {counted(estimated, 'round')} are estimates."]


def _cost(use: ModelUse) -> str:
    if use.cost is None:
        return "no price"
    places = 6 if 0 < use.cost < 0.0001 else 4
    known = "~" * use.is_cost_estimated + f"{use.cost:,.{places}f}"
    return f"{known} + unknown" if use.unpriced_rounds else known


def _effect(effect: Effect) -> str:
    arms = (
        f"{counted(effect.conversations_on, 'conversation')} on, {effect.conversations_off:,} off"
    )
    subject = f"speed.{effect.switch}, {effect.measure} ({arms})"
    if effect.interval_s is None:
        return f"{subject}: too little data; each arm needs {MIN_CONVERSATIONS} conversations."
    low, high = effect.interval_s
    verdict = "quicker when on" if high < 0 else "slower when on" if low > 0 else "no clear effect"
    return (
        f"{subject}: {verdict}. On less off is {(low + high) / 2:+.2f} s a prompt "
        f"({CONFIDENCE:.0%} interval {low:+.2f} to {high:+.2f} s)."
    )
