"""Starts a conversation for a user who is there to answer questions."""

from msgspec.structs import replace

from vivace.agent.commands.command import Host
from vivace.agent.options import Options
from vivace.agent.parts import Parts
from vivace.agent.runner import Runner
from vivace.config.grants import project_grants
from vivace.permissions.trust import remember_trust, trust_of


async def start(options: Options, host: Host) -> Runner:
    options = await _with_choice(options, host)
    parts = Parts(await _with_trust(options, host))
    host.replay(parts.recording.chat.said)
    for warning in parts.config.warnings:
        host.warn(warning)
    return Runner(parts)


async def _with_choice(options: Options, host: Host) -> Options:
    if not options.opening or options.opening.resume != "":
        return options
    from vivace.agent.resuming import pick

    saved = await pick(options.folder, host)
    return replace(options, opening=replace(options.opening, resume=saved.id) if saved else None)


async def _with_trust(options: Options, host: Host) -> Options:
    if options.trust is not None or trust_of(options.folder) is not None:
        return options
    if not (grants := project_grants(options.folder)):
        return options
    host.say(
        "\n".join(["This folder's own files ask for:", *(f"  {g.description}" for g in grants)])
    )
    chosen = await host.choose("Do you trust this folder?", ["No: leave those out", "Yes"])
    if chosen is not None:
        remember_trust(options.folder, chosen == 1)
    return replace(options, trust=chosen == 1)
