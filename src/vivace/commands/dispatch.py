"""Finds the command that a line names, and sends any other line to the model."""

import importlib
import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from vivace.commands.input.sending import mention_steps, send_as_turn
from vivace.config.load import Config
from vivace.core.errors import InputError, VivaceError, as_vivace_error
from vivace.core.messages import paragraphs
from vivace.core.states import State
from vivace.core.turn import Conversation
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table
from vivace.runtime.hooks import Hooks
from vivace.runtime.prepared import Prepared, Step
from vivace.session.session import Session

# Modules of this package, each with `def commands(session: Session) -> Iterable[Command]`.
# They are imported only once a slash is typed. Features add theirs through the registry.
MODULES = (
    "general",
    "models",
    "permissions",
    "reports",
    "memory",
    "history",
    "agents",
    "measuring",
    "cost",
    "review",
    "consent",
)
# The names of the first release. Add none: a user may have taken any other, and then theirs wins.
RESERVED = (
    "? about agents approval-mode auth clear compress connect context continue copy diff doctor "
    "effort exit export extensions help hooks init login loop mcp memory model new permissions "
    "plan quit remember reset resume rewind rollback skills stats status summarize tasks timing "
    "tools trust usage vim"
)
# These lead the menu and /help, as the ones that people use most.
COMMON = "model resume clear diff review rewind compress plan permissions status cost init help"
COMMAND_LINE = r"(?s)\s*/([\w?][\w:.-]*)(?:\s+(.*))?"  # so a path or a // comment is no command
SHELL_LINE = r"!(?!\[)"  # and not an image in Markdown


def commands(session: Session) -> Iterator[Command]:
    disabled = _disabled(session.config)
    places = {name: place for place, name in enumerate(COMMON.split())}
    ordered = sorted(_declared(session), key=lambda command: places.get(command.name, len(places)))
    return (command for command in ordered if disabled.isdisjoint(command.names))


def command_line(text: str, typed: str) -> re.Match[str] | None:
    """The name and the argument, if the text has the form of a slash command."""
    return re.fullmatch(COMMAND_LINE, text) if typed.lstrip().startswith("/") else None


def is_switched_off(session: Session, name: str) -> bool:
    return bool(name) and name.casefold() in _disabled(session.config)


async def submit(
    session: Session,
    host: Host,
    text: str,
    *,
    typed: str | None = None,
    piped: str = "",
    is_queued: bool = False,
    is_interactive: bool = True,
    steps: tuple[Step, ...] = (),
) -> None:
    """Runs a line as a slash command or a shell line, or sends it to the model.

    `/`, `!` and `@` count only in `typed`, which is `text` with its long pastes still folded.
    `piped` goes before the text. Unless `is_interactive`, `!` and unknown commands are plain text.
    """
    typed = text if typed is None else typed
    line = command_line(text, typed)
    if line and (is_interactive or _is_declared(session, line[1])):
        if piped:
            await _note_piped(session.hooks, session.conversation, piped)
        if prepared := await _run(session, host, line, piped):
            steps = (*prepared.steps, *steps, *mention_steps(session, typed))
            send_as_turn(session.runner, prepared.text, *steps)
    elif is_interactive and re.match(SHELL_LINE, typed):
        from vivace.commands.input.shell_line import send_shell_line

        send_shell_line(session.runner, session.tool_context, text)
    else:
        message = Prepared(paragraphs(piped, text), steps=steps + mention_steps(session, typed))
        (session.runner.enqueue if is_queued else session.runner.send)(message)


async def _run(session: Session, host: Host, line: re.Match[str], piped: str) -> Prepared | None:
    if (command := _find(session, line[1])) is None:
        host.fill_input(line[0])
        raise InputError(_why_missing(session, line[1]))
    if command.needs_idle and session.runner.state is not State.IDLE:
        host.fill_input(line[0])
        raise InputError(f"/{line[1]} has to wait until the turn ends. Esc stops it.")
    argument = (line[2] or "").strip()
    try:
        if piped and command.run_piped:
            return await command.run_piped(host, argument, piped)
        return await command.run(host, argument)
    except (VivaceError, OSError):
        raise
    except Exception as error:
        raise as_vivace_error(error) from error


async def _note_piped(hooks: Hooks, conversation: Conversation, piped: str) -> None:
    """Saves piped input for the command's message, after the prompt hooks have seen it."""
    fields = {"prompt": piped, "submitted_prompt": piped}
    outcome = await hooks.fire("UserPromptSubmit", "", fields)
    if outcome.is_blocked:
        raise InputError(f"A hook blocked the piped input: {outcome.reason}")
    conversation.notes.append(piped)


def _is_declared(session: Session, name: str) -> bool:
    return any(name.casefold() in command.names for command in _declared(session))


def _declared(session: Session) -> list[Command]:
    """Lists every command, disabled ones too, with the names that it has won."""
    from vivace.commands import custom

    builtin = [Command("help", "List the commands", partial(_help, session), ("?",))]
    for name in MODULES:
        builtin += importlib.import_module(f"{__package__}.{name}").commands(session)
    from_features = list(session.registry.load_commands())
    builtin += [command for command in from_features if command.is_builtin]
    reserved = {name for command in builtin for name in command.names} & {*RESERVED.split()}
    own = [*custom.commands(session, {*reserved}), *(c for c in from_features if not c.is_builtin)]
    waiting = (
        (entry.command.casefold() for entry in session.foreign.waiting) if session.foreign else ()
    )
    yielded = {*waiting, *(name for command in own for name in command.names)} - reserved
    return [*_without(builtin, yielded), *_without(own, reserved)]


def _without(declared: list[Command], taken: set[str]) -> Iterator[Command]:
    """Strips each command of the names that are taken, or that an earlier one has."""
    for command in declared:
        if free := [n for n in (command.name, *command.aliases) if n.casefold() not in taken]:
            yield replace(command, name=free[0], aliases=tuple(free[1:]))
        taken.update(command.names)


async def _help(session: Session, host: Host, _: str) -> None:
    host.say(table((f"/{c.name} {c.hint}".rstrip(), c.about) for c in commands(session)))


def _disabled(config: Config) -> set[str]:
    by_variable = config.env.get("QWEN_DISABLED_SLASH_COMMANDS", "").split(",")
    names = (*config.settings.slash_commands.disabled, *by_variable)
    return {name.strip().lstrip("/").casefold() for name in names}


def _find(session: Session, name: str) -> Command | None:
    return next((c for c in commands(session) if name.casefold() in c.names), None)


def _why_missing(session: Session, name: str) -> str:
    from difflib import get_close_matches

    if _is_declared(session, name):
        return f"/{name} is switched off (slashCommands.disabled, QWEN_DISABLED_SLASH_COMMANDS)."
    if session.foreign and (reason := session.foreign.why_missing(name)):
        return reason
    nearest = get_close_matches(name, [n for c in commands(session) for n in c.names], 1)
    advice = f"Did you mean /{nearest[0]}?" if nearest else "/help lists them."
    return f"There is no command /{name}. {advice}"
