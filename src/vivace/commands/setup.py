"""Commands that show how Vivace is set up."""

from collections.abc import Iterator

from vivace.config.extensions import listing
from vivace.runtime.command import Command, Host
from vivace.session.runner import Runner


def commands(_: Runner) -> Iterator[Command]:
    yield Command("doctor", "Find what is broken, unsupported or slow", _doctor)
    yield Command("extensions", "List the installed extensions", _extensions)


async def _doctor(runner: Runner, host: Host, _: str) -> None:
    from vivace.commands.doctor.checkup import examine
    from vivace.commands.doctor.finding import as_text

    runner.parts.recorder.flush()
    host.say(as_text(await examine(runner.parts.options, runner.parts)))


async def _extensions(runner: Runner, host: Host, _: str) -> None:
    host.say(listing(runner.parts.config))
