"""Background tasks, monitors and scheduled prompts. Their tools load on first use."""

from vivace.features.background.cron import Cron
from vivace.runtime.registry import Phase, Registry
from vivace.runtime.services import Services
from vivace.tools.deferred import LazyTool


def setup(services: Services, registry: Registry) -> None:
    context = services.tool_context
    cron = registry.provide(Cron(services.config, context.tasks.changed))
    monitor = f"{__name__}.monitor:Monitor"
    registry.tool(LazyTool("monitor", monitor, context, rule_group="shell", main_only=True))
    registry.tool(LazyTool("task_stop", f"{__name__}.task_stop:TaskStop", context))
    for verb in ("Create", "List", "Delete") if cron.is_enabled else ():
        maker = f"{__name__}.cron_tools:Cron{verb}"
        registry.tool(LazyTool(f"cron_{verb.lower()}", maker, cron.open_schedule, main_only=True))
    registry.plugin(Phase.NOTES, context.tasks)
    registry.commands(f"{__name__}.commands", context.tasks, cron, services.conversation)
