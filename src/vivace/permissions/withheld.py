"""The tools that a one-shot run does without, unless it is told otherwise."""

from vivace.config.schema import Settings
from vivace.permissions.rules import names_tool

RUNNING = ("run_shell_command", "monitor")
EDITING = ("edit", "write_file", "notebook_edit")
WITHHELD = {"yolo": (), "auto-edit": RUNNING}


def is_withheld(settings: Settings, name: str) -> bool:
    """Scripts written for Qwen Code count on such a run to change nothing."""
    if name not in WITHHELD.get(settings.tools.approval_mode, RUNNING + EDITING):
        return False
    rules = (*settings.permissions.allow, *settings.tools.core)
    # A rule for `edit` covers every tool that edits.
    names = (name, "edit") if name in EDITING else (name,)
    return not any(names_tool(rule, one) for rule in rules for one in names)
