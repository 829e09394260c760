"""After edits, runs again the check that failed earlier in the turn, before the model asks to."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from vivace.core.events import ShortcutDecided
from vivace.core.gate import Decision
from vivace.core.job import Job
from vivace.core.messages import Addendum, ToolCall
from vivace.core.tool import Kind, ToolError
from vivace.core.turn import Batch, Plugin, Turn
from vivace.providers.meter import Meter
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.details import CommandDetails
from vivace.workspace.folders import Workspace

if TYPE_CHECKING:
    from vivace.shortcuts.checks import Checks


def setup(services: Services, registry: Registry) -> None:
    workspace = services.tool_context.workspace
    registry.plugin(Phase.SHORTCUTS, Recheck(services.models.meter, workspace))


class Recheck(Plugin):
    def __init__(self, meter: Meter, workspace: Workspace) -> None:
        self.meter, self.workspace = meter, workspace

    @cached_property
    def checks(self) -> "Checks":
        from vivace.shortcuts.checks import Checks

        return Checks(self.workspace)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        failed = self._failing_check(turn) if self._ends_in_edits(batch) else None
        if not failed:
            return
        job = Job(
            ToolCall(f"recheck_{os.urandom(6).hex()}", failed.call.name, failed.call.arguments)
        )
        emit = turn.conversation.emit
        if reason := self._objection(batch, failed, job):
            emit(ShortcutDecided("recheck", False, reason))
            return
        emit(ShortcutDecided("recheck", True, saved_s=self.meter.speed.round_s))
        batch.jobs.append(job)  # so that a new failure gets its attachments, and its own recheck
        await batch.start(job)
        heading = f"After these edits, `{job.title}` was run again. {self._verdict(job)}"
        heading += "; do not rerun it yet:"
        turn.conversation.add(Addendum(f"{heading}\n{job.result.content}"))

    def _objection(self, batch: Batch, failed: Job, job: Job) -> str | None:
        from vivace.shortcuts.plain_check import is_plain_check

        if not is_plain_check(failed.title):
            return "the check has a variable or an argument that may act"
        if failed.seconds >= self.meter.speed.round_s / 2:
            return "the check is slow"
        try:
            verdict = batch.check(job)
        except ToolError:
            return "the check can no longer run"
        if job.action and batch.conversation.is_watched(job.action.accesses):
            return "a hook watches the check"
        return None if verdict.decision is Decision.ALLOW else "the check needs approval"

    def _verdict(self, job: Job) -> str:
        if self.checks.has_failed(job.result):
            return "It still fails"
        if not job.result.details:  # the user sent it to the background
            return "It has not ended"
        return "This is its output" if "|" in job.title else "It now passes"

    def _ends_in_edits(self, batch: Batch) -> bool:
        """Whether the edits all worked, and the model ran no check of its own after them."""
        edits = [job for job in batch.jobs if job.kind is Kind.EDIT]
        if not edits or any(job.result.error for job in edits):
            return False
        return not any(map(self._is_check, batch.jobs[batch.jobs.index(edits[-1]) :]))

    def _failing_check(self, turn: Turn) -> Job | None:
        """The latest check that failed the last time that it ran."""
        latest: dict[str, Job] = {}
        for job in (job for batch in turn.batches for job in batch.jobs if self._is_check(job)):
            latest.pop(job.title, None)
            latest[job.title] = job
        return next(
            (job for job in reversed(latest.values()) if self.checks.has_failed(job.result)), None
        )

    def _is_check(self, job: Job) -> bool:
        if job.call.name != "run_shell_command" or not job.action:
            return False
        has_ended = isinstance(job.result.details, CommandDetails)
        return has_ended and self.checks.is_check(job.title, job.action.accesses[0].path)
