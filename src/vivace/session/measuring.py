"""Joins a conversation to its recorder, and keeps it in its arm of an experiment."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from vivace.config.keys import keys_of
from vivace.config.schema import SWITCHES, Settings
from vivace.core.errors import ConfigError
from vivace.core.events import Event, HistoryReplaced, TurnStarted
from vivace.core.turn import Plugin
from vivace.measure.recorder import Recorder, TurnInfo

if TYPE_CHECKING:
    from vivace.session.session import Parts

Arm = Literal["on", "off"]


def recorder_for(parts: "Parts") -> Recorder:
    def setting() -> TurnInfo:
        switch = parts.settings.speed.experiment or None
        arm = arm_of(switch, parts.id) if switch else None
        endpoint = parts.client.endpoint
        return TurnInfo(parts.conversation, parts.id, parts.skills, endpoint, switch, arm)

    config, telemetry = parts.config, None
    if config.settings.telemetry.enabled or config.env.get("QWEN_TELEMETRY_ENABLED"):
        from vivace.measure.telemetry import telemetry_for

        telemetry = telemetry_for(config, parts.options.settings.get("telemetry", {}), parts.emit)
    return Recorder(setting, telemetry, keeps_log=parts.settings.decision_log)


def arm_of(switch: str, conversation_id: str) -> Arm:
    """The id is random, so this is a fair draw that a resumed conversation repeats."""
    from hashlib import sha256

    return "on" if sha256(f"{switch} {conversation_id}".encode()).digest()[0] % 2 else "off"


class Experiment(Plugin):
    """Stands before the plugins that switches choose. A new id may call for the other arm's."""

    def __init__(self, parts: "Parts", switched: Callable[["Parts"], Iterable[Plugin]]) -> None:
        self.parts, self.switched, self.switch = parts, switched, parts.settings.speed.experiment
        if self.switch not in SWITCHES:
            choices = ", ".join(SWITCHES)
            raise ConfigError(f"speed.experiment: {self.switch!r} is not one of {choices}.")
        self._built: dict[Arm, list[Plugin]] = {}
        self._enter(arm_of(self.switch, parts.id))

    def on_event(self, event: Event) -> None:
        is_boundary = isinstance(event, HistoryReplaced | TurnStarted)
        if is_boundary and (arm := arm_of(self.switch, self.parts.id)) != self.arm:
            plugins, old = self.parts.conversation.plugins, self.plugins
            self._enter(arm)
            first = plugins.index(self) + 1
            plugins[first : first + len(old)] = self.plugins

    async def close(self) -> None:
        for plugin in (plugin for plugins in self._built.values() for plugin in plugins):
            if plugin not in self.plugins:
                await plugin.close()

    def _enter(self, arm: Arm) -> None:
        parts = self.parts
        has_usual_text = parts.conversation.system == parts.system_text()
        attribute = keys_of(Settings)[f"speed.{self.switch}"].attributes[-1]
        speed = replace(parts.settings.speed, **{attribute: arm == "on"})
        parts.settings = replace(parts.settings, speed=speed)
        parts.compaction.in_background = speed.background_compaction and parts.options.can_ask
        if has_usual_text:  # a resumed conversation keeps its own
            parts.conversation.system = parts.system_text()
        if arm not in self._built:
            self._built[arm] = list(self.switched(parts))
        self.arm, self.plugins = arm, self._built[arm]
