"""A conversation's schedule, and its tools for background work, each loaded on first use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vivace.core.tool import Tool
from vivace.store.files import project_home
from vivace.tools.deferred import LazyTool

if TYPE_CHECKING:
    from vivace.features.background.schedule import Schedule
    from vivace.session.session import Parts


class Background:
    def __init__(self, parts: "Parts") -> None:
        self.parts = parts
        self.schedule: Schedule | None = None
        self.job_file = project_home(parts.workspace.root) / "jobs.json"
        is_disabled = parts.config.env.get("QWEN_CODE_DISABLE_CRON", "").lower() in ("1", "true")
        self.has_cron = parts.settings.experimental.cron and not is_disabled

    def open_schedule(self) -> "Schedule":
        if not self.schedule:
            from vivace.features.background.schedule import Schedule

            days = self.parts.settings.experimental.cron_recurring_max_age_days
            self.schedule = Schedule(self.job_file, days, self.parts.tasks.changed)
            self.parts.tasks.changed()
        return self.schedule

    def tools(self) -> Iterator[Tool]:
        yield LazyTool(
            "monitor", "vivace.features.background.monitor:Monitor", self.parts.tool_context
        )
        yield LazyTool(
            "task_stop", "vivace.features.background.task_stop:TaskStop", self.parts.tool_context
        )
        for verb in ("Create", "List", "Delete") if self.has_cron else ():
            maker = f"vivace.features.background.cron_tools:Cron{verb}"
            yield LazyTool(f"cron_{verb.lower()}", maker, self.open_schedule)
