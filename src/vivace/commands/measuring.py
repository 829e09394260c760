"""Commands that show where the time went."""

import asyncio
from collections.abc import Iterator

from vivace.core.errors import InputError
from vivace.runtime.command import Command, Host
from vivace.session.runner import Runner


def commands(_: Runner) -> Iterator[Command]:
    yield Command("timing", "Show where the last turn's time went", _timing)
    yield Command("stats", "Show times, cache hits, tokens and cost", _stats, ("usage",), "[SINCE]")


async def _timing(runner: Runner, host: Host, _: str) -> None:
    from vivace.measure.waterfall import as_text

    recorder = runner.parts.recorder
    recorder.flush()
    if not recorder.last:
        raise InputError("No turn has ended yet.")
    host.say(as_text(recorder.last))


async def _stats(runner: Runner, host: Host, argument: str) -> None:
    from vivace.measure.stats.report import parse_since, survey
    from vivace.measure.stats.tables import as_text

    parts = runner.parts
    since = parse_since(argument.removeprefix("--since").lstrip("= ")) if argument else 0
    parts.recorder.flush()
    report, _ = await asyncio.to_thread(survey, parts.config, parts.skills, since)
    host.say(as_text(report))
    for warning in report.warnings:
        host.warn(warning)
    if not parts.recorder.keeps_log:
        host.warn("The decision log is off, so these figures lack the latest turns.")
