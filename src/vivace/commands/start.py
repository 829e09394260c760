"""Starts an interactive conversation, first asking about resuming, trust and the model."""

from contextlib import ExitStack

from msgspec.structs import replace

from vivace.config.grants import project_grants
from vivace.config.notices import first_time
from vivace.config.other_agents import has_foreign_files
from vivace.core.errors import SignInUnsupportedError
from vivace.permissions.trust import trust_of
from vivace.providers.selection import NoModelError
from vivace.runtime.command import Host
from vivace.runtime.options import Options, load_config_for
from vivace.session.session import Session


async def start(options: Options, host: Host) -> Session:
    options = await _with_picked_conversation(replace(options, may_route=True), host)
    options = await with_trust(options, host)
    if has_foreign_files(options.folder):
        from vivace.commands.consent import ask_open_questions

        await ask_open_questions(load_config_for(options), host)
    session = await _with_model(options, host)
    if session.transcript.chat.log:
        from vivace.session.replay import show_conversation

        show_conversation(session, host)
    for warning in (*session.warnings, *session.foreign_notices(is_script=False)):
        host.warn(warning)
    if session.foreign:
        from vivace.commands.foreign_report import name_clashes

        for clash in first_time([*name_clashes(session.config, session.foreign)], is_script=False):
            host.warn(session.foreign.shorten(clash))
    return session


async def _with_picked_conversation(options: Options, host: Host) -> Options:
    if not options.opening or options.opening.resume != "":
        return options
    from vivace.session.resume import pick

    saved = await pick(options.folder, host)
    return replace(options, opening=replace(options.opening, resume=saved.id) if saved else None)


async def _with_model(options: Options, host: Host) -> Session:
    try:
        return Session(options)
    except NoModelError as error:
        host.say("No model is set up yet.")
        return await _first_run(options, host, error)
    except SignInUnsupportedError as error:
        host.say("Vivace does not support the sign-in method in Qwen Code's settings.")
        return await _first_run(options, host, error)


async def _first_run(options: Options, host: Host, error_if_cancelled: Exception) -> Session:
    from vivace.commands.first_run.dialogue import choose_model

    with ExitStack() as exit_stack:
        if (endpoint := await choose_model(options, host, exit_stack)) is None:
            raise error_if_cancelled
        session = Session(replace(options, endpoint=endpoint))
        session.exit_stack.enter_context(exit_stack.pop_all())
        return session


async def with_trust(options: Options, host: Host) -> Options:
    if options.trust is not None or trust_of(options.folder) is not None:
        return options
    if not (grants := project_grants(options.folder, is_safe_mode=options.is_safe_mode)):
        return options
    from vivace.commands.trust import ask_trust

    host.say(
        "\n".join(["This folder's own files ask for:", *(f"  {g.description}" for g in grants)])
    )
    return replace(
        options, trust=bool(await ask_trust(options.folder, host, "No: leave those out"))
    )
