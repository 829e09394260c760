"""Describes a call from its arguments and its result, for a transcript that tells no more."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from vivace.core.messages import Json, Message, ToolCall, ToolMessage, UserMessage
from vivace.core.text import escape_controls
from vivace.core.tool import Kind, Lookup
from vivace.store.transcript_shown import Called
from vivace.tools.diffs import Diff

SHELL, NEWLINE = "run_shell_command", "\n"
KINDS = {SHELL: Kind.EXECUTE, "edit": Kind.EDIT, "write_file": Kind.EDIT, "agent": Kind.AGENT}
VERBS = {"read_file": "Read", "grep_search": "Grep", "glob": "Glob", "list_directory": "List"}
TITLE_KEYS = (
    "command file_path absolute_path notebook_path pattern path url query description skill"
)
# How the first release worded these. Its transcripts will not change.
EXIT_CODE, FIRST_LINE, OUTPUT = (
    r"Exit code \d+\.\Z",
    r" \(lines? (\d+)",
    r"(?s)<output>\n(.*)\n</output>",
)


def called(call: ToolCall, result: ToolMessage | None, folder: Path) -> Called:
    arguments: Json = {}
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        arguments = msgspec.json.decode(escape_controls(call.arguments), type=Json)
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    title = next((texts[key] for key in TITLE_KEYS.split() if key in texts), "")
    title = title if call.name == SHELL else title.removeprefix(f"{folder}{os.sep}")
    fact = Called(call.id, title, KINDS.get(call.name, Kind.OTHER))
    if not result:
        return fact
    if result.is_error:
        code = re.search(EXIT_CODE, result.content)
        return replace(
            fact, error="exit_code" if code else "failed", error_message=code and code[0]
        )
    if fact.kind is Kind.EDIT:
        return replace(fact, display=_diff(title, texts, arguments, result.content), syntax="diff")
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


def _diff(name: str, texts: dict[str, str], arguments: Json, report: str) -> str:
    """A diff of the texts in the call. It has line numbers only where they can be known."""
    if "content" in texts:
        is_new = report.startswith("Created ")
        return Diff("", texts["content"]).unified(os.devnull if is_new else name, name)
    old, new = (texts.get(key, "") for key in ("old_string", "new_string"))
    diff = Diff(old and f"{old.removesuffix(NEWLINE)}\n", new and f"{new.removesuffix(NEWLINE)}\n")
    is_plain = not any(map(arguments.get, ("more_edits", "insert", "through", "replace_all")))
    if is_plain and diff.spans and (first := re.search(FIRST_LINE, report)):
        shift = max(int(first[1]) - diff.spans[0][0], 0)
        return re.sub(
            r"(?m)^@@ -(\d+)(,\d+) \+(\d+)",
            lambda hunk: f"@@ -{int(hunk[1]) + shift}{hunk[2]} +{int(hunk[3]) + shift}",
            diff.unified(name, name),
        )
    removed = [] if arguments.get("insert") else old.splitlines()
    return "\n".join([*(f"- {r}" for r in removed), *(f"+ {r}" for r in new.splitlines()), report])
