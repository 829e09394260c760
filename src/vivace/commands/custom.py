"""Each custom command's file as a command."""

from collections.abc import Iterator
from functools import partial

from vivace.commands.custom_files import CustomCommand, load_commands
from vivace.core.errors import ConfigError
from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared
from vivace.session.runner import Runner


def commands(runner: Runner, taken: set[str]) -> Iterator[Command]:
    """An extension's command whose name is among those `taken` becomes `extension.name`."""
    for custom in load_commands(runner.parts.config):
        owner = custom.extension
        name = (
            f"{owner}.{custom.name}" if owner and custom.name.casefold() in taken else custom.name
        )
        about = custom.problem or custom.description or f"The prompt in {custom.path.name}"
        about = f"[{owner}] {about}" if owner else about
        yield Command(name, about, partial(_use, custom, name), hint=custom.hint)


async def _use(custom: CustomCommand, name: str, runner: Runner, host: Host, args: str) -> Prepared:
    from vivace.commands.input.expansion import Expansion

    expansion = Expansion(runner.parts, name, args)
    if custom.problem:
        host.fill_input(expansion.line)
        raise ConfigError(custom.problem)
    return Prepared(expansion.line, steps=(partial(expansion.step, custom.pieces),))
