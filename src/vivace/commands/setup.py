"""Commands that show how Vivace is set up."""

from collections.abc import Iterator
from functools import partial

from vivace.config.extensions import listing
from vivace.runtime.command import Command, Host
from vivace.session.session import Session


def commands(session: Session) -> Iterator[Command]:
    yield Command("doctor", "Find what is broken, unsupported or slow", partial(_doctor, session))
    yield Command("extensions", "List the installed extensions", partial(_extensions, session))


async def _doctor(session: Session, host: Host, _: str) -> None:
    from vivace.commands.doctor.checkup import examine
    from vivace.commands.doctor.finding import as_text

    session.recorder.flush()
    host.say(as_text(await examine(session.options, session)))


async def _extensions(session: Session, host: Host, _: str) -> None:
    host.say(listing(session.config))
