"""The names that Claude Code has for Vivace's tools."""

import re

TOOLS = {
    "Bash": "run_shell_command",
    "Read": "read_file",
    "Edit": "edit",
    "Write": "write_file",
    "NotebookEdit": "notebook_edit",
    "Grep": "grep_search",
    "Glob": "glob",
    "LS": "list_directory",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    "Agent": "agent",
    "Task": "agent",
    "Skill": "skill",
    "TodoWrite": "todo_write",
    "AskUserQuestion": "ask_user_question",
    "EnterPlanMode": "enter_plan_mode",
    "ExitPlanMode": "exit_plan_mode",
    "Monitor": "monitor",
    "TaskStop": "task_stop",
    "KillShell": "task_stop",
    "CronCreate": "cron_create",
    "CronList": "cron_list",
    "CronDelete": "cron_delete",
    "LSP": "lsp",
    "ToolSearch": "tool_search",
    "ReadMcpResourceTool": "read_mcp_resource",
}
FAMILIES = {
    **dict.fromkeys(("Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch"), "Edit"),
    **dict.fromkeys(("Read", "Grep", "Glob", "LS"), "Read"),
    "Monitor": "Bash",
    "Task": "Agent",
}


def family_of(name: str) -> frozenset[str]:
    """Returns what a tool has in common with those that a rule for it may also cover."""
    if name.startswith("mcp__"):
        return frozenset(("mcp", "__".join(name.split("__")[:2])))
    return frozenset([FAMILIES.get(name, name)])


def fits(matcher: str, name: str) -> bool:
    """Whether a hook's matcher fits a tool. A list of plain names is no regular expression."""
    if re.fullmatch(r"[\w|, -]+", matcher):
        return name in map(str.strip, re.split("[|,]", matcher))
    return matcher in ("", "*") or bool(re.search(matcher, name))
