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
RATE_LIMITED = r"rate.?limit|too many requests|throttl|allocated quota|#token-limit|PerMinute"
OVERLOADED = r"overloaded|try again later"
BAD_KEY = (
    r"authentication_error|invalid.api.key|api key not valid"
    r"|security token included in the|signature we calculated|bearer token has expired"  # AWS
)
STATUS_IN_BODY = r'"(?:code|status)": ?"?([45]\d\d)\b'
NO_CREDIT = (
    r"exceeded your current quota|insufficient (balance|credit)|credit balance|arrearage|余额不足"
    r"|free allocated quota|used all available credits"
)
# Gemini and DashScope word these limits as OpenAI words an empty account.
PER_MINUTE = (
    r"per.?min|\b[tr]pm\b|#(token|rate)-limit|(?<!hour )(?<!week )(?<!month )(?<!free )allocated q"
)
PER_DAY = r"per.?day"
# Gemini's RetryInfo, perhaps quoted by a gateway, and the sentences of OpenAI, Groq and Azure.
STATED_WAIT = r"(?:retryDelay\W+|(?:retry|try again) (?:in|after) )((?:[\d.]{1,20} ?[hms][a-z]*)+)"
SECONDS = {"ms": 0.001, "mil": 0.001, "m": 60, "min": 60, "h": 3600, "hou": 3600}  # or else one
OVERFLOW = "|".join(
    (
        r"context.(window|length|size)",  # OpenAI, llama.cpp, LM Studio, MiniMax and others
        r"range of input length",  # DashScope
        r"prompt (is )?too long|request_too_large",  # Anthropic, Ollama, z.ai
        r"prompt exceeds max length",  # z.ai
        r"input token count.*exceeds",  # Gemini
        r"input is too long",  # Bedrock
        r"reduce the length of the messages",  # Groq
        r"exceeded model token limit",  # Kimi
        r"maximum (prompt|model|allowed input) length",  # xAI, vLLM, OpenRouter
        r"max_tokens must be at least 1, got -",  # vLLM
        r"too many (input )?tokens",  # Cohere, Bedrock
    )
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
    r"input tokens exceed the configured limit of {}",  # OpenAI, Azure
    r"prompt token count of \d+ exceeds the limit of {}",  # GitHub Copilot
    r"current length is \d+ while limit is {}",  # Cerebras
    r"`inputs` tokens \+ `max_new_tokens` must be <= {}",  # Text Generation Inference
)
# One request is above a whole minute's allowance, so no wait would help (OpenAI, Groq).
ABOVE_ALLOWANCE = rf"request too large for .{{1,200}}limit {TOKEN_COUNT}"
SOCKET_EXPIRED = r"previous_response_not_found|websocket_connection_limit"
# Refusals with another status: 500 from llama.cpp and Ollama, 404 from OpenRouter and OpenAI.
UNSUPPORTED = (
    r"input is not supported|(required for|that support) image input|only supported in /?v1/r"
)
PERMANENT = r"invalid_(request|parameter|api_key)|authentication|permission|not_found"
HINTS = {
    401: "Check the API key.",
    403: "Check the API key and its access to this model.",
    404: "Check the model's name, and that the base URL ends where the API begins (often /v1).",
}
# What to do about a plan that serves only the clients on its own list, by the server's words.
CLOSED_PLANS = {
    r"coding plan is currently only available for": "https://dashscope.aliyuncs.com/compatible-mode"
    "/v1 (outside China, https://dashscope-intl.aliyuncs.com/compatible-mode/v1)",
    r"kimi for coding is currently only available for": "https://api.moonshot.ai/v1",
}
CLOSED_PLAN = (
    "This plan admits only some clients, and has refused Vivace. Use a pay-as-you-go key with {}."
)

log = logging.getLogger(__name__)


class TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class BusyError(TransientError):
    """The server is throttling or overloaded, so another model may do better."""


class MinuteLimitError(BusyError):
    """A limit on tokens or requests per minute, which may take a whole minute to lift."""


