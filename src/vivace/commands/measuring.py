"""Commands that show where the time went."""

import asyncio
import re
from collections.abc import Iterator
from functools import partial

from vivace.core.errors import InputError
from vivace.core.text import counted
from vivace.measure.recorder import Recorder
from vivace.runtime.command import Command, Host
from vivace.session.session import Session


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "timing", "Show where the last turn's time went", partial(_timing, session.recorder)
    )
    yield Command(
        "stats",
        "Show waits, tokens and cost",
        partial(_stats, session),
        ("usage",),
        "[all|SINCE] [full]",
        choices=lambda: ("all", "full"),
    )


async def _timing(recorder: Recorder, host: Host, _: str) -> None:
    from vivace.measure.waterfall import as_text

    recorder.flush()
    if not recorder.last:
        raise InputError("No turn has ended yet.")
    host.say(as_text(recorder.last, host.width()))


async def _stats(session: Session, host: Host, argument: str) -> None:
    from vivace.measure.stats.overview import overview
    from vivace.measure.stats.report import parse_since, survey
    from vivace.measure.stats.tables import as_text, headline, no_turns

    when, is_full = _stats_arguments(argument)
    since = 0 if when in ("", "all") else parse_since(when)
    own_id = session.id if session.transcript.chat.said and not when else ""
    session.recorder.flush()
    skills = session.tool_context.skills
    report, tally = await asyncio.to_thread(survey, session.config, skills, since, own_id)
    heading = headline(report)
    hints = [" ".join(filter(None, ["/stats", when, "full has every figure."]))]
    if own_id:
        tally.use_ledger(session.models.ledger.conversation)
        heading = "This conversation" + f": {counted(report.turns, 'turn')}" * bool(report.turns)
        hints.append("/stats all covers all conversations.")
    elif not when:
        heading = f"This conversation has no turn yet. Earlier: {heading}"
    if not (report.turns or own_id):
        host.say(no_turns(since))
    elif is_full:
        host.say(f"{heading}\n\n{as_text(report, tally, host.width())}")
    else:
        host.say(f"{heading}\n{overview(tally)}\n\n{' '.join(hints)}")
    for warning in report.warnings:
        host.warn(warning)
    if not session.recorder.keeps_log:
        host.warn("The decision log is off, so these figures lack the latest turns.")


def _stats_arguments(argument: str) -> tuple[str, bool]:
    """Returns the period, which is "", "all" or a time, and whether every figure is wanted."""
    words = re.sub("--since=?", "", argument).split()
    options = {word: word.lstrip("-").lower() for word in words}
    time = " ".join(word for word in words if options[word] not in ("all", "full"))
    return time or "all" * ("all" in options.values()), "full" in options.values()
