"""Ends a turn with a result as its answer, for a shortcut or a skill."""

from vivace.core.events import ShortcutDecided
from vivace.core.text import estimate_tokens
from vivace.core.turn import Turn
from vivace.providers.meter import Meter


def skip(turn: Turn, answer: str, meter: Meter) -> None:
    speed = meter.speed
    retelling_s = min(estimate_tokens(answer), 500) / speed.decode
    turn.conversation.emit(ShortcutDecided("skipRound", True, saved_s=speed.fixed_s + retelling_s))
    turn.end("skipped", answer)