class RefusedError(ModelError):
    """The server rejected the request itself, so the same request would fail again."""

    def __init__(self, message: str, body: str) -> None:
        super().__init__(message)
        self.text = f"{_message_in(body)} {body}".lower()  # with and without JSON's escapes

    def named(self, fields: Set[str]) -> Set[str]:
        """Returns the fields that the server's response mentions."""
        return fields & set(re.findall(r"[a-z_]+", self.text))


@contextmanager
def decoding() -> Iterator[None]:
    """Turns a failure to decode the server's event into an error that is retried."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise TransientError(f"The server sent an event that cannot be read: {error}.") from error


def failure(
    body: str,
    status: int | None = None,
    headers: Mapping[str, str] = {},
    hints: Mapping[int, str] = HINTS,
) -> ModelError:
    """Builds the error for a failed response. An error inside a stream has no status."""
    log.debug("Error response: %s", body)
    said = " ".join(well_formed(_message_in(body)).split()) or "(nothing)"
    if len(said) > MAX_MESSAGE_CHARS:  # half a key would escape redaction, so it goes too
        said = said[:MAX_MESSAGE_CHARS].rstrip(KEY_CHARS) + "…"
    message = f"The server answered {status}: {said}" if status else f"The server said: {said}"
    text = body[:MAX_SEARCHED_CHARS]
    error = _error_by_remedy(message, text, status, headers, hints)
    if url := next((url for words, url in CLOSED_PLANS.items() if _has(words, text)), None):
        return ModelError(f"{message} {CLOSED_PLAN.format(url)}", _kind(text, status), "user")
    if not isinstance(error, ContextOverflowError):
        error.kind = _kind(text, status)
    if error.kind in ("authentication_failed", "billing_error", "unknown") or status in HINTS:
        error.fault = "user"  # the key, the account, the URL or the model's name
    return error


def _error_by_remedy(
    message: str,
    body: str,
    status: int | None,
    headers: Mapping[str, str],
    hints: Mapping[int, str],
) -> ModelError:
    """Picks the error class, which tells the caller whether to wait, compact or give up."""
    if _is_out_of_credit(body):
        return ModelError(message)
    if allowance := re.search(ABOVE_ALLOWANCE, body, re.IGNORECASE):
        return ContextOverflowError(message, int(allowance[1].replace(",", "")))
    # Checked before overflow, because a rate limit can also speak of too many tokens.
    if status in (429, 503, 529) or _has(f"{RATE_LIMITED}|{OVERLOADED}", body):
        wait_s = _retry_after(headers)
        busy = MinuteLimitError if _has(PER_MINUTE, body) else BusyError
        return busy(message, _stated_wait(body) if wait_s is None else wait_s)
    window = _context_window(f"{message} {body}")  # the message has its JSON escapes decoded
    if status == 413 or window or _has(OVERFLOW, body):
        return ContextOverflowError(message, window)
    if _has(SOCKET_EXPIRED, body):
        return TransientError(message, 0)
    if status in (400, 422) or _has(UNSUPPORTED, body) or (not status and _has(PERMANENT, body)):
        return RefusedError(message, body)
    if not status or status >= 500 or status == 408:
        return TransientError(message, _retry_after(headers))
    return ModelError(f"{message} {hints.get(status, '')}".rstrip())


def _kind(body: str, status: int | None) -> ErrorKind:
    if not status and (code := re.search(STATUS_IN_BODY, body)):
        status = int(code[1])
    if _is_out_of_credit(body):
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


def _is_out_of_credit(body: str) -> bool:
    """Returns whether the account, or its quota for the day, is used up."""
    will_lift = (_has(PER_MINUTE, body) or _has(STATED_WAIT, body)) and not _has(PER_DAY, body)
    return _has(NO_CREDIT, body) and not will_lift


def _stated_wait(body: str) -> float | None:
    """Reads the longest wait that the body names, such as `34s`, `1m2.5s` or `20 seconds`."""

    def seconds(duration: str) -> float:
        parts = re.findall(r"(\d+(?:\.\d+)?) ?([a-z]+)", duration.lower())
        return sum(float(number) * SECONDS.get(unit[:3], 1) for number, unit in parts)

    return max(map(seconds, re.findall(STATED_WAIT, body, re.IGNORECASE)), default=None)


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
