"""Reads a server's complaint, and tells what is worth another try."""

import json
import re
import string
import time
from collections.abc import Mapping, Set

from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.text import well_formed

MAX_MESSAGE_CHARS = 600
MAX_SEARCHED_CHARS = 5000
KEY_CHARS = string.ascii_letters + string.digits + "_-.+/="
THROTTLED = r"rate.?limit|too many requests|throttl|overloaded|allocated quota|try again later"
NO_CREDIT = r"exceeded your current quota|insufficient (balance|credit)|credit balance"
OVERFLOW = (
    r"context.(window|length|size)|range of input length|prompt (is )?too long|request_too_large"
    r"|input token count.*exceeds|max_tokens must be at least 1, got -"
)
SOCKET_EXPIRED = r"previous_response_not_found|websocket_connection_limit"
UNSUPPORTED = r"input is not supported"  # llama.cpp says so with a 500
PERMANENT = r"invalid_(request|parameter|api_key)|authentication|permission|not_found"
HINTS = {
    401: "Check the API key.",
    403: "Check the API key and its access to this model.",
    404: "Check the model's name, and that the base URL ends where the API begins (often /v1).",
}


class TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class BusyError(TransientError):
    """The server is throttling or overloaded, so another model may do better."""


class RefusedError(ModelError):
    """The server found fault with the request itself."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self._words = frozenset(re.findall(r"[a-z_]+", complaint.lower()))

    def named(self, fields: Set[str]) -> Set[str]:
        return fields & self._words


def failure(body: str, status: int | None = None, headers: Mapping[str, str] = {}) -> ModelError:
    """The error for a refused request or, with no status, for one inside a stream."""
    said = " ".join(well_formed(_message_in(body)).split()) or "(nothing)"
    if len(said) > MAX_MESSAGE_CHARS:  # half a key would get past the search for keys
        said = said[:MAX_MESSAGE_CHARS].rstrip(KEY_CHARS) + "…"
    message = f"The server answered {status}: {said}" if status else f"The server said: {said}"

    complaint = body[:MAX_SEARCHED_CHARS]

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, complaint, re.IGNORECASE))

    if mentions(NO_CREDIT):
        return ModelError(message)
    # Before overflow, since throttling can speak of too many tokens.
    if status in (429, 503, 529) or mentions(THROTTLED):
        return BusyError(message, _retry_after(headers))
    if status == 413 or mentions(OVERFLOW):
        return ContextOverflowError(message)
    if mentions(SOCKET_EXPIRED):
        return TransientError(message, 0)
    if status in (400, 422) or mentions(UNSUPPORTED) or (not status and mentions(PERMANENT)):
        return RefusedError(message, complaint)
    if not status or status >= 500 or status == 408:
        return TransientError(message, _retry_after(headers))
    return ModelError(f"{message} {HINTS.get(status, '')}".rstrip())


def _message_in(body: str) -> str:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return body
    if isinstance(value, list) and value:
        value = value[0]
    while isinstance(value, dict):
        value = value.get("error") or value.get("message") or value.get("detail")
    return value if isinstance(value, str) else body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit_s
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(headers.get("retry-after"))
    try:
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):  # a year that no calendar has
        return None
