"""The commands /init, /memory and /remember, which change what every conversation starts with."""

from collections.abc import Iterator
from functools import partial

from vivace.config.load import Config
from vivace.context.memory import load_memory, memory_file, remember
from vivace.core.errors import InputError
from vivace.core.turn import Conversation, Round, Turn
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import option
from vivace.runtime.prepared import Prepared, attach
from vivace.session.session import Session

INIT = """\
The user wants an AGENTS.md in the working folder: the notes that a coding agent reads before each \
conversation here. First look at the README, the build and CI files and the layout, and at any \
notes that exist for other agents. Then write down only what a capable newcomer could not guess:
- what the project is, in a sentence or two;
- the exact commands to set up, build, lint, run all tests and run one test;
- where the main parts live, and how they depend on each other;
- conventions and traps that are particular to it.
State nothing that you did not see in the files, and stay under 60 lines. If AGENTS.md exists, \
keep what its authors wrote: only correct it and add to it."""


def commands(session: Session) -> Iterator[Command]:
    yield Command("init", "Write an AGENTS.md for this project", _init)
    yield Command(
        "memory",
        "Show or edit saved memory",
        partial(_memory, session),
        hint="[edit [--user]]",
        choices=lambda: ("show", "edit"),
    )
    remember_fact = partial(_remember, session.config, session.conversation)
    yield Command("remember", "Save a fact for later", remember_fact, hint="[--user] FACT")


async def _init(_: Host, instructions: str) -> Prepared:
    async def instruct(turn: Turn, round: Round) -> None:
        attach(round, INIT)

    return Prepared(f"/init {instructions}".rstrip(), steps=(instruct,))


async def _memory(session: Session, host: Host, argument: str) -> None:
    match argument.split():
        case [] | ["show"]:
            saved = [f"{file.path}\n{file.text}" for file in load_memory(session.config)]
            label = session.tool_context.workspace.label
            names = ", ".join(label(file.path) for file in session.context.files)
            blocks = saved or ["Nothing is saved yet. /remember saves a fact."]
            host.say("\n\n".join([*blocks, f"Context files: {names or 'none'}."]))
        case ["edit"] | ["edit", "--user"] as words:
            await _edit(
                session.config,
                session.conversation,
                host,
                "user" if "--user" in words else "project",
            )
        case _:
            raise InputError("Write /memory, /memory edit or /memory edit --user.")


async def _edit(config: Config, conversation: Conversation, host: Host, scope: str) -> None:
    path = memory_file(scope, config.folder)

    def text() -> str:
        return next((file.text for file in load_memory(config) if file.path == path), "")

    before = text()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    await host.edit(path)
    if (after := text()) != before:
        note = f"The user has rewritten {path}. It now says:\n{after or '(nothing)'}"
        conversation.notes.append(note)


async def _remember(config: Config, conversation: Conversation, host: Host, argument: str) -> None:
    is_for_user, fact = option(argument, "--user")
    scope = "user" if is_for_user else "project"
    remember(memory_file(scope, config.folder), fact)
    conversation.notes.append(f"The user has saved this to memory: {fact}")
    host.say(f"Saved to {scope} memory.")
