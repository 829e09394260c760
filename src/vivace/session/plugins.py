"""Which plugins a conversation has, and in what order."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vivace.context.path_notes import path_plugins
from vivace.core.limits import RepeatGuard, RoundLimit
from vivace.core.turn import Plugin
from vivace.features.skills.savings import SkillRun
from vivace.runtime.prepared import Preparer
from vivace.session.measuring import Experiment
from vivace.session.routing import model_plugins
from vivace.shortcuts.attach.plugin import Attach
from vivace.shortcuts.guard import Guarded
from vivace.shortcuts.recheck import Recheck
from vivace.shortcuts.run_ahead import RunAhead
from vivace.shortcuts.skip import Skip
from vivace.shortcuts.summarizing import Summarizing
from vivace.shortcuts.trim import Trim

if TYPE_CHECKING:
    from vivace.session.session import Parts

MAX_ROUNDS = 200


def plugins_for(parts: "Parts") -> Iterator[Plugin]:
    most = parts.settings.model.max_session_turns
    yield parts.recorder
    yield parts.recording
    yield parts.meter
    yield parts.tool_set
    yield parts.subagents
    yield parts.mcp
    yield from filter(None, [parts.language_servers])
    yield RoundLimit(MAX_ROUNDS if most is None or most < 0 else most)
    yield RepeatGuard()
    yield from parts.hooks.plugins()  # before all that act on a prompt or a result
    yield Preparer()
    yield SkillRun(parts.meter)
    if parts.settings.speed.experiment:
        yield (experiment := Experiment(parts, _switched))
        yield from experiment.plugins
    else:
        yield from _switched(parts)
    yield from path_plugins(parts)  # after all that attach
    yield parts.tasks  # after all that may end the turn, whose news nobody would then read
    yield parts.compaction  # after all that choose the round's model, since it wraps that


def _switched(parts: "Parts") -> Iterator[Plugin]:
    """All that depend on a `speed` switch."""
    yield from _shortcuts(parts)
    yield from model_plugins(parts)


def _shortcuts(parts: "Parts") -> Iterator[Plugin]:
    """A skip makes the rest needless, and a recheck that fails gets attachments."""
    speed, meter, tool_context = parts.settings.speed, parts.meter, parts.tool_context
    may_skip = speed.skip_round and not parts.settings.always_summarize
    if speed.run_ahead:
        yield Guarded("runAhead", RunAhead())
    if speed.trim_results:
        yield Guarded("trimResults", Trim(tool_context.output_folder, meter))
    if may_skip:
        yield Guarded("skipRound", Skip(parts.workspace, meter))
    if speed.diagnostics and parts.language_servers:
        from vivace.shortcuts.diagnostics import Diagnostics

        wait_s = parts.settings.lsp.diagnostics_ms / 1000
        yield Guarded("diagnostics", Diagnostics(parts.language_servers, tool_context, wait_s))
    if speed.recheck:
        yield Guarded("recheck", Recheck(meter))
    if speed.attach:
        yield Guarded(
            "attach", Attach(tool_context, meter, speed.look_ms / 1000, may_skip=may_skip)
        )
    if speed.summarizing:
        yield Guarded("summarizing", Summarizing())
