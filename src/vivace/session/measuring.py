"""Sets up what measures a conversation and logs its decisions."""

import logging
from collections.abc import Mapping

from vivace.config.load import Config
from vivace.config.skills import Skill
from vivace.core import events
from vivace.core.turn import Conversation, Plugin
from vivace.measure.recorder import Recorder, TurnInfo
from vivace.providers.pool import ModelPool
from vivace.runtime.options import Options
from vivace.runtime.switches import Switches

DECISIONS = (events.ShortcutDecided, events.RouteDecided, events.RouteFellBack, events.Notice)

logger = logging.getLogger(__name__)


def recorder_for(
    options: Options,
    config: Config,
    conversation: Conversation,
    models: ModelPool,
    skills: Mapping[str, Skill],
    switches: Switches,
) -> Recorder:
    def turn_info() -> TurnInfo:
        endpoint, experiment = models.primary.endpoint, switches.experiment
        return TurnInfo(conversation, conversation.id, skills, endpoint, experiment, switches.arm)

    telemetry = None
    if config.settings.telemetry.enabled or config.env.get("QWEN_TELEMETRY_ENABLED"):
        from vivace.measure.telemetry import telemetry_for

        telemetry = telemetry_for(config, options.settings.get("telemetry", {}), conversation.emit)
    return Recorder(turn_info, telemetry, keeps_log=config.settings.decision_log)


class ShortcutLogger(Plugin):
    """Writes what shortcuts decided to the debug log, a subagent's too."""

    def on_event(self, event: events.Event) -> None:
        if isinstance(event.event if isinstance(event, events.SubagentEvent) else event, DECISIONS):
            logger.debug("%r", event)
