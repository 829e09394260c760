"""Starts a safe call as soon as it is whole, while the model still writes."""

from contextlib import suppress

from vivace.core.gate import Decision
from vivace.core.job import Job
from vivace.core.tool import ToolError
from vivace.core.turn import Batch, Plugin
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services


def setup(services: Services, registry: Registry) -> None:
    registry.plugin(Phase.SHORTCUTS, RunAhead())


class RunAhead(Plugin):
    def on_call(self, batch: Batch, job: Job) -> None:
        if any(_may_write(batch, earlier) for earlier in batch.jobs[:-1]):
            return
        with suppress(ToolError):  # the ordinary path checks again, and reports it
            if batch.check(job).decision is Decision.ALLOW and not _may_write(batch, job):
                batch.start(job)


def _may_write(batch: Batch, job: Job) -> bool:
    if job.action:
        # Whatever watches a call may stop it, or turn it into another.
        return not job.kind.is_safe or batch.conversation.is_watched(job.action.accesses)
    tool = batch.conversation.tools.get(job.call.name)
    # A call that could not be checked yet may be a skill that runs a command.
    return tool is not None and (not tool.kind.is_safe or tool.name == "skill")
