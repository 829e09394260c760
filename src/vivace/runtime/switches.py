"""Says which shortcuts are on: as the `speed` settings have it, or as an experiment draws."""

from hashlib import sha256
from typing import Literal

import msgspec

from vivace.config.schema import SWITCHES, Settings
from vivace.core.errors import ConfigError
from vivace.core.turn import Conversation

Arm = Literal["on", "off"]


class Switches:
    """The shortcuts' switches. Ask at each use: in an experiment, /clear may change one."""

    def __init__(self, settings: Settings, conversation: Conversation) -> None:
        self._values, self._conversation = msgspec.to_builtins(settings.speed), conversation
        self._always_summarize = settings.always_summarize
        self.experiment = settings.speed.experiment or None
        if self.experiment and self.experiment not in SWITCHES:
            choices = ", ".join(SWITCHES)
            raise ConfigError(f"speed.experiment: {self.experiment!r} is not one of {choices}.")

    @property
    def arm(self) -> Arm | None:
        return arm_of(self.experiment, self._conversation.id) if self.experiment else None

    @property
    def may_skip(self) -> bool:
        """Whether a result may end the turn as its answer."""
        return self.is_on("skipRound") and not self._always_summarize

    def is_on(self, name: str) -> bool:
        return self.arm == "on" if name == self.experiment else bool(self._values[name])


def arm_of(switch: str, conversation_id: str) -> Arm:
    """Draws an arm from the random id, so that a resumed conversation stays in the same one."""
    return "on" if sha256(f"{switch} {conversation_id}".encode()).digest()[0] % 2 else "off"
