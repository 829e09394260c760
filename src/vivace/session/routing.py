"""The plugins that get a model ready, choose a round's model, and say how hard it thinks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vivace.core.turn import Plugin
from vivace.shortcuts.routing.batch_tracker import BatchTracker
from vivace.shortcuts.routing.lean_summary import LeanSummary, WouldSkip
from vivace.shortcuts.routing.route import OFF, Route
from vivace.shortcuts.warm import Warm

if TYPE_CHECKING:
    from vivace.session.session import Parts


def model_plugins(parts: "Parts") -> Iterator[Plugin]:
    settings, experimental = parts.settings, parts.settings.experimental
    primary = parts.other_models.primary
    yield Warm(parts.compaction.size, primary, parts.meter, may_warm=settings.speed.warm_cache)
    yield parts.other_models
    yield parts.skill_model
    yield (tracker := BatchTracker(experimental.summary_max_output_tokens))
    if settings.speed.lean_summary:
        would_skip = WouldSkip(parts.workspace, parts.meter) if settings.always_summarize else None
        yield from filter(None, [would_skip])
        yield LeanSummary(tracker, primary, would_skip)
    is_on = experimental.summary_round_fast_model and parts.options.may_route
    yield Route(
        settings.summary_tier_strategy if is_on else OFF,
        lambda: parts.fast_model,
        tracker,
        parts.skill_model,
        parts.other_models,
        parts.compaction,
    )
