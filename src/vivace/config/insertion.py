"""Adds to the text of a JSON file, leaving its comments and its layout as they are."""

import json
import re
from typing import Any

TOKEN = r'(?s)"(?:[^"\\]|\\.)*+"|//[^\n]*|/\*.*?\*/|[{}\[\],:]|[^\s\ufeff{}\[\],:"/]+'
INDENT = "  "


def with_added(text: str, keys: tuple[str, ...], value: Any) -> str:
    """Sets a key that valid JSON text lacks. If the key is there, `value` extends its list."""
    tokens = [token for token in re.finditer(TOKEN, text) if not token[0].startswith("/")]
    if not tokens:
        return with_added(f"{text.rstrip()}\n{{}}\n".lstrip(), keys, value)
    at = 0
    for depth, key in enumerate(keys):
        if (found := _members(tokens, at).get(key)) is None:
            return _appended(text, tokens, at, _nested(keys[depth:], value), depth)
        at = found
        if tokens[at][0] == "null":
            new = json.dumps(_nested(keys[depth + 1 :], value), ensure_ascii=False)
            return text[: tokens[at].start()] + new + text[tokens[at].end() :]
    if tokens[at][0] == "[":
        return _appended(text, tokens, at, value, len(keys))
    start, end = tokens[at].start(), tokens[_last(tokens, at)].end()  # one entry, with no brackets
    return with_added(f"{text[:start]}[{text[start:end]}]{text[end:]}", keys, value)


def _nested(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _last(tokens: list[re.Match[str]], at: int) -> int:
    """Returns the last token of the value that begins at this one."""
    depth = 0
    while depth := depth + (tokens[at][0] in ("{", "[")) - (tokens[at][0] in ("}", "]")):
        at += 1
    return at


def _members(tokens: list[re.Match[str]], opening: int) -> dict[str, int]:
    """Returns the token at which each value of an object begins."""
    members, at = {}, opening + 1
    while tokens[at][0] != "}":
        members[json.loads(tokens[at][0])] = at + 2
        at = _last(tokens, at + 2) + 1
        at += tokens[at][0] == ","
    return members


def _appended(text: str, tokens: list[re.Match[str]], opening: int, value: Any, depth: int) -> str:
    """Puts the entries of a list or an object at the end of another, after any comment."""
    closing = _last(tokens, opening)
    previous, end = tokens[closing - 1], tokens[closing].start()
    comma = "" if previous[0] in (",", "{", "[") else ","
    newline = ("\r\n" if "\r\n" in text else "\n") + INDENT * depth
    entries = json.dumps(value, indent=INDENT, ensure_ascii=False)[1:-1].replace("\n", newline)
    comments = text[previous.end() : end].rstrip()
    return text[: previous.end()] + comma + comments + entries + text[end:]
