"""Decides which of Vivace's own tools the model is offered."""

from vivace.config.schema import Settings
from vivace.core.tool import RuleGroup
from vivace.permissions.policy import Policy
from vivace.permissions.rules import names_tool

# The rule groups that a one-shot run lacks, by approval mode. In any other mode it lacks both.
WITHHELD_GROUPS = {"yolo": (), "auto-edit": ("shell",)}


def is_available(
    settings: Settings, policy: Policy, name: str, group: RuleGroup | None, *, is_one_shot: bool
) -> bool:
    if is_one_shot and _is_withheld(settings, name, group):
        return False
    return is_enabled(settings, name) and not policy.denies_tool(name, group)


def is_enabled(settings: Settings, name: str) -> bool:
    """Whether `tools.core` and `tools.disabled` leave this tool on."""
    tools = settings.tools
    is_chosen = not tools.core or any(names_tool(rule, name) for rule in tools.core)
    return is_chosen and not any(names_tool(rule, name) for rule in tools.disabled)


def _is_withheld(settings: Settings, name: str, group: RuleGroup | None) -> bool:
    """Whether a one-shot run lacks this tool. Qwen Code's scripts expect it to change nothing."""
    if group not in WITHHELD_GROUPS.get(settings.tools.approval_mode, ("shell", "edit")):
        return False
    rules = (*settings.permissions.allow, *settings.tools.core)
    # A rule for `edit` covers every tool that edits.
    names = (name, "edit") if group == "edit" else (name,)
    return not any(names_tool(rule, one) for rule in rules for one in names)
