"""Sends the user's message, with the files that it mentions."""

import re
from functools import partial

from vivace.core.states import State
from vivace.runtime.prepared import Prepared, Step
from vivace.session.runner import Runner
from vivace.session.session import Session

MAY_NAME_FILES = r"(?i)@|\.(?:png|jpe?g|gif|webp)"


def mention_steps(session: Session, typed: str) -> tuple[Step, ...]:
    if not re.search(MAY_NAME_FILES, typed):
        return ()
    from vivace.commands.input.mentions import attach_mentions

    return (partial(attach_mentions, session, typed),)


def send_as_turn(runner: Runner, text: str, *steps: Step) -> None:
    """Sends a message as its own turn. It waits for a running turn, but not for a summary."""
    send = runner.send if runner.state is State.SUMMARIZING else runner.enqueue
    send(Prepared(text, steps=steps))
