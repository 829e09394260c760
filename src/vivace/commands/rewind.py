"""`/rewind`: asks what to undo, then undoes it. Nothing changes before the last answer."""

from vivace.core.errors import InputError, VivaceError
from vivace.core.states import State
from vivace.core.text import counted, ellipsized
from vivace.features.subagents.types import AGENT
from vivace.runtime.command import Host
from vivace.session import rewind as rewinding
from vivace.session.replay import show_conversation
from vivace.session.rewind import Undo
from vivace.session.runner import Runner
from vivace.session.session import Session
from vivace.tools.tool_context import ToolContext

LABEL_CHARS = 100
NAMED_FILES = 5


async def rewind(session: Session, host: Host, _: str) -> None:
    session.tool_context.tasks.require_none(AGENT)
    prompts = session.transcript.chat.prompts[::-1]
    if not prompts:
        raise InputError("There is nothing to rewind.")
    labels = [" ".join(ellipsized(prompt.text, LABEL_CHARS).split()) for prompt in prompts]
    if (chosen := await host.choose("Rewind to before which prompt?", labels)) is None:
        return
    prompt, undos = prompts[chosen], rewinding.undos_for(session, prompts[chosen])
    files = counted(len(undos), "file")
    scopes = {"The conversation": (True, False)}
    if undos:
        scopes = {
            f"The conversation and {files}": (True, True),
            **scopes,
            f"Only {files}": (False, True),
        }
    if (chosen := await host.choose(_scope_question(session, undos), list(scopes))) is None:
        return
    has_conversation, has_files = list(scopes.values())[chosen]
    if (
        agreed := await _confirm_overwrites(session.tool_context, host, undos) if has_files else []
    ) is None:
        return
    require_idle(session.runner)
    if has_conversation:
        rewinding.rewind_conversation(session, prompt)
        host.say("Rewound. The conversation is now:" if prompt.said_count else "Rewound.")
        show_conversation(session, host)
        host.fill_input(prompt.text)
    if restored := _restore(session, host, agreed):
        label = session.tool_context.workspace.label
        gone = {label(undo.path) for undo in agreed if not undo.wanted}
        names = (f"{name} (deleted)" if name in gone else name for name in restored)
        host.say(f"Restored {', '.join(names)}.")
        if not has_conversation:
            rewinding.tell_of_restored(session, restored)


def _scope_question(session: Session, undos: list[Undo]) -> str:
    if not undos:
        return "Rewind what?"
    names = [session.tool_context.workspace.label(undo.path) for undo in undos[:NAMED_FILES]]
    more = f" and {len(undos) - NAMED_FILES} more" if undos[NAMED_FILES:] else ""
    return f"Rewind what? Edited since then: {', '.join(names)}{more}"


def require_idle(runner: Runner) -> None:
    if runner.state is not State.IDLE:
        raise InputError("A turn started while you were choosing, so nothing was changed.")


async def _confirm_overwrites(
    tool_context: ToolContext, host: Host, undos: list[Undo]
) -> list[Undo] | None:
    agreed = []
    for undo in undos:
        if undo.has_other_change:
            label = tool_context.workspace.label(undo.path)
            loss = "Overwrite it" if undo.wanted else "Delete it"
            question = f"{label} has later changes that the edit tools did not make."
            if (chosen := await host.choose(question, ["Leave it as it is", loss])) is None:
                return None
            if chosen == 0:
                continue
        agreed.append(undo)
    return agreed


def _restore(session: Session, host: Host, undos: list[Undo]) -> list[str]:
    restored = []
    for undo in undos:
        try:
            rewinding.restore(session, undo)
        except VivaceError as error:
            host.warn(str(error))
        else:
            restored.append(session.tool_context.workspace.label(undo.path))
    return restored
