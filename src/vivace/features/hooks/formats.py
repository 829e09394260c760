"""Shows an event to a hook that was written for Claude Code or Codex, in that agent's terms."""

import os
import re
from pathlib import Path

from vivace.core.gate import Decision
from vivace.core.messages import Json
from vivace.core.tool import Access, Kind
from vivace.importing.tools import TOOLS, fits
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.rules import EDIT_TOOLS, SHELL, SHELL_TOOLS, Rule
from vivace.workspace.folders import Workspace

MODES = {"auto_edit": "acceptEdits", "yolo": "bypassPermissions"}
PATCH = "apply_patch"  # Codex's one tool for changing files
BACKGROUND, THEIR_BACKGROUND = "is_background", "run_in_background"


def names_of(tool: str, format: str) -> list[str]:
    """Returns the names by which a matcher may mean a tool. The hook is told the first."""
    if format == "codex" and tool in EDIT_TOOLS:
        return [PATCH, "Edit", "Write"]
    names = [name for name, own in TOOLS.items() if own == tool] or [tool]
    return ["Bash", *names] if tool in SHELL_TOOLS else names


def fits_tool(matcher: str, tool: str, format: str) -> bool:
    try:
        return any(fits(matcher, name) for name in names_of(tool, format))
    except re.error:  # a warning at the start has said so
        return False


def event_for(format: str, event: Json, matcher: str = "") -> Json:
    theirs = dict(event)
    if mode := event.get("permission_mode"):
        theirs["permission_mode"] = MODES.get(mode, mode)
    if "tool_calls" in event:
        theirs["tool_calls"] = [event_for(format, call) for call in event["tool_calls"]]
    if format == "codex" and "session_id" in event:
        theirs["turn_id"] = event.get("prompt_id", "")
        if event["hook_event_name"] == "Stop":  # what a `notify` program reads
            theirs |= {"type": "agent-turn-complete", "thread-id": event["session_id"]}
            theirs |= {"turn-id": theirs["turn_id"], "input-messages": []}
            theirs["last-assistant-message"] = event["last_assistant_message"]
    return theirs | _call_for(format, event, matcher) if "tool_name" in event else theirs


def _call_for(format: str, event: Json, matcher: str) -> Json:
    tool, arguments = event["tool_name"], dict(event["tool_input"])
    names = names_of(tool, format)
    theirs: Json = {"tool_name": "Task" if tool == "agent" and "Task" in matcher else names[0]}
    if tool in SHELL_TOOLS:
        if BACKGROUND in arguments:
            arguments[THEIR_BACKGROUND] = arguments.pop(BACKGROUND)
        if "cwd" in event and (folder := arguments.get("directory")):
            theirs["cwd"] = os.path.join(event["cwd"], os.path.expanduser(folder))
    elif names[0] == PATCH:
        arguments = {"command": _patch(arguments, event.get("cwd", "/"))}
    if (output := event.get("tool_response", {}).get("llmContent")) is not None:
        response = _response(tool, event["tool_input"], output)
        theirs["tool_response"] = output if format == "codex" else response
    return theirs | {"tool_input": arguments}


def own_input(changed: Json | None, shown: Json, event: Json) -> Json | None:
    """Turns the `updatedInput` of a hook, which was `shown` that event, into a call's arguments."""
    if changed is None or changed == shown.get("tool_input"):
        return None
    if event.get("tool_name") not in SHELL_TOOLS:
        return changed
    own = {BACKGROUND if key == THEIR_BACKGROUND else key: value for key, value in changed.items()}
    return {key: value for key, value in event["tool_input"].items() if key == "directory"} | own


def meets(rule: str, event: Json, folder: Path) -> bool:
    """Whether a hook's `if` rule covers the call of an event, or may do so."""
    tool, arguments = event["tool_name"], event["tool_input"]
    if not Rule(rule, folder, is_restriction=True).names(tool):
        return False  # as a deny rule, Edit(x) would also cover a command that names x
    command = arguments.get("command") if tool in SHELL_TOOLS else None
    named = arguments.get("file_path") or arguments.get("notebook_path") or arguments.get("path")
    path = folder / arguments.get("directory", "") if command else None
    if named and not tool.startswith("mcp__"):
        path = folder / named
    subject = arguments.get("skill") or arguments.get("subagent_type")
    kind = Kind.FETCH if tool == "web_fetch" else Kind.OTHER
    access = Access(SHELL if command else tool, kind, arguments, path, command, subject)
    policy = Policy(Workspace(folder, agent_ignores=()), Mode.YOLO, deny=[rule])
    return policy.judge(access).decision is not Decision.ALLOW


def _response(tool: str, arguments: Json, output: str) -> Json:
    if tool in SHELL_TOOLS:
        return {"stdout": output, "stderr": "", "interrupted": False}
    file = {"filePath": arguments["file_path"]} if "file_path" in arguments else {}
    if tool == "read_file":
        return {"type": "text", "file": file | {"content": output}}
    return file | {"success": True, "content": output}


def _patch(arguments: Json, folder: str) -> str:
    path = Path(arguments.get("file_path") or arguments["notebook_path"])
    name = path.relative_to(folder) if path.is_relative_to(folder) else path
    new = arguments.get("content") or arguments.get("new_string") or arguments.get("new_source")
    head = [f"*** Update File: {name}", "@@"] if os.path.exists(path) else [f"*** Add File: {name}"]
    removed = [f"-{line}" for line in (arguments.get("old_string") or "").splitlines()]
    added = [f"+{line}" for line in (new or "").splitlines()]
    return "\n".join(["*** Begin Patch", *head, *removed, *added, "*** End Patch"])
