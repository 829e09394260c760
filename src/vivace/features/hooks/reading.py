"""Finds a hook's replies in what it printed, and names whatever looks like one but is not."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from vivace.core.gate import Decision
from vivace.core.messages import Json
from vivace.core.text import well_formed, without_decoration
from vivace.features.hooks.replies import Answer, Approval, Reply, Specific

TAKE_PLAIN_TEXT = ("SessionStart", "UserPromptSubmit", "UserPromptExpansion")
GUARDS = ("PreToolUse", "PermissionRequest")
CHOICE_FIELDS = ("decision", "permissionDecision", "behavior")
TEXT_FIELDS = r"(?i).*(reason|message|context)"
# What a hook that meant to decide would have printed, in any syntax.
DECIDING = (
    r"(?i)(decision|behavior)\W{1,8}(block|deny|ask)|hookSpecificOutput"
    r"|[\"'](continue|ok|allow|allowed)\W{1,8}false|[\"'](block|blocked|deny)\W{1,8}true"
)
REFUSING = r"(?i)\b(block|blocked|deny|denied|reject|rejected|decision)\b"
MAX_FALSE_STARTS = 1_000  # each costs a pass over the text
MAX_QUOTED_CHARS = 200


def parsed(event: str, stdout: str, stderr: str = "") -> Answer:
    is_context = event in TAKE_PLAIN_TEXT
    text = (stdout if is_context else without_decoration(stdout.replace("\r", "\n"))).strip()
    replies, problems, others, at = list[Reply](), list[str](), "", 0
    for start, end, found in _objects(text):
        # Context may quote a reply, so there one counts only as the last lines.
        is_last = end == len(text) and (start == 0 or text[start - 1] == "\n")
        is_quoted = is_context and not is_last
        reply = None if is_quoted else _reply(found, problems)
        if reply or (not is_context and (not found or "hook_event_name" in found)):
            replies += [reply] if reply else []
            others, at = others + text[at:start], end
    others = (others + text[at:]).strip()
    objections = [reply for reply in replies if reply.outcome().permission is not Decision.ALLOW]
    if event == "PermissionRequest" and others and objections != replies:
        # A log line may repeat the call, whose text must not be able to approve it.
        replies = objections
        problems.append("printed other text beside its approval, so that does not count")
    if is_context and others:
        replies.insert(0, Reply(hook_specific_output=Specific(additional_context=others)))
    if line := _deciding_line(others, is_guard=event in GUARDS and not replies):
        problems.append(f"gave an answer that cannot be read: {line}")
    elif not replies and others.startswith("{") and not any(_objects(others)):
        problems.append(f"gave an answer that cannot be read: {others[:MAX_QUOTED_CHARS]}")
    elif line := _deciding_line(stderr, is_guard=False):
        problems.append(f"wrote its answer to standard error, where it is not read: {line}")
    return Answer(replies, problems)


def _objects(text: str) -> Iterator[tuple[int, int, Json]]:
    """Yields each outermost JSON object in a text, with where it starts and ends."""
    decoder, opening = json.JSONDecoder(strict=False), re.compile(r'\{\s*["}]')
    at, false_starts = 0, 0
    while false_starts < MAX_FALSE_STARTS and (found := opening.search(text, at)):
        try:
            value, at = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            at, false_starts = found.end(), false_starts + 1
        else:
            yield found.start(), at, value


def _reply(written: Json, problems: list[str]) -> Reply | None:
    """Reads an object as a reply, or returns None if it is something else, such as a log record."""
    known = len(problems)
    fields = _fields(written, Reply, problems)
    beside = _fields(written, Specific, [])  # what belongs in hookSpecificOutput, but is beside it
    if beside.get("permissionDecision") in ("deny", "ask") and "hookSpecificOutput" not in fields:
        fields["hookSpecificOutput"] = beside
    is_reply = fields.keys() - {"reason"} or len(problems) > known
    return msgspec.convert(fields, Reply, strict=False) if is_reply else None


def _fields(written: Json, shape: type[msgspec.Struct], problems: list[str]) -> Json:
    """Returns the fields that fit a shape, in any spelling. A bad one costs only itself."""
    names = {_plain(name): name for name in shape.__struct_encode_fields__}
    fields: Json = {}
    for key, value in written.items():
        if not (name := names.get(_plain(key))):
            if isinstance(value, str) and value.lower() in ("block", "deny"):
                problems.append(
                    f"said {value!r} in `{key[:MAX_QUOTED_CHARS]}`, which is not read there"
                )
        elif value not in (None, ""):
            field = {name: _tidied(name, value, shape, problems)}
            try:
                msgspec.convert(field, shape, strict=False)
            except msgspec.ValidationError as error:
                problems.append(f"gave an answer that cannot be read: {error}")
            else:
                fields |= field
    return fields


def _tidied(name: str, value: Any, shape: type[msgspec.Struct], problems: list[str]) -> Any:
    if isinstance(value, dict) and name == "hookSpecificOutput":
        return _fields(value, Specific, problems)
    if isinstance(value, dict) and name == "decision" and shape is Specific:
        return _fields(value, Approval, problems)
    if re.fullmatch(TEXT_FIELDS, name):
        return well_formed(value if isinstance(value, str) else json.dumps(value))
    return value.strip().lower() if name in CHOICE_FIELDS and isinstance(value, str) else value


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _deciding_line(text: str, *, is_guard: bool) -> str:
    text = " ".join(text.replace("\0", "").split())
    found = re.search(DECIDING, text) or (is_guard and re.search(REFUSING, text))
    return text[max(found.start() - MAX_QUOTED_CHARS // 4, 0) :][:MAX_QUOTED_CHARS] if found else ""
