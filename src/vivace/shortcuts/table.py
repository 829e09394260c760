"""Every shortcut, in the order in which their plugins run."""

from msgspec import Struct


class Shortcut(Struct, frozen=True):
    name: str  # its switch under `speed` in the settings, and its name in the decision log
    module: str  # below vivace.shortcuts; it has `setup(services, registry)`
    in_subagents: bool = False
    always_loaded: bool = False  # it runs even with its switch off, or it has no switch


# A skip makes the rest needless, and a recheck that fails gets attachments.
SHORTCUTS = (
    Shortcut("outbox", "outbox.plugin", in_subagents=True, always_loaded=True),  # for attaching
    Shortcut("runAhead", "run_ahead", in_subagents=True),
    Shortcut("trimResults", "trim", in_subagents=True),
    Shortcut("skipRound", "skip"),
    Shortcut("diagnostics", "diagnostics"),
    Shortcut("recheck", "recheck", in_subagents=True),
    # With its switch off, it still sends the diff for `attach`.
    Shortcut("briefing", "briefing.plugin", in_subagents=True, always_loaded=True),
    Shortcut("attach", "attach.plugin", in_subagents=True),
    Shortcut("index", "index.plugin"),
    Shortcut("summarizing", "summarizing"),
    Shortcut("warmCache", "warm", always_loaded=True),  # it connects early even when switched off
    Shortcut("batchTracker", "routing.batch_tracker", always_loaded=True),  # for the next two
    Shortcut("leanSummary", "routing.lean_summary"),
    Shortcut("routing", "routing.route", always_loaded=True),  # it logs its vetoes even when off
    Shortcut("finish", "finish.plugin"),
)
