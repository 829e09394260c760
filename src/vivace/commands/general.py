"""Commands about the program and its screen."""

from collections.abc import Iterator

from msgspec.structs import replace

from vivace.commands import dispatch as registry
from vivace.config.save import save_setting, user_settings
from vivace.core.errors import InputError
from vivace.core.messages import AssistantMessage
from vivace.runtime.command import Command, Host
from vivace.runtime.formatting import table
from vivace.session.runner import Runner

VIM_CHOICES = ("on", "off")


def commands(_: Runner) -> Iterator[Command]:
    yield Command("help", "List the commands", _help, ("?",))
    yield Command("copy", "Copy the last answer", _copy)
    yield Command(
        "vim", "Edit with Vim's keys", _vim, hint="[on|off]", choices=lambda _: VIM_CHOICES
    )
    yield Command("quit", "Leave", _quit, ("exit",))


async def _help(runner: Runner, host: Host, _: str) -> None:
    listed = sorted(registry.commands(runner), key=lambda c: c.name in runner.parts.skills)
    host.say(table((f"/{c.name} {c.hint}".rstrip(), c.about) for c in listed))


async def _copy(runner: Runner, host: Host, _: str) -> None:
    messages = runner.parts.conversation.history.messages
    answers = [m.text for m in messages if isinstance(m, AssistantMessage)]
    # After a skip or a shell line, the answer is a result and no message.
    if runner.last and messages and not isinstance(messages[-1], AssistantMessage):
        answers.append(runner.last.answer)
    if not (text := next(filter(None, reversed(answers)), "")):
        raise InputError("There is no answer to copy.")
    host.copy(text)
    host.say("Copied the last answer.")


async def _vim(runner: Runner, host: Host, word: str) -> None:
    if word not in ("", *VIM_CHOICES):
        raise InputError("Write /vim, /vim on or /vim off.")
    is_on = word == "on" if word else not runner.parts.settings.general.vim_mode
    host.use_vim_keys(is_on)
    host.say(f"Vim's keys are {'on' if is_on else 'off'}.")
    general = replace(runner.parts.settings.general, vim_mode=is_on)
    runner.parts.settings = replace(runner.parts.settings, general=general)
    save_setting(user_settings(), "general.vimMode", is_on)


async def _quit(_: Runner, host: Host, __: str) -> None:
    host.quit()
