"""Opens a conversation's schedule when it is first needed, since loading it takes time."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from vivace.config.load import Config
from vivace.store.files import project_home

if TYPE_CHECKING:
    from vivace.features.background.schedule import Schedule


class Cron:
    def __init__(self, config: Config, on_change: Callable[[], None]) -> None:
        is_disabled = config.env.get("QWEN_CODE_DISABLE_CRON", "").lower() in ("1", "true")
        self.is_enabled = config.settings.experimental.cron and not is_disabled
        self.job_file = project_home(config.folder) / "jobs.json"
        self.schedule: Schedule | None = None
        self._max_age_days = config.settings.experimental.cron_recurring_max_age_days
        self._on_change = on_change

    def open_schedule(self) -> "Schedule":
        if not self.schedule:
            from vivace.features.background.schedule import Schedule

            self.schedule = Schedule(self.job_file, self._max_age_days, self._on_change)
            self._on_change()
        return self.schedule
