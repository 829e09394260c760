"""Sends what the user wrote, with the files that they pointed at."""

import re
from functools import partial

from vivace.core.states import State
from vivace.runtime.prepared import Prepared, Step
from vivace.session.runner import Runner

MAY_NAME_FILES = r"(?i)@|\.(?:png|jpe?g|gif|webp)"


def mention_steps(runner: Runner, typed: str) -> tuple[Step, ...]:
    if not re.search(MAY_NAME_FILES, typed):
        return ()
    from vivace.commands.input.mentions import attach_mentions

    return (partial(attach_mentions, runner.parts, typed),)


def send_as_turn(runner: Runner, text: str, *steps: Step) -> None:
    """For a message that must not steer. It waits for a running turn, but not for a summary."""
    send = runner.send if runner.state is State.SUMMARIZING else runner.enqueue
    send(Prepared(text, steps=steps))
