import json

import pytest

from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.events import Retrying
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.endpoint import RetryPolicy
from vivace.models.failures import BusyError

from support.server import Status, chunk, say
from support.wires import client_of, of


def refusal(status, message, **fields):
    """With no status, the error comes inside a stream."""
    body = {"error": {"message": message, **fields}}
    return Status(status, body) if status else [body]


async def error_for(server, reply):
    server.play(reply)
    client = client_of(server, retry_policy=RetryPolicy(retries=0))
    with pytest.raises(ModelError) as raised:
        await client.reply(Request("", [], [UserMessage("hi")]), lambda _: None)
    assert len(server.requests) == 1
    return raised.value


@pytest.mark.parametrize(
    ("reply", "kind", "fault"),
    [
        (refusal(429, "Slow down"), "rate_limit", "server"),
        (
            refusal(429, "Allocated quota exceeded", code="insufficient_quota"),
            "rate_limit",
            "server",
        ),
        (refusal(None, "Rate limit reached"), "rate_limit", "server"),
        (refusal(None, "Upstream said no", code=429), "rate_limit", "server"),
        (refusal(429, "You exceeded your current quota"), "billing_error", "user"),
        (refusal(400, "Your credit balance is too low"), "billing_error", "user"),
        (refusal(402, "Pay up"), "billing_error", "user"),
        (refusal(403, "No"), "billing_error", "user"),
        (refusal(401, "No. The proxy answered 429."), "authentication_failed", "user"),
        (refusal(400, "API key not valid."), "authentication_failed", "user"),
        (refusal(None, "No", type="authentication_error"), "authentication_failed", "user"),
        (refusal(404, "No such model"), "invalid_request", "user"),
        (refusal(400, "No such field"), "invalid_request", "server"),
        (refusal(None, "No", type="invalid_request_error"), "invalid_request", "server"),
        (refusal(None, "prompt is too long"), "invalid_request", "server"),
        (refusal(500, "Oops"), "server_error", "server"),
        (refusal(503, "Try again later"), "server_error", "server"),
        (refusal(529, "Overloaded"), "server_error", "server"),
        (refusal(None, "Overloaded", type="overloaded_error"), "server_error", "server"),
        ([chunk(content="half")], "server_error", "server"),
        (refusal(307, "Moved"), "unknown", "user"),
        (Status(200, "<html>", {"Content-Type": "text/html"}), "unknown", "user"),
    ],
)
async def test_an_error_has_a_kind_and_says_whose_fault_it_is(server, reply, kind, fault):
    error = await error_for(server, reply)
    assert (error.kind, error.fault) == (kind, fault)


OVERFLOWS = [
    "This model's maximum context length is 131072 tokens. However, you requested 133301 tokens "
    "(129205 in the messages, 4096 in the completion).",
    "This endpoint's maximum context length is 131072 tokens. However, you requested about 140000",
    "Requested token count exceeds the model's maximum context length of 131,072 tokens",
    "Input length (265330) exceeds model's maximum context length (131072).",
    "The input (140000 tokens) is longer than the model's context length (131072 tokens).",
    "The decoder prompt (length 140000) is longer than the maximum model length of 131072.",
    "prompt is too long: 213462 tokens > 131072 maximum",
    "input length and `max_tokens` exceed context limit: 129205 + 32000 > 131072, decrease input",
    "The input token count (1196265) exceeds the maximum number of tokens allowed (131072).",
    "Range of input length should be [1, 131072]",
    "request (140000 tokens) exceeds the available context size (131072 tokens), try increasing it",
    "Prompt contains 140000 tokens, too large for model with 131072 maximum context length",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "Input length 140000 exceeds the maximum allowed input length of 131072 tokens.",
    "Your request exceeded model token limit: 131072 (requested: 140000)",
]
WITHOUT_A_WINDOW = [
    "Your input exceeds the context window of this model. Request 4096 failed.",
    "prompt too long; exceeded max context length by 4096 tokens",
    "max_tokens must be at least 1, got -4096",
    "This model's maximum context length is 0 tokens",
    "This model's maximum context length is 128k tokens",
    "This model's maximum context length is " + "9" * 4400,
]


@pytest.mark.parametrize("text", OVERFLOWS + WITHOUT_A_WINDOW, ids=lambda text: text[:50])
async def test_an_overflow_has_the_window_that_the_server_names(server, text):
    error = await error_for(server, refusal(400, text))
    assert isinstance(error, ContextOverflowError)
    assert error.limit == (131072 if text in OVERFLOWS else None)


