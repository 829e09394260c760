import pytest

from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.endpoint import RetryPolicy

from support.server import Status, chunk
from support.wires import client_of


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
