"""The questions that /rewind asks. Nothing changes until the last is answered."""

from vivace.core.errors import InputError, VivaceError
from vivace.core.states import State
from vivace.core.text import counted
from vivace.features.subagents.tool import AGENT
from vivace.runtime.command import Host
from vivace.session import rewind as rewinding
from vivace.session.rewind import Undo
from vivace.session.runner import Runner

LABEL_CHARS = 100


async def rewind(runner: Runner, host: Host, _: str) -> None:
    parts = runner.parts
    parts.tasks.require_none(AGENT)
    prompts = parts.recording.chat.prompts[::-1]
    if not prompts:
        raise InputError("There is nothing to rewind.")
    labels = [" ".join(prompt.text[:LABEL_CHARS].split()) for prompt in prompts]
    if (chosen := await host.choose("Rewind to before which prompt?", labels)) is None:
        return
    prompt, undos = prompts[chosen], rewinding.undos_for(parts, prompts[chosen])
    files = counted(len(undos), "file")
    ways = {"The conversation": (True, False)}
    if undos:
        ways = {
            f"The conversation and {files}": (True, True),
            **ways,
            f"Only {files}": (False, True),
        }
    if (chosen := await host.choose("Rewind what?", list(ways))) is None:
        return
    has_conversation, has_files = list(ways.values())[chosen]
    if (agreed := await _agreed(runner, host, undos) if has_files else []) is None:
        return
    still_idle(runner)
    if has_conversation:
        rewinding.rewind_conversation(parts, prompt)
        host.say("Rewound. The conversation is now:" if prompt.said_count else "Rewound.")
        host.replay(parts.recording.chat.said)
        host.fill_input(prompt.text)
    if restored := _restore(runner, host, agreed):
        gone = {runner.parts.workspace.label(undo.path) for undo in agreed if not undo.wanted}
        names = (f"{name} (deleted)" if name in gone else name for name in restored)
        host.say(f"Restored {', '.join(names)}.")
        if not has_conversation:
            rewinding.tell_of_restored(parts, restored)


def still_idle(runner: Runner) -> None:
    if runner.state is not State.IDLE:
        raise InputError("A turn began meanwhile, so nothing was changed.")


async def _agreed(runner: Runner, host: Host, undos: list[Undo]) -> list[Undo] | None:
    agreed = []
    for undo in undos:
        if undo.has_other_change:
            label = runner.parts.workspace.label(undo.path)
            loss = "Overwrite it" if undo.wanted else "Delete it"
            question = f"{label} has later changes that the edit tools did not make."
            if (chosen := await host.choose(question, ["Leave it as it is", loss])) is None:
                return None
            if chosen == 0:
                continue
        agreed.append(undo)
    return agreed


def _restore(runner: Runner, host: Host, undos: list[Undo]) -> list[str]:
    restored = []
    for undo in undos:
        try:
            rewinding.restore(runner.parts, undo)
        except VivaceError as error:
            host.warn(str(error))
        else:
            restored.append(runner.parts.workspace.label(undo.path))
    return restored
