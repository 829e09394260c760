"""Turns a server's error response into a typed error, which says whether to retry."""

import json
import logging
import re
import string
import time
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager

from vivace.core.errors import ContextOverflowError, ErrorKind, ModelError
from vivace.core.text import well_formed

MAX_MESSAGE_CHARS = 600
MAX_SEARCHED_CHARS = 5000
KEY_CHARS = string.ascii_letters + string.digits + "_-.+/="
RATE_LIMITED = r"rate.?limit|too many requests|throttl|allocated quota"
OVERLOADED = r"overloaded|try again later"
BAD_KEY = r"authentication_error|invalid.api.key|api key not valid"
STATUS_IN_BODY = r'"(?:code|status)": ?"?([45]\d\d)\b'
NO_CREDIT = r"exceeded your current quota|insufficient (balance|credit)|credit balance"
OVERFLOW = (
    r"context.(window|length|size)|range of input length|prompt (is )?too long|request_too_large"
    r"|input token count.*exceeds|max_tokens must be at least 1, got -"
)
TOKEN_COUNT = r"([1-9]\d{0,2}(?:,\d{3}){1,2}|[1-9]\d{0,8})\b(?![.,]\d)"
# How servers name their context window when a request overflows it. {} stands for the number.
WINDOW_PHRASES = (
    r"maximum context length (?:is |of |\(){}",  # OpenAI, vLLM, DeepSeek, OpenRouter, LiteLLM
    r"longer than the maximum model length of {}",  # vLLM
    r"model's context length \({}",  # SGLang, Together
    r"tokens > {} maximum",  # Anthropic
    r"exceed context limit: \d+ \+ \d+ > {}",  # Anthropic
    r"input token count.*maximum number of tokens allowed \(?{}",  # Gemini
    r"range of input length should be \[\d+, ?{}",  # DashScope
    r"available context size \({}",  # llama.cpp
    r'"n_ctx": ?{}',  # llama.cpp
    r"model with {} maximum context length",  # Mistral
    r"maximum prompt length is {}",  # xAI
    r"maximum allowed input length of {}",  # OpenRouter
    r"exceeded model token limit: {}",  # Kimi
)
SOCKET_EXPIRED = r"previous_response_not_found|websocket_connection_limit"
UNSUPPORTED = r"input is not supported"  # llama.cpp says so with a 500
PERMANENT = r"invalid_(request|parameter|api_key)|authentication|permission|not_found"
HINTS = {
    401: "Check the API key.",
    403: "Check the API key and its access to this model.",
    404: "Check the model's name, and that the base URL ends where the API begins (often /v1).",
}

log = logging.getLogger(__name__)


class TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class BusyError(TransientError):
    """The server is throttling or overloaded, so another model may do better."""


class RefusedError(ModelError):
    """The server rejected the request itself, so the same request would fail again."""

    def __init__(self, message: str, body: str) -> None:
        super().__init__(message)
        self._words = frozenset(re.findall(r"[a-z_]+", body.lower()))

    def named(self, fields: Set[str]) -> Set[str]:
        """Returns the fields that the server's response mentions."""
        return fields & self._words


@contextmanager
def decoding() -> Iterator[None]:
    """Turns a failure to decode the server's event into an error that is retried."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise TransientError(f"The server sent an event that cannot be read: {error}.") from error


def failure(body: str, status: int | None = None, headers: Mapping[str, str] = {}) -> ModelError:
    """Builds the error for a failed response. An error inside a stream has no status."""
    log.debug("Error response: %s", body)
    said = " ".join(well_formed(_message_in(body)).split()) or "(nothing)"
    if len(said) > MAX_MESSAGE_CHARS:  # half a key would escape redaction, so it goes too
        said = said[:MAX_MESSAGE_CHARS].rstrip(KEY_CHARS) + "…"
    message = f"The server answered {status}: {said}" if status else f"The server said: {said}"
    text = body[:MAX_SEARCHED_CHARS]
    error = _error_by_remedy(message, text, status, headers)
    if not isinstance(error, ContextOverflowError):
        error.kind = _kind(text, status)
    if error.kind in ("authentication_failed", "billing_error", "unknown") or status in HINTS:
        error.fault = "user"  # the key, the account, the URL or the model's name
    return error


def _error_by_remedy(
    message: str, body: str, status: int | None, headers: Mapping[str, str]
) -> ModelError:
    """Picks the error class, which tells the caller whether to wait, compact or give up."""
    if _has(NO_CREDIT, body):
        return ModelError(message)
    # Checked before overflow, because a rate limit can also speak of too many tokens.
    if status in (429, 503, 529) or _has(f"{RATE_LIMITED}|{OVERLOADED}", body):
        return BusyError(message, _retry_after(headers))
    window = _context_window(f"{message} {body}")  # the message has its JSON escapes decoded
    if status == 413 or window or _has(OVERFLOW, body):
        return ContextOverflowError(message, window)
    if _has(SOCKET_EXPIRED, body):
        return TransientError(message, 0)
    if status in (400, 422) or _has(UNSUPPORTED, body) or (not status and _has(PERMANENT, body)):
        return RefusedError(message, body)
    if not status or status >= 500 or status == 408:
        return TransientError(message, _retry_after(headers))
    return ModelError(f"{message} {HINTS.get(status, '')}".rstrip())


def _kind(body: str, status: int | None) -> ErrorKind:
    if not status and (code := re.search(STATUS_IN_BODY, body)):
        status = int(code[1])
    if _has(NO_CREDIT, body):
        return "billing_error"
    if status == 429 or (status != 401 and _has(RATE_LIMITED, body)):
        return "rate_limit"
    if status == 401 or _has(BAD_KEY, body):
        return "authentication_failed"
    if status in (402, 403):
        return "billing_error"
    if not status:
        return "invalid_request" if _has(PERMANENT, body) else "server_error"
    return "server_error" if status >= 500 else "invalid_request" if status >= 400 else "unknown"


def _context_window(text: str) -> int | None:
    """Reads the window from a known phrase. Other numbers in the text are sizes of the request."""
    for phrase in WINDOW_PHRASES:
        if found := re.search(phrase.format(TOKEN_COUNT), text, re.IGNORECASE):
            return int(found[1].replace(",", ""))
    return None


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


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
    except (ValueError, OverflowError):  # the year is out of range
        return None
