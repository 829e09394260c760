"""The cap on the calls that one unattended prompt may lead to."""

from vivace.core.errors import BudgetError
from vivace.core.gate import Verdict
from vivace.core.job import Job
from vivace.core.text import counted
from vivace.core.tool import Access, ToolError
from vivace.core.turn import Batch, Plugin, Turn

FREE_TOOL = "structured_output"  # not counted, since it only delivers the answer


class CallBudget(Plugin):
    """Refuses calls past the cap. It counts each one before any shortcut can start it."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._spent = self._arrived = 0

    def on_call(self, batch: Batch, job: Job) -> None:
        self._arrived = _count(batch.jobs)

    def watches(self, access: Access) -> bool:
        return self._spent + self._arrived >= self.most

    async def before_call(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        so_far = batch.jobs[: batch.jobs.index(job) + 1]
        if job.call.name != FREE_TOOL and self._spent + _count(so_far) > self.most:
            raise ToolError("over_budget", "Not run: the budget of calls is spent.")
        return verdict

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        self._spent, self._arrived = self._spent + _count(batch.jobs), 0
        if self._spent > self.most:
            raise BudgetError(
                f"Stopped: the budget is {counted(self.most, 'call')} (--max-tool-calls)."
            )


def _count(jobs: list[Job]) -> int:
    return sum(job.call.name != FREE_TOOL for job in jobs)
