"""Sets up and runs the comparison of the primary and fast models for `vivace calibrate`."""

from collections.abc import Callable

from msgspec.structs import replace

from vivace.config.load import workspace_of
from vivace.context import prompt
from vivace.core.errors import VivaceError
from vivace.core.history import History
from vivace.core.model import Request
from vivace.features.skills.tool import UseSkill
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.process.tasks import Tasks
from vivace.providers.meter import Meter
from vivace.providers.pool import family_of
from vivace.providers.selection import endpoint_named, find_endpoint
from vivace.runtime.options import Options, config_for
from vivace.shortcuts.routing import calibration
from vivace.store.decisions import DecisionLog, TurnRecord
from vivace.store.files import home
from vivace.tools.table import builtin_tools
from vivace.tools.tool_context import ToolContext

COMPACTION_TOKENS = 1_000  # of the summary that a compaction writes


class Calibration:
    def __init__(
        self, options: Options, fast: Endpoint | str | None, count: int, max_tokens: int
    ) -> None:
        config, self.count, self.max_tokens = config_for(options), count, max_tokens
        self.settings = settings = config.settings
        self.primary = options.endpoint or find_endpoint(config, options.choice)
        if not (fast := fast or settings.fast_model):
            raise VivaceError("There is no fast model. Set fastModel, or pass --fast MODEL.")
        self.fast = endpoint_named(config, fast, self.primary) if isinstance(fast, str) else fast
        self.meter = Meter(home() / "meter.json", self.primary)
        # The tools are only declared: no call of a reply is run.
        workspace, tasks = workspace_of(config), Tasks(home())
        tool_context = ToolContext(
            workspace, History(), {}, lambda _: True, lambda _: None, {}, home(), tasks
        )
        tools = [*builtin_tools(tool_context), UseSkill(tool_context)]
        self.base_request = Request(
            prompt.system_text(is_concise=settings.speed.concise),
            [tool for tool in tools if not tool.is_deferred],
            [],
            may_think=not settings.speed.lean_summary,
        )
        self.usage = calibration.expected_usage(count, max_tokens)

    @property
    def is_same_family(self) -> bool:
        return family_of(self.primary.model) == family_of(self.fast.model)

    async def run(self, advance: Callable[[], None]) -> list[calibration.Trial]:
        primary, fast = (
            Client(replace(endpoint, max_output_tokens=self.max_tokens))
            for endpoint in (self.primary, self.fast)
        )
        done = []
        try:
            async for trial in calibration.trials(
                primary, fast, self.base_request, self.count, self.meter
            ):
                done.append(trial)
                advance()
        finally:
            self.meter.save()
            await primary.close()
            await fast.close()
        return done

    def compacting_share(self) -> float:
        """The share of logged rounds after a batch that the fast model would have to compact."""
        turns = (record for record in DecisionLog().read() if isinstance(record, TurnRecord))
        sizes = [entry.input_tokens for turn in turns for entry in turn.rounds[1:]]
        sizes = sizes or [self.usage.input_tokens // self.count]
        limit = self.fast.context_window * self.settings.context.auto_compact_threshold
        return sum(size >= limit for size in sizes) / len(sizes)

    def verdict(
        self, trials: list[calibration.Trial], compacting_share: float
    ) -> calibration.Verdict:
        compaction_s = self.meter.speed.seconds(0, COMPACTION_TOKENS)
        return calibration.judge(trials, compacting_share, compaction_s)
