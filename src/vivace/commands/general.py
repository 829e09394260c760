"""The commands /copy, /vim and /quit."""

from collections.abc import Iterator
from functools import partial

from vivace.config.save import save_setting, user_settings
from vivace.core.errors import InputError
from vivace.core.messages import AssistantMessage
from vivace.core.turn import Conversation
from vivace.runtime.command import Command, Host
from vivace.session.runner import Runner
from vivace.session.session import Session

VIM_CHOICES = ("on", "off")


def commands(session: Session) -> Iterator[Command]:
    yield Command(
        "copy", "Copy the last answer", partial(_copy, session.conversation, session.runner)
    )
    yield Command("vim", "Edit with Vim's keys", _vim, hint="[on|off]", choices=lambda: VIM_CHOICES)
    yield Command("quit", "Leave", _quit, ("exit",))


async def _copy(conversation: Conversation, runner: Runner, host: Host, _: str) -> None:
    messages = conversation.history.messages
    answers = [m.text for m in messages if isinstance(m, AssistantMessage)]
    # After a skip or a shell line, the answer is a tool result and not a message.
    if runner.last and messages and not isinstance(messages[-1], AssistantMessage):
        answers.append(runner.last.answer)
    if not (text := next(filter(None, reversed(answers)), "")):
        raise InputError("There is no answer to copy.")
    host.copy(text)
    host.say("Copied the last answer.")


async def _vim(host: Host, word: str) -> None:
    if word not in ("", *VIM_CHOICES):
        raise InputError("Write /vim, /vim on or /vim off.")
    is_on = host.use_vim_keys(word == "on" if word else None)
    host.say(f"Vim's keys are {'on' if is_on else 'off'}.")
    save_setting(user_settings(), "general.vimMode", is_on)


async def _quit(host: Host, _: str) -> None:
    host.quit()