@pytest.mark.parametrize(
    "reply",
    [
        refusal(400, "the request exceeds the available context size", n_ctx=8192),
        Status(400, r'{"message": "prompt is too long: 9000 tokens \u003e 8192 maximum"}'),
        refusal(400, "Provider error", metadata={"raw": "maximum context length is 8192 tokens"}),
    ],
)
async def test_the_window_is_found_anywhere_in_the_body(server, reply):
    assert (await error_for(server, reply)).limit == 8192


@pytest.mark.parametrize(
    ("status", "text", "limit"),
    [
        (400, "Input is too long for requested model.", None),
        (400, "Prompt exceeds max length", None),
        (400, "Please reduce the length of the messages or completion.", None),
        (400, "Invalid request: Your request exceeded model token limit", None),
        (400, "too many tokens: total number of tokens in the prompt cannot exceed 4081", None),
        (400, "prompt token count of 140000 exceeds the limit of 128000", 128000),
        (400, "Input tokens exceed the configured limit of 272000 tokens.", 272000),
        (400, "Please reduce the length. Current length is 9000 while limit is 8192", 8192),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000", 8192),
        (429, "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Req", 30000),
    ],
)
async def test_an_overflow_has_many_wordings(server, status, text, limit):
    error = await error_for(server, refusal(status, text))
    assert isinstance(error, ContextOverflowError) and error.limit == limit


QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini_quota(*periods):
    violations = [{"quotaId": f"GenerateRequestsPer{one}PerProjectPerModel"} for one in periods]
    details = [{"violations": violations}, {"retryDelay": "34s"}]
    return [{"error": {"code": 429, "message": QUOTA, "details": details}}]


@pytest.mark.parametrize(
    ("reply", "wait_s"),
    [
        (Status(429, gemini_quota("Minute")), 34),
        (gemini_quota("Minute"), 34),
        (refusal(429, "Upstream: " + json.dumps(gemini_quota("Minute"))), 34),
        (Status(429, gemini_quota("Minute"), {"Retry-After": "3"}), 3),
        (refusal(429, f"{QUOTA} Please retry in 12.5s."), 12.5),
        (refusal(429, "Rate limit reached. Please try again in 1m2.5s."), 62.5),
        (refusal(None, "Rate limit reached. Please try again in 20ms."), 0.02),
        (refusal(429, "Token rate limit exceeded. Please retry after 7 seconds."), 7),
        (refusal(429, "ThrottlingException: Too many tokens, please wait."), None),
    ],
)
async def test_a_limit_that_will_lift_has_the_wait_that_the_server_names(server, reply, wait_s):
    error = await error_for(server, reply)
    assert isinstance(error, BusyError) and (error.kind, error.wait_s) == ("rate_limit", wait_s)


@pytest.mark.parametrize(
    "reply",
    [
        Status(429, gemini_quota("Day")),
        Status(429, gemini_quota("Minute", "Day")),
        refusal(429, QUOTA, code="insufficient_quota"),
        refusal(429, "Free allocated quota exceeded."),
        refusal(400, "Access denied", code="Arrearage"),
    ],
)
async def test_a_quota_that_is_used_up_is_not_waited_for(server, reply):
    error = await error_for(server, reply)
    assert (type(error), error.kind) == (ModelError, "billing_error")


@pytest.mark.parametrize(
    "text",
    [f"{QUOTA} See https://help.aliyun.com/error-code#token-limit", "Allocated quota exceeded"],
)
async def test_a_limit_per_minute_is_retried_for_over_a_minute(server, text):
    server.play(*[refusal(429, text, code="insufficient_quota")] * 5, say("ok"))
    usual, events, scale = RetryPolicy(), [], 1000
    quick = RetryPolicy(
        first_delay_s=usual.first_delay_s / scale, max_delay_s=usual.max_delay_s / scale
    )
    request = Request("", [], [UserMessage("hi")])
    await client_of(server, retry_policy=quick).reply(request, events.append)
    assert sum(event.wait_s for event in of(events, Retrying)) * scale > 60


async def test_a_plan_that_refuses_this_client_is_explained(server):
    text = "Coding Plan is currently only available for Coding Agents"
    error = await error_for(server, refusal(405, text))
    assert "has refused Vivace" in str(error) and "dashscope.aliyuncs.com/compatible" in str(error)
    assert server.headers[0]["User-Agent"].startswith("vivace/")
