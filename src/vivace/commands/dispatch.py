"""Finds the command that a line names, and sends any other line to the model."""

import importlib
import re
from collections.abc import Iterator

from vivace.commands.input.sending import mention_steps, send_as_turn
from vivace.core.errors import InputError
from vivace.core.messages import paragraphs
from vivace.core.states import State
from vivace.runtime.command import Command, Host
from vivace.runtime.prepared import Prepared, Step
from vivace.session.runner import Runner

# Modules of this package, each with `def commands(runner: Runner) -> Iterable[Command]`.
# They are imported, in this order, only once a slash is typed. The first to take a name keeps it,
# and custom commands and skills come last.
MODULES = (
    "commands.general",
    "commands.models",
    "commands.permissions",
    "commands.reports",
    "commands.memory",
    "commands.history",
    "commands.measuring",
    "features.hooks.commands",
    "features.subagents.commands",
    "features.background.commands",
    "features.mcp.commands",
    "commands.setup",
)
COMMAND_LINE = r"(?s)\s*/([\w?][\w:.-]*)(?:\s+(.*))?"  # so a path or a // comment is no command
SHELL_LINE = r"!(?!\[)"  # and not an image in Markdown


def commands(runner: Runner) -> Iterator[Command]:
    disabled, taken = _disabled(runner), set()
    for command in _declared(runner):
        if command.name not in taken and disabled.isdisjoint(command.names):
            yield command
        taken.add(command.name)


def completions(runner: Runner, typed: str) -> Iterator[tuple[str, str]]:
    """Words that could end a line that starts with a slash, each with a description."""
    name, space, argument = typed[1:].partition(" ")
    if not space:
        yield from ((f"/{c.name}", c.about) for c in commands(runner) if c.name.startswith(name))
    elif command := _find(runner, name):
        yield from ((word, "") for word in command.choices(runner) if word.startswith(argument))


async def submit(
    runner: Runner,
    host: Host,
    text: str,
    *,
    typed: str | None = None,
    piped: str = "",
    is_queued: bool = False,
    is_interactive: bool = True,
    steps: tuple[Step, ...] = (),
) -> None:
    """Prefixes count only in `typed`, which is `text` with its long pastes still folded.

    `piped` goes before the text. Where nobody is at a keyboard, `!` and an unknown command are
    ordinary text.
    """
    typed = text if typed is None else typed
    line = re.fullmatch(COMMAND_LINE, text) if typed.lstrip().startswith("/") else None
    if line and (is_interactive or _is_declared(runner, line[1])):
        if piped:
            await _note_piped(runner, piped)
        if made := await _run(runner, host, line):
            send_as_turn(runner, made.text, *made.steps, *steps, *mention_steps(runner, typed))
    elif is_interactive and re.match(SHELL_LINE, typed):
        from vivace.commands.input.shell_line import send_shell_line

        send_shell_line(runner, text)
    else:
        message = Prepared(paragraphs(piped, text), steps=steps + mention_steps(runner, typed))
        (runner.enqueue if is_queued else runner.send)(message)


async def _run(runner: Runner, host: Host, line: re.Match[str]) -> Prepared | None:
    if (command := _find(runner, line[1])) is None:
        host.fill_input(line[0])
        raise InputError(_why_missing(runner, line[1]))
    if command.needs_idle and runner.state is not State.IDLE:
        host.fill_input(line[0])
        raise InputError(f"/{line[1]} has to wait until the turn ends. Esc stops it.")
    return await command.run(runner, host, (line[2] or "").strip())


async def _note_piped(runner: Runner, piped: str) -> None:
    """It goes with whatever the command sends, so hooks see it as they see any prompt."""
    fields = {"prompt": piped, "submitted_prompt": piped}
    outcome = await runner.parts.hooks.fire("UserPromptSubmit", "", fields)
    if outcome.is_blocked:
        raise InputError(f"A hook blocked the piped input: {outcome.reason}")
    runner.parts.conversation.notes.append(piped)


def _is_declared(runner: Runner, name: str) -> bool:
    return any(name.casefold() in command.names for command in _declared(runner))


def _declared(runner: Runner) -> Iterator[Command]:
    taken: set[str] = set()
    for module in (*MODULES, "commands.custom", "features.skills.commands", "features.mcp.prompts"):
        declare = importlib.import_module(f"vivace.{module}").commands
        for command in declare(runner, taken) if module == "commands.custom" else declare(runner):
            taken.update(command.names)
            yield command


def _disabled(runner: Runner) -> set[str]:
    parts = runner.parts
    by_variable = parts.config.env.get("QWEN_DISABLED_SLASH_COMMANDS", "").split(",")
    names = (*parts.settings.slash_commands.disabled, *by_variable)
    return {name.strip().lstrip("/").casefold() for name in names}


def _find(runner: Runner, name: str) -> Command | None:
    return next((c for c in commands(runner) if name.casefold() in c.names), None)


def _why_missing(runner: Runner, name: str) -> str:
    from difflib import get_close_matches

    if _is_declared(runner, name):
        return f"/{name} is switched off (slashCommands.disabled, QWEN_DISABLED_SLASH_COMMANDS)."
    nearest = get_close_matches(name, [n for c in commands(runner) for n in c.names], 1)
    advice = f"Did you mean /{nearest[0]}?" if nearest else "/help lists them."
    return f"There is no command /{name}. {advice}"
