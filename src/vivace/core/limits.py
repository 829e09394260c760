"""Plugins that stop a turn: too many rounds, a repeated call, or the user's no."""

import re
from collections import Counter

from vivace.core.errors import LoopError, RoundLimitError
from vivace.core.job import Job
from vivace.core.messages import Addendum
from vivace.core.text import counted
from vivace.core.tool import DECLINED, Kind
from vivace.core.turn import Batch, Plugin, Round, Turn

MAX_ROUNDS = 200  # unless a setting or an agent file gives another limit
MAX_REPEATS = 5
MAX_POLLS = 30  # repeats with a wait between them
WAIT_S = 1  # a call that takes this long gives the world time to change
SLEEP_S = 0.05  # the same, for a command that sleeps on purpose
STILL_WAITING = (
    "Nothing has changed in {} tries, and the turn stops at {}. If you are waiting for something, "
    "wait longer each time. If not, try something else."
)
REPEATED = (
    "You made the same call before and got the same result. "
    "Do not repeat it: answer from what you have, or try something else."
)


class RoundLimit(Plugin):
    def __init__(self, most: int) -> None:
        self.most = most

    async def before_round(self, turn: Turn, round: Round) -> None:
        if turn.rounds >= self.most:
            raise RoundLimitError(
                f"Stopped after {counted(self.most, 'round')} (model.maxSessionTurns)."
            )


class RepeatGuard(Plugin):
    """Warns a model that repeats a batch to no effect, then stops it. It catches cycles too.

    A repeat after a wait is polling, which has a limit of its own.
    """

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.polls: Counter[int] = Counter()
        self.since_wait: set[int] = set()  # the batches that have run since the last wait

    async def before_round(self, turn: Turn, round: Round) -> None:
        if round.message or not turn.rounds:
            self._reset()

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        key = hash(tuple((j.call.name, j.call.arguments, j.result.content) for j in batch.jobs))
        has_edit = any(job.kind is Kind.EDIT and not job.result.error for job in batch.jobs)
        if has_edit and key not in self.counts:
            # After a new edit, running the same check again is progress.
            self._reset()
        if any(map(_has_waited, batch.jobs)):
            self.since_wait.clear()
        is_poll = key in self.counts and key not in self.since_wait
        self.since_wait.add(key)
        if is_poll:
            self._count_poll(turn, key)
        else:
            self._count_repeat(turn, key)

    def _count_repeat(self, turn: Turn, key: int) -> None:
        self.counts[key] += 1
        if self.counts[key] >= MAX_REPEATS:
            raise LoopError(f"Stopped: the model made the same call {MAX_REPEATS} times.")
        if self.counts[key] > 1:
            turn.conversation.add(Addendum(REPEATED))

    def _count_poll(self, turn: Turn, key: int) -> None:
        self.polls[key] += 1
        tries = self.counts[key] + self.polls[key]
        if tries >= MAX_POLLS:
            raise LoopError(f"Stopped: the model waited {tries} times, and nothing changed.")
        if tries % (MAX_POLLS // 3) == 0:
            turn.conversation.add(Addendum(STILL_WAITING.format(tries, MAX_POLLS)))

    def _reset(self) -> None:
        self.counts.clear()
        self.polls.clear()
        self.since_wait.clear()


def _has_waited(job: Job) -> bool:
    if not job.action or job.kind in (Kind.AGENT, Kind.EDIT, Kind.SEARCH):
        return False
    sleeps = any(re.search(r"\bsleep\b", one.command or "") for one in job.action.accesses)
    return job.seconds >= (SLEEP_S if sleeps else WAIT_S)


class StopOnDecline(Plugin):
    """Stops the turn when the user declines within a call: a question, or a subagent's request."""

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.result.error and job.result.error.code == DECLINED and not turn.outcome:
            turn.end("declined")
            for other in turn.batches[-1].jobs:
                if other.task and other is not job:
                    other.task.cancel()
