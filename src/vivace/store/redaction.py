"""Finds the secrets in settings, and removes them from text for the debug log."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from vivace.models.endpoint import REDACTED, issued_tokens, secrets_in_url, without
from vivace.store.files import home

SECRET_NAME = r"(?i)(key|token|secret|passw(or)?d|credential)s?($|_)|headers$"
# Secrets that show by their context, whether or not they were configured.
URL_PASSWORD = r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)"
AUTHORIZATION = r"\b((?:Bearer|Basic) )[\w.~+/=-]{20,}"


def secrets_in(source: object) -> Iterator[str]:
    """Yields each header's value, each value with a secret's name, and the secrets of each URL."""
    return _search(msgspec.to_builtins(source, enc_hook=str), is_secret=False)


def saved_tokens() -> list[str]:
    """Reads the MCP sign-in tokens, which a refresh can change at any time."""
    with suppress(OSError, ValueError, RecursionError):
        return list(secrets_in(json.loads((home() / "mcp-oauth-tokens.json").read_bytes())))
    return []


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Replaces the secrets, also where JSON or `repr` has escaped them."""
    forms = {*secrets, *issued_tokens}
    for _ in range(2):  # a call's arguments are JSON inside JSON
        forms |= {escaped[1:-1] for form in forms for escaped in _quoted(form)}
    text = without(forms, text)
    for pattern in (URL_PASSWORD, AUTHORIZATION):
        text = re.sub(pattern, rf"\1{REDACTED}", text)
    return text


def _quoted(text: str) -> tuple[str, ...]:
    return repr(text), json.dumps(text), json.dumps(text, ensure_ascii=False)


def _search(value: object, is_secret: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _search(inner, is_secret or _is_secret_name(str(name)))
    elif isinstance(value, list | tuple):
        flag = ""  # a command line may have `--token VALUE` or `--token=VALUE`
        for inner in value:
            yield from _search(inner, is_secret or _is_secret_name(flag))
            flag, equals, rest = inner.partition("=") if str(inner).startswith("--") else ("",) * 3
            if equals:
                yield from _search(rest, _is_secret_name(flag))
                flag = ""
    elif isinstance(value, str | int):
        if is_secret:
            yield str(value)
        if isinstance(value, str) and re.match(r"\w+://", value):
            yield from secrets_in_url(value)


def _is_secret_name(name: str) -> bool:
    return name != "envKey" and bool(re.search(SECRET_NAME, name))  # envKey names a variable
