"""Commands about the program itself."""

from collections.abc import Iterator

from vivace.agent.commands import registry
from vivace.agent.commands.command import Command, Host
from vivace.agent.runner import Runner


def commands(_: Runner) -> Iterator[Command]:
    yield Command("help", "List the commands", _help, ("?",))
    yield Command("quit", "Leave", _quit, ("exit",))


async def _help(runner: Runner, host: Host, _: str) -> None:
    usages = {f"/{c.name} {c.hint}".rstrip(): c.about for c in registry.commands(runner)}
    host.say("\n".join(f"{usage:28} {about}" for usage, about in usages.items()))


async def _quit(_: Runner, host: Host, __: str) -> None:
    host.quit()
