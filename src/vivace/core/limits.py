"""Plugins that stop a turn: too many rounds, a repeated call, or the user's no."""

from collections import Counter

from vivace.core.errors import LoopError, RoundLimitError
from vivace.core.job import Job
from vivace.core.messages import Addendum
from vivace.core.text import counted
from vivace.core.tool import DECLINED, Kind
from vivace.core.turn import Batch, Plugin, Round, Turn

MAX_ROUNDS = 200  # unless a setting or an agent file gives another limit
MAX_REPEATS = 5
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
    """Warns a model that repeats a batch to no effect, then stops it. It catches cycles too."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()

    async def before_round(self, turn: Turn, round: Round) -> None:
        if round.message or not turn.rounds:
            self.counts.clear()

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        key = hash(tuple((j.call.name, j.call.arguments, j.result.content) for j in batch.jobs))
        has_edit = any(job.kind is Kind.EDIT and not job.result.error for job in batch.jobs)
        if has_edit and key not in self.counts:
            # After a new edit, running the same check again is progress.
            self.counts.clear()
        self.counts[key] += 1
        if self.counts[key] >= MAX_REPEATS:
            raise LoopError(f"Stopped: the model made the same call {MAX_REPEATS} times.")
        if self.counts[key] > 1:
            turn.conversation.add(Addendum(REPEATED))


class StopOnDecline(Plugin):
    """Stops the turn when the user declines within a call: a question, or a subagent's request."""

    async def after_call(self, turn: Turn, job: Job) -> None:
        if job.result.error and job.result.error.code == DECLINED and not turn.outcome:
            turn.end("declined")
            for other in turn.batches[-1].jobs:
                if other.task and other is not job:
                    other.task.cancel()
