"""Dual output: a program follows and drives the conversation that the terminal shows."""

from vivace.runtime.command import Host
from vivace.runtime.registry import Phase
from vivace.session.session import Session


def connect_dual_output(session: Session, host: Host) -> None:
    settings = session.config.settings.dual_output
    if settings.json_file or settings.input_file:
        from vivace.frontends.dual.mirror import Mirror

        session.registry.plugin(Phase.FRONTEND, Mirror(session, host))
