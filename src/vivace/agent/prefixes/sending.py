"""Sends what the user wrote, with the files that they pointed at."""

import re
from functools import partial

from vivace.agent.prefixes.prepared import Prepared, Step
from vivace.agent.runner import Runner
from vivace.core.states import State

MAY_NAME_FILES = r"(?i)@|\.(?:png|jpe?g|gif|webp)"


def mention_steps(runner: Runner, typed: str) -> tuple[Step, ...]:
    if not re.search(MAY_NAME_FILES, typed):
        return ()
    from vivace.agent.prefixes.mentions import attach_mentions

    return (partial(attach_mentions, runner.parts, typed),)


def send_as_turn(runner: Runner, text: str, *steps: Step) -> None:
    """For a message that must not steer. It waits for a running turn, but not for a summary."""
    send = runner.send if runner.state is State.SUMMARIZING else runner.enqueue
    send(Prepared(text, steps=steps))
