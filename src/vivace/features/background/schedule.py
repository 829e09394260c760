"""The jobs of a conversation and of its project, and which of them is due."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, tzinfo
from pathlib import Path

from msgspec.structs import replace

from vivace.core.errors import InputError
from vivace.features.background.cron_times import local_zone, next_time
from vivace.store.jobs import Job, JobFile

MAX_JOBS = 50
MAX_PROMPT_CHARS = 20_000
MAX_LATE_S = 3_600  # a prompt that is later than this would come as a surprise
DAY_S = 86_400


class Schedule:
    def __init__(
        self,
        file: Path,
        max_age_days: float,
        on_change: Callable[[], None],
        clock: Callable[[], float] = time.time,
        zone: tzinfo | None = None,
    ) -> None:
        self.file, self.max_age_days, self.on_change = JobFile(file), max_age_days, on_change
        self.clock, self.zone = clock, zone or local_zone()
        self.own: list[Job] = []  # those that end with this process

    def jobs(self) -> list[Job]:
        return sorted([*self.own, *self.file.read()], key=lambda job: job.due)

    def add(
        self,
        prompt: str,
        *,
        cron: str = "",
        every_s: int = 0,
        is_recurring: bool = True,
        is_durable: bool = False,
    ) -> Job:
        """Schedules a prompt by `cron`, or by `every_s`, in which case it is first due at once."""
        if not prompt.strip() or len(prompt) > MAX_PROMPT_CHARS:
            raise InputError(f"A job needs a prompt, of at most {MAX_PROMPT_CHARS:,} characters.")
        if len(self.jobs()) >= MAX_JOBS:
            raise InputError(f"There are {MAX_JOBS} jobs already. Delete one first.")
        now = self.clock()
        due = now if every_s else next_time(cron, now, self.zone)
        expires = due + self.max_age_days * DAY_S if is_recurring and self.max_age_days else None
        job = Job(os.urandom(4).hex(), prompt, due, cron, every_s, is_recurring, expires)
        with self._editing(is_durable) as jobs:
            jobs.append(job)
        self.on_change()
        return job

    def delete(self, job_id: str) -> Job:
        job = next((job for job in self.jobs() if job.id == job_id.strip().lower()), None)
        if not job:
            raise InputError(f"There is no job {job_id}.")
        with self._editing(job not in self.own) as jobs:
            jobs[:] = [other for other in jobs if other.id != job.id]
        return job

    def claim(self, tell: Callable[[str], None]) -> Job | None:
        """Takes a due job, so that no other process runs it. Several missed times count once."""
        now = self.clock()
        for job in (job for job in self.jobs() if job.due <= now):
            with self._editing(job not in self.own) as jobs:
                if job not in jobs:  # another process was quicker
                    continue
                later = self._following(job, now)
                jobs.remove(job)
                jobs += [replace(job, due=later)] if later else []
            is_recent = job.due > now - MAX_LATE_S
            if is_recent or (self._following(job, now - MAX_LATE_S) or now + 1) <= now:
                if job.is_recurring and not later:
                    tell(f"Job {job.id} has expired, and runs for the last time.")
                return job
            tell(f"Job {job.id} missed its time, {self.when(job.due)}: {job.prompt}")
        return None

    def when(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, self.zone):%a %Y-%m-%d %H:%M %Z}"

    def describe(self, job: Job) -> str:
        rhythm = job.cron or f"every {job.every_s // 60:,} min"
        facts = [rhythm if job.is_recurring else "once", f"next {self.when(job.due)}"]
        if job not in self.own:
            facts.append("durable")
        if job.expires:
            facts.append(f"until {self.when(job.expires)}")
        return f"{job.id} ({'; '.join(facts)}): {job.prompt}"

    def _following(self, job: Job, after: float) -> float | None:
        if not job.is_recurring:
            return None
        if job.every_s:
            due = job.due + ((after - job.due) // job.every_s + 1) * job.every_s
        else:
            due = next_time(job.cron, after, self.zone)
        return None if job.expires and due > job.expires else due

    @contextmanager
    def _editing(self, is_durable: bool) -> Iterator[list[Job]]:
        if is_durable:
            with self.file.editing() as jobs:
                yield jobs
        else:
            yield self.own
