"""Starts a conversation for a user who is there to answer questions."""

from contextlib import ExitStack

from msgspec.structs import replace

from vivace.config.grants import project_grants
from vivace.core.errors import SignInUnsupportedError
from vivace.permissions.trust import remember_trust, trust_of
from vivace.providers.selection import NoModelError
from vivace.runtime.command import Host
from vivace.runtime.options import Options
from vivace.session.runner import Runner
from vivace.session.session import Parts


async def start(options: Options, host: Host) -> Runner:
    options = await _with_choice(replace(options, may_route=True), host)
    parts = await _with_model(await with_trust(options, host), host)
    host.replay(parts.recording.chat.said)
    for warning in parts.config.warnings:
        host.warn(warning)
    return Runner(parts)


async def _with_choice(options: Options, host: Host) -> Options:
    if not options.opening or options.opening.resume != "":
        return options
    from vivace.session.resume import pick

    saved = await pick(options.folder, host)
    return replace(options, opening=replace(options.opening, resume=saved.id) if saved else None)


async def _with_model(options: Options, host: Host) -> Parts:
    try:
        return Parts(options)
    except NoModelError as error:
        host.say("No model is set up yet.")
        return await _first_run(options, host, error)
    except SignInUnsupportedError as error:
        host.say("Qwen Code's way of signing in is not open to Vivace.")
        return await _first_run(options, host, error)


async def _first_run(options: Options, host: Host, if_left: Exception) -> Parts:
    from vivace.commands.first_run.dialogue import choose_model

    with ExitStack() as exit_stack:
        if (endpoint := await choose_model(options, host, exit_stack)) is None:
            raise if_left
        parts = Parts(replace(options, endpoint=endpoint))
        parts.exit_stack.enter_context(exit_stack.pop_all())
        return parts


async def with_trust(options: Options, host: Host) -> Options:
    if options.trust is not None or trust_of(options.folder) is not None:
        return options
    if not (grants := project_grants(options.folder, is_safe_mode=options.is_safe_mode)):
        return options
    host.say(
        "\n".join(["This folder's own files ask for:", *(f"  {g.description}" for g in grants)])
    )
    chosen = await host.choose("Do you trust this folder?", ["No: leave those out", "Yes"])
    if chosen is not None:
        remember_trust(options.folder, chosen == 1)
    return replace(options, trust=chosen == 1)
