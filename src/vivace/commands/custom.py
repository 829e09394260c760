"""Turns custom command files into slash commands."""

from collections.abc import Iterator
from functools import partial

from vivace.commands.custom_files import CustomCommand, load_commands
from vivace.core.errors import ConfigError
from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared
from vivace.session.session import Session


def commands(session: Session, taken: set[str]) -> Iterator[Command]:
    """Yields the custom commands. If a name is `taken`, an extension's command gets a prefix."""
    for custom in load_commands(session.config):
        owner = custom.extension
        name = (
            f"{owner}.{custom.name}" if owner and custom.name.casefold() in taken else custom.name
        )
        about = custom.problem or custom.description or f"The prompt in {custom.path.name}"
        about = f"[{owner}] {about}" if owner else about
        yield Command(name, about, partial(_use, custom, name, session), hint=custom.hint)
        taken.add(name.casefold())


async def _use(
    custom: CustomCommand, name: str, session: Session, host: Host, args: str
) -> Prepared:
    from vivace.commands.input.expansion import Expansion

    expansion = Expansion(session.tool_context, session.hooks, name, args)
    if custom.problem:
        host.fill_input(expansion.line)
        raise ConfigError(custom.problem)
    return Prepared(expansion.line, steps=(partial(expansion.step, custom.pieces),))
