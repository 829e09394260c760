"""Commands that show where the time went."""

import asyncio
from collections.abc import Iterator
from functools import partial

from vivace.core.errors import InputError
from vivace.measure.recorder import Recorder
from vivace.runtime.command import Command, Host
from vivace.session.session import Session


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "timing", "Show where the last turn's time went", partial(_timing, session.recorder)
    )
    yield Command(
        "stats",
        "Show times, cache hits, tokens and cost",
        partial(_stats, session),
        ("usage",),
        "[SINCE]",
    )


async def _timing(recorder: Recorder, host: Host, _: str) -> None:
    from vivace.measure.waterfall import as_text

    recorder.flush()
    if not recorder.last:
        raise InputError("No turn has ended yet.")
    host.say(as_text(recorder.last))


async def _stats(session: Session, host: Host, argument: str) -> None:
    from vivace.measure.stats.report import parse_since, survey
    from vivace.measure.stats.tables import as_text

    since = parse_since(argument.removeprefix("--since").lstrip("= ")) if argument else 0
    session.recorder.flush()
    report, _ = await asyncio.to_thread(survey, session.config, session.tool_context.skills, since)
    host.say(as_text(report))
    for warning in report.warnings:
        host.warn(warning)
    if not session.recorder.keeps_log:
        host.warn("The decision log is off, so these figures lack the latest turns.")
