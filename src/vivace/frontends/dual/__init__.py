"""Dual output: a program follows and drives the conversation that the terminal shows."""

from vivace.runtime.command import Host
from vivace.session.runner import Runner


def connect_dual_output(runner: Runner, host: Host) -> None:
    settings = runner.parts.settings.dual_output
    if settings.json_file or settings.input_file:
        from vivace.frontends.dual.mirror import Mirror

        runner.parts.conversation.plugins.append(Mirror(runner, host))
