"""The facts about a turn that its events do not carry."""

import time
from collections.abc import Mapping
from typing import Literal

from msgspec import field

from vivace.config.skills import Skill
from vivace.core.events import Event
from vivace.core.turn import Conversation
from vivace.models.endpoint import Endpoint


class TurnInfo(Event, frozen=True):
    """The recorder puts this in its event list just before each TurnStarted."""

    conversation: Conversation
    conversation_id: str
    skills: Mapping[str, Skill]
    endpoint: Endpoint
    experiment: str | None
    arm: Literal["on", "off"] | None
    time: float = field(default_factory=time.time)
