"""Finds the rules that are well formed, but do not guard what their writer meant."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from vivace.permissions.rules import Rule

USUAL_NAMES = ("Bash", "Read", "Edit", "Write", "Grep", "Glob", "WebFetch", "Skill", "Agent")
# Tools that a conversation may lack, or that only Qwen Code has. Settings are shared with it.
OTHER_TOOLS = (
    "agent skill lsp monitor task_stop todo_write web_search tool_call tool_search save_memory "
    "zoom_image read_many_files ask_user_question enter_plan_mode exit_plan_mode cron_create "
    "cron_list cron_delete read_mcp_resource structured_output send_message enter_worktree "
    "exit_worktree finish"
)


def warnings_for(rules: Iterable[Rule], tools: Collection[str], root: Path) -> Iterator[str]:
    """Yields a warning, with the likely spelling, for each rule that covers nothing."""
    known = (*tools, *OTHER_TOOLS.split())
    for rule in rules:
        name = rule.text.partition("(")[0].strip()
        if not name.startswith("mcp__") and not any(map(rule.names, known)):
            likely = _likely_rule(name, rule.text.removeprefix(name).strip(), known)
            yield f"The rule {rule.text} names no tool, so it has no effect. Did you mean {likely}?"
        elif any(not c.isprintable() and not c.isascii() for c in rule.text):
            spaced = "".join(c for c in " ".join(rule.text.split()) if c.isprintable())
            yield f"The rule {rule.text} holds an invisible character. Did you mean {spaced}?"
        elif rule.group in ("read", "edit") and _looks_absolute(rule.specifier, root):
            yield (
                f"The path in the rule {rule.text} starts at the workspace's root. "
                f"Did you mean {name}(/{rule.specifier})?"
            )


def _likely_rule(name: str, rest: str, tools: Iterable[str]) -> str:
    from difflib import get_close_matches
    from shutil import which

    if name.lower().startswith("mcp"):
        return "mcp__SERVER__TOOL"
    if not rest and which(name):
        return f"Bash({name} *)"
    spellings = {one.lower(): one for one in (*tools, *USUAL_NAMES)}
    if close := get_close_matches(name.lower(), spellings, n=1, cutoff=0.7):
        return spellings[close[0]] + rest
    if rest:
        return f"Bash({name} {rest[1:]}"
    return f"Read({name})" if "." in name else f"Bash({name} *)"


def _looks_absolute(glob: str, root: Path) -> bool:
    """Whether `/a/b` is a path of the system, and the workspace has no `a`."""
    if not glob.startswith("/") or glob.startswith("//"):
        return False
    first, second, *_ = *glob[1:].split("/"), ""
    return bool(second) and os.path.exists(f"/{first}/{second}") and not (root / first).exists()
