"""Renders a report as one HTML page, which has no scripts and loads nothing."""

import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from vivace.measure import segments, waterfall
from vivace.measure.stats.report import Report
from vivace.measure.stats.tables import NO_DATA, WAITS, Table, headline, tables
from vivace.measure.stats.tally import Tally
from vivace.store.decisions import TurnRecord

EDGES_S = (0.25, 0.5, 1, 2, 3, 5, 8, 12, 20, 30, 60, 120)
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Vivace stats</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; margin: 1.6rem 0 }
th, td { padding: .2rem .5rem; text-align: right; border-bottom: 1px solid #8883 }
th:first-child, td:first-child { text-align: left; white-space: pre-wrap }
td { font-variant-numeric: tabular-nums }
.met td:last-child { color: #2a9148 } .look td:last-child { color: #b97a00 }
.missed td:last-child { color: #d9403a; font-weight: 600 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(22rem, 1fr)); gap: 1.5rem }
figure { margin: 0 0 1.4rem } figcaption { font-weight: 600; margin-bottom: .3rem }
.bins { display: flex; gap: 2px; font-size: 11px; text-align: center; align-items: end }
.bins div { flex: 1 } .bins i { display: block; background: #3b7dd8; min-height: 1px }
.row { display: grid; grid-template-columns: 10rem 1fr 5rem; gap: .6rem; align-items: center }
.row > :last-child { text-align: right }
.track { position: relative; height: .9rem; background: #8881 }
.track i { position: absolute; height: 100%; min-width: 2px }
.key { display: inline-block; width: .8rem; height: .8rem; margin: 0 .3rem 0 .8rem }
.waiting { background: #9dc1ee } .decoding { background: #2563b8 } .retry { background: #d9403a }
.tools { background: #3fa564 } .approval { background: #e3a82b } .own { background: #888 }
</style>
"""


def as_page(report: Report, tally: Tally) -> str:
    times = {WAITS.get(f"turn.{kind}", kind): ms for kind, ms in sorted(tally.turn_ms.items())}
    times |= {WAITS["summary"]: tally.summary_ms, WAITS["first_result"]: tally.first_result_ms}
    charts = "".join(_histogram(title, ms) for title, ms in times.items() if ms)
    keys = (f'<i class="key {part}"></i>{name}' for part, name in segments.NAMES.items())
    drawn = [("Slowest", tally.slowest)] if tally.slowest else []
    drawn += (("Recent", turn) for turn in reversed(tally.latest))
    return "\n".join(
        [
            f"{HEAD}<h1>Vivace stats</h1>",
            *(f"<p>{escape(text)}</p>" for text in (headline(report), *report.warnings)),
            *map(_table, tables(report, tally)),
            f'<h2>Distributions</h2><div class="charts">{charts or NO_DATA}</div>',
            f"<h2>Waterfalls</h2><p>{''.join(keys) if drawn else NO_DATA}</p>",
            *(_waterfall(title, turn) for title, turn in drawn),
        ]
    )


def _table(table: Table) -> str:
    def line(row: Sequence[str]) -> str:
        span = len(table.head) if len(row) == 1 else 1
        cells = "".join(f'<td colspan="{span}">{escape(cell)}</td>' for cell in row)
        look = row[-1] if row[-1] in ("met", "missed", "look closer") else ""
        return f'<tr class="{look}">{cells}</tr>'

    head = "".join(f"<th>{escape(name)}</th>" for name in table.head)
    return f"<table><tr>{head}</tr>{''.join(map(line, table.rows))}</table>"


def _histogram(title: str, times_ms: Iterable[float]) -> str:
    counts = Counter(bisect_right(EDGES_S, ms / 1000) for ms in times_ms)
    labels = [*(f"&lt;{edge:g}".replace(";0.", ";.") for edge in EDGES_S), "more"]
    tallest = max(counts.values())
    bins = "".join(
        f'<div>{counts[n] or ""}<i style="height:{7 * counts[n] / tallest:.2f}rem"></i>'
        f"{label}</div>"
        for n, label in enumerate(labels)
    )
    caption = f"<figcaption>{escape(title)}, in seconds</figcaption>"
    return f'<figure>{caption}<div class="bins">{bins}</div></figure>'


def _waterfall(title: str, turn: TurnRecord) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.time))
    caption = f"{title}: {when} · {turn.user_prompt_classification} · {waterfall.heading(turn)}"
    rows = "".join(
        f'<div class="row" title="{escape(row.note)}"><span>{escape(row.label)}</span>'
        f'<div class="track">{"".join(_bars(row, max(turn.total_ms, 1)))}</div>'
        f"<span>{waterfall.duration(row.ms)}</span></div>"
        for row in waterfall.rows(turn)
    )
    return f"<figure><figcaption>{escape(caption)}</figcaption>{rows}</figure>"


def _bars(row: waterfall.Row, total_ms: float) -> Iterator[str]:
    for part, start, end in row.segments:
        place = f"left:{start / total_ms:.2%};width:{(end - start) / total_ms:.2%}"
        yield f'<i class="{part}" style="{place}"></i>'
