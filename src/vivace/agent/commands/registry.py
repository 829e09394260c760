"""Finds the command that a line names, and sends any other line to the model."""

from collections.abc import Iterator

from vivace.agent.commands.command import Command, Host
from vivace.agent.runner import Runner
from vivace.core.errors import InputError
from vivace.core.messages import UserMessage
from vivace.core.states import State


async def _help(runner: Runner, host: Host, _: str) -> None:
    usages = {f"/{c.name} {c.hint}".rstrip(): c.about for c in commands(runner)}
    host.say("\n".join(f"{usage:28} {about}" for usage, about in usages.items()))


async def _quit(_: Runner, host: Host, __: str) -> None:
    host.quit()


def commands(runner: Runner) -> list[Command]:
    return [
        Command("help", "List the commands", _help, ("?",)),
        Command("quit", "Leave", _quit, ("exit",)),
    ]


def completions(runner: Runner, typed: str) -> Iterator[tuple[str, str]]:
    """Words that could end a line that starts with a slash, each with a description."""
    name, space, argument = typed[1:].partition(" ")
    if not space:
        yield from ((f"/{c.name}", c.about) for c in commands(runner) if c.name.startswith(name))
    elif command := _find(runner, name):
        yield from ((word, "") for word in command.choices(runner) if word.startswith(argument))


async def submit(runner: Runner, host: Host, text: str, *, is_queued: bool = False) -> None:
    name, *argument = text.split(maxsplit=1)
    if not name.startswith("/") or "/" in name[1:]:  # an absolute path is no command
        (runner.enqueue if is_queued else runner.send)(UserMessage(text))
    elif (command := _find(runner, name[1:])) is None:
        raise InputError(f"There is no command {name}. /help lists them.")
    elif command.needs_idle and runner.state is not State.IDLE:
        raise InputError(f"{name} has to wait until the turn ends. Esc stops it.")
    else:
        await command.run(runner, host, "".join(argument).strip())


def _find(runner: Runner, name: str) -> Command | None:
    return next((c for c in commands(runner) if name in (c.name, *c.aliases)), None)
