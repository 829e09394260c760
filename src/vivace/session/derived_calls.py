"""Describes a call from its arguments and its result, for a transcript that tells no more."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vivace.core.messages import Json, Message, ToolCall, ToolMessage, UserMessage
from vivace.core.text import escape_controls
from vivace.core.tool import Kind, Lookup
from vivace.store.transcript_shown import Called
from vivace.tools.diffs import Diff

SHELL = "run_shell_command"
KINDS = {SHELL: Kind.EXECUTE, "edit": Kind.EDIT, "write_file": Kind.EDIT, "agent": Kind.AGENT}
VERBS = {"read_file": "Read", "grep_search": "Grep", "glob": "Glob", "list_directory": "List"}
TITLE_KEYS = (
    "command file_path absolute_path notebook_path pattern path url query description skill"
)
# How the first release worded these. Its transcripts will not change.
EXIT_CODE = r"Exit code \d+\.\Z"
OUTPUT = r"(?s)<output>\n(.*)\n</output>"
CREATED = "Created "


def called(call: ToolCall, result: ToolMessage | None, folder: Path) -> Called:
    arguments: Json = {}
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        arguments = msgspec.json.decode(escape_controls(call.arguments), type=Json)
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    title = next((texts[key] for key in TITLE_KEYS.split() if key in texts), "")
    title = title if call.name == SHELL else _relative(title, folder)
    fact = Called(call.id, title, KINDS.get(call.name, Kind.OTHER))
    if not result:
        return fact
    if result.is_error:
        code = re.search(EXIT_CODE, result.content)
        return replace(
            fact, error="exit_code" if code else "failed", error_message=code and code[0]
        )
    if call.name == "edit":
        return replace(fact, display=_diff(arguments, folder), syntax="diff")
    if call.name == "write_file" and (text := texts.get("content")):
        if not result.content.startswith(CREATED):  # what it replaced is not known
            return replace(fact, display=text, syntax=Path(title).name)
        return replace(fact, display=Diff("", text).unified(os.devnull, title), syntax="diff")
    if verb := VERBS.get(call.name):
        syntax = Path(title).name if call.name == "read_file" else ""
        return replace(fact, lookup=Lookup(verb, title or "."), syntax=syntax)
    return fact


def shell_line(message: Message) -> Called | None:
    """The call of a `!` line, whose output went with the line itself."""
    if not (isinstance(message, UserMessage) and message.text.startswith("!")):
        return None
    if not (output := re.search(OUTPUT, message.attachments)):
        return None
    line, call = message.text[1:].strip(), ToolCall("user", SHELL, "{}")
    return Called(call.id, line, Kind.EXECUTE, display=output[1], is_wanted=True, call=call)


def _diff(arguments: Json, folder: Path) -> str:
    """A diff of an edit's texts. Its hunks begin at line 0, since their places are not known."""
    more, files = arguments.get("more_edits"), defaultdict[str, str](str)
    for edit in (arguments, *(more if isinstance(more, list) else ())):
        if isinstance(edit, dict):
            old, new = (
                "".join(f"{row}\n" for row in str(edit.get(key) or "").splitlines())
                for key in ("old_string", "new_string")
            )
            hunks = (
                Diff("" if edit.get("insert") else old, new).unified("", "").partition("+++ \n")[2]
            )
            name = _relative(str(edit.get("file_path") or arguments.get("file_path")), folder)
            files[name] += re.sub(r"(?m)^@@ -\d+(,\d+) \+\d+", r"@@ -0\1 +0", hunks)
    return "".join(f"--- {name}\n+++ {name}\n{hunks}" for name, hunks in files.items() if hunks)


def _relative(path: str, folder: Path) -> str:
    return path.removeprefix(f"{folder}{os.sep}")
