import asyncio
import json

import pytest
from msgspec.structs import replace

from vivace.core.errors import ModelError
from vivace.core.events import Notice, Retrying, Usage
from vivace.core.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models import quirks_table as rows
from vivace.models.endpoint import Endpoint
from vivace.models.fallbacks import Fallbacks

from support.server import Forever, Status, say
from support.wires import PICTURE, QUICK, REPLIES, Look, client_of, ignore, of, prompt_of

HELLO = Request("Be brief.", [Look()], [UserMessage("hi", "Notes.")])
COLD = replace(HELLO, messages=[UserMessage("", "Notes.")])
LEAN = replace(HELLO, may_think=False, may_call=False)
CALLED = [UserMessage("go"), AssistantMessage(calls=(ToolCall("1", "look", "{}"),))]
SKIPPED = replace(HELLO, messages=[*CALLED, ToolMessage("1", "seen"), UserMessage("next")])


async def sent(server, request, api="openai", *choice, **fields):
    server.play(REPLIES[api]("ok"))
    await client_of(server, api, *choice, **fields).reply(request, ignore)
    return server.requests[-1]


def refusal(text, status=400):
    return Status(status, {"error": {"type": "invalid_request_error", "message": text}})


def marked(value):
    """The texts that have a cache marker."""
    if isinstance(value, dict) and "cache_control" in value:
        return [value.get("text") or value["content"][0]["text"]]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for one in inner for text in marked(one)]


@pytest.mark.parametrize(
    ("host", "api", "model", "quirks"),
    [
        ("dashscope-intl.aliyuncs.com", "openai", "qwen3.5-plus", rows.DASHSCOPE),
        ("coding.dashscope.aliyuncs.com", "openai", "glm-5", rows.DASHSCOPE_GLM),
        ("token-plan.cn-beijing.maas.aliyuncs.com", "openai", "qwen3.8-max", rows.DASHSCOPE),
        ("token-plan.ap-southeast-1.maas.aliyuncs.com", "openai", "GLM-5.2", rows.DASHSCOPE_GLM),
        ("notmaas.aliyuncs.com", "openai", "qwen3.8-max", rows.CHAT),
        ("API.OpenAI.com", "openai", "gpt-5", rows.OPENAI_CHAT),
        ("api.openai.com", "openai-responses", "gpt-5.2", rows.OPENAI),
        ("eu.api.openai.com", "openai-responses", "gpt-5.6-mini", rows.NEW_OPENAI),
        ("api.openai.com.example", "openai", "gpt-5", rows.CHAT),
        ("api.anthropic.com", "anthropic", "claude-opus-5", rows.ANTHROPIC),
        ("gateway.example", "anthropic", "claude-opus-5", rows.CLAUDE),
        ("api.deepseek.com", "anthropic", "deepseek-v4", rows.MESSAGES),
        ("openrouter.ai", "openai", "mistralai/devstral", rows.OPENROUTER),
        ("gateway.example", "gemini", "gemini-3", rows.GEMINI_OWN),
        ("127.0.0.1", "openai", "qwen3-8b", rows.CHAT),
    ],
)
def test_the_host_and_the_model_choose_the_row(host, api, model, quirks):
    assert rows.quirks_of(Endpoint(f"https://{host}/v1", model, api=api)) == quirks


async def test_an_unknown_server_gets_the_plainest_request(server):
    body = await sent(server, replace(SKIPPED, may_think=False, may_call=False))
    assert body.keys() == {"model", "messages", "tools", "stream", "stream_options"}
    assert [m["role"] for m in body["messages"][-3:]] == ["tool", "assistant", "user"]
    body = await sent(server, SKIPPED, quirks={"mustAlternate": False})
    assert [m["role"] for m in body["messages"][-2:]] == ["tool", "user"]


@pytest.mark.parametrize(("api", "row"), [("openai", "dashscope"), ("anthropic", "anthropic")])
async def test_markers_go_on_the_system_text_the_notes_and_the_last_two_ends(server, api, row):
    assert marked(await sent(server, HELLO, api, row)) == ["Be brief.", "Notes.", "hi"]
    batch = replace(HELLO, messages=SKIPPED.messages[:-1])
    assert marked(await sent(server, batch, api, row)) == ["Be brief.", "go", "seen"]
    assert marked(await sent(server, replace(batch, is_side=True), api, row)) == ["Be brief.", "go"]


async def test_deepseek_gets_reasoning_on_every_reply(server):
    assert (await sent(server, SKIPPED, "openai", "deepseek"))["messages"][2]["reasoning_content"]


@pytest.mark.parametrize(
    ("row", "model", "can"),
    [
        ("openai", "gpt-5", (False, True)),
        ("dashscope", "qwen3.5-plus", (False, False)),
        ("vllm", "Qwen/Qwen3-8B", (True, True)),
        ("vllm", "gpt-oss", (False, True)),
        ("sglang", "Qwen/Qwen3-8B", (True, False)),
    ],
)
async def test_wishes_hold_only_where_the_cache_survives_or_aside(server, row, model, can):
    client = client_of(server, "openai", row, model)
    assert (client.can_skip_thinking, client.can_forbid_calls) == can
    for request, expected in ((LEAN, can), (replace(LEAN, is_side=True), (True, True))):
        text = json.dumps(body := await sent(server, request, "openai", row, model, effort="high"))
        is_off = '"enable_thinking": false' in text or '"reasoning_effort": "none"' in text
        assert (is_off, body.get("tool_choice") == "none") == expected
        assert is_off != ('"reasoning_effort": "high"' in text)


async def test_the_user_s_fields_join_the_row_s(server):
    own = {"chat_template_kwargs": {"enable_thinking": True, "x": 1}}
    body = await sent(server, LEAN, "openai", "llama.cpp", "qwen3", extra_body=own)
    kwargs = body["chat_template_kwargs"]
    assert (kwargs["preserve_thinking"], kwargs["enable_thinking"], kwargs["x"]) == (True, False, 1)


async def test_the_cache_key_fills_the_body_and_custom_headers(server):
    client = client_of(server, "openai", "openai", headers={"X-Id": "a-${session_id}"})
    assert client.cache_key != client_of(server).cache_key
    client.cache_key = "chat7"
    server.play(say("ok"))
    await client.reply(HELLO, ignore)
    assert (server.requests[0]["prompt_cache_key"], server.headers[0]["X-Id"]) == (
        "chat7",
        "a-chat7",
    )


@pytest.mark.parametrize(
    ("api", "row", "complaint", "gone"),
    [
        ("openai", None, refusal("Unknown name 'stream_options'"), "include_usage"),
        ("openai", "dashscope", refusal("content.0.cache_control: extra", 422), "cache_control"),
        ("anthropic", "anthropic", refusal("No support for the effort parameter"), "output_config"),
        ("anthropic", "anthropic", refusal("tools.0.eager_input_streaming: extra"), "eager"),
        ("openai", None, refusal("image input is not supported", 500), "base64"),
    ],
)
async def test_a_refused_field_is_dropped_for_the_conversation(server, api, row, complaint, gone):
    client, events = client_of(server, api, row, effort="low"), []
    request = replace(HELLO, messages=[UserMessage("hi", images=(PICTURE,))])
    server.play(complaint, REPLIES[api]("one"), REPLIES[api]("two"))
    for _ in range(2):
        await client.reply(request, events.append)
    assert [gone in json.dumps(body) for body in server.requests] == [True, False, False]
    assert len(of(events, Notice)) == 1


async def test_a_field_comes_back_if_dropping_it_did_not_help(server):
    client = client_of(server)
    server.play(*[refusal("stream_options is fine, but the rest is not")] * 2, say("ok"))
    with pytest.raises(ModelError, match="the rest"):
        await client.reply(HELLO, ignore)
    await client.reply(HELLO, ignore)
    assert ["stream_options" in body for body in server.requests] == [True, False, True]


async def test_what_guards_privacy_is_never_dropped(server):
    server.play(refusal("Unknown: provider, store"))
    client = client_of(server, "openai-responses", extra_body={"provider": {"zdr": True}})
    with pytest.raises(ModelError, match="provider"):
        await client.reply(HELLO, ignore)
    assert len(server.requests) == 1


async def test_a_side_request_s_refusal_leaves_the_conversation_as_it_was(server):
    client = client_of(server, "openai", "openai", effort="high")
    server.play(refusal("reasoning_effort cannot be none"), say("aside"), say("ok"))
    await client.reply(replace(LEAN, is_side=True), ignore)
    await client.reply(HELLO, ignore)
    assert [body.get("reasoning_effort") for body in server.requests] == ["none", None, "high"]


async def test_an_unknown_server_is_warmed_with_one_token(server):
    server.play(say("a", prompt=70, output=1))
    client = client_of(server, extra_body={"max_completion_tokens": 500})
    assert await client.warm(COLD) == Usage(70, 1, 0)
    warming, real = server.requests[0], await sent(server, HELLO)
    assert warming["max_tokens"] == 1 and "max_completion_tokens" not in warming
    assert real["messages"][1]["content"].startswith(warming["messages"][1]["content"])


async def test_anthropic_is_warmed_with_no_output(server):
    usage = {"input_tokens": 3, "cache_creation_input_tokens": 2000, "output_tokens": 0}
    server.play(Status(200, {"type": "message", "content": [], "usage": usage}))
    assert await client_of(server, "anthropic", "anthropic").warm(COLD) == Usage(
        2003, 0, None, 2000
    )
    warming, real = server.requests[0], await sent(server, HELLO, "anthropic", "anthropic")
    assert (warming["max_tokens"], warming["stream"]) == (0, False)
    assert marked(warming) == marked(real)[:2]
    assert prompt_of(warming)[1:] == prompt_of(real)[1:-1]


async def test_warming_without_notes_sends_nothing_blank_and_marks_no_filler(server):
    later = [UserMessage("hi"), AssistantMessage("Hello."), UserMessage("")]
    await client_of(server, "anthropic", "anthropic").warm(replace(HELLO, messages=later))
    assert server.requests[0]["messages"][-1]["content"] == [{"type": "text", "text": "."}]
    assert marked(server.requests[0]) == ["Be brief.", "hi"]


async def test_warming_is_not_retried_and_raises_only_when_cancelled(server):
    useless = client_of(server, "openai", "deepseek")
    assert not useless.can_warm and await useless.warm(COLD) is None
    server.play(Status(503, ""), [Forever()])
    assert await client_of(server).warm(COLD) is None
    assert len(server.requests) == 1
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client_of(server).warm(COLD), 0.1)


async def test_unattended_retries_outlast_only_a_busy_server(server):
    client = client_of(server, retry_policy=replace(QUICK, outwaits_busy=True))
    server.play(*[Status(429, "")] * 6, say("ok"), *[Status(500, "oops")] * 3)
    assert (await client.reply(HELLO, ignore)).text == "ok"
    with pytest.raises(ModelError, match="oops"):
        await client.reply(HELLO, ignore)


def with_fallbacks(server, **options):
    others = [Endpoint(server.url, name, "key-of-" + name, retry_policy=QUICK) for name in "bc"]
    return Fallbacks(client_of(server), others, **options)


@pytest.mark.parametrize(("rest_s", "then"), [(300, "c"), (0, "m")])
async def test_a_busy_model_hands_over_for_a_while(server, rest_s, then):
    model, events = with_fallbacks(server, rest_s=rest_s), []
    server.play(*[Status(429, "")] * 3, *[Status(529, "")] * 3, say("one"), say("two"))
    assert (await model.reply(HELLO, events.append)).model == "c"
    assert (len(of(events, Retrying)), len(of(events, Notice))) == (6, 2)
    assert server.headers[-1]["Authorization"] == "Bearer key-of-c"
    assert model.name == (await model.reply(HELLO, ignore)).model == then
    await model.close()


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (401, 1), (503, 9)])
async def test_other_failures_and_the_last_fallback_s_are_raised(server, status, requests):
    server.play(*[Status(status, "")] * 9)
    with pytest.raises(ModelError, match=str(status)):
        await with_fallbacks(server).reply(HELLO, ignore)
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    ("api", "row", "fields"),
    [
        ("anthropic", "anthropic", {"thinking": {"type": "disabled"}}),
        ("openai", "dashscope", {"enable_thinking": False}),
        ("openai", "deepseek", {"thinking": {"type": "disabled"}}),
        ("openai", "openrouter", {"reasoning": {"effort": "none"}}),
        ("openai", None, {"reasoning_effort": "none"}),
        ("openai-responses", None, {"reasoning": {"effort": "none"}}),
    ],
)
async def test_no_effort_is_the_row_s_switch(server, api, row, fields):
    usual = await sent(server, HELLO, api, row)
    body = await sent(server, HELLO, api, row, effort="none")
    assert {key: body[key] for key in body.keys() - usual.keys()} == fields


@pytest.mark.parametrize("row", ["dashscope", "plain"])
async def test_reasoning_false_turns_thinking_off_or_says_that_it_cannot(talk, server, row):
    model = {"reasoningEffort": "high", "generationConfig": {"reasoning": False, "quirks": row}}
    chat = talk(settings={"model": model})
    await chat.turn("Go", say("ok"))
    is_off = server.requests[0].get("enable_thinking") is False
    is_warned = any("may still think" in text for text in chat.session.models.config.warnings)
    assert (is_off, is_warned) == (row == "dashscope", row == "plain")
    assert "reasoning_effort" not in server.requests[0]


@pytest.mark.parametrize(("model", "level"), [("gemini-2.5-flash", "none"), ("gemini-3", "low")])
async def test_gemini_stops_thinking_if_it_can(server, model, level):
    body = await sent(server, HELLO, "openai", "gemini", model, effort="none")
    assert body["reasoning_effort"] == level


async def test_claude_gets_the_nearest_effort_that_exists(server):
    body = await sent(server, HELLO, "anthropic", effort="minimal")
    assert body["output_config"] == {"effort": "low"}


async def test_glm_on_dashscope_gets_strings_unless_there_are_tools(server):
    bare = await sent(server, replace(HELLO, tools=[]), "openai", "dashscope", "glm-5")
    assert [m["content"] for m in bare["messages"]] == ["Be brief.", "Notes.\n\nhi"]
    assert marked(await sent(server, HELLO, "openai", "dashscope", "glm-5"))


@pytest.mark.parametrize("row", [None, "dashscope", "openrouter"])
async def test_kimi_gets_reasoning_with_every_call_on_any_host(server, row):
    body = await sent(server, SKIPPED, "openai", row, "moonshotai/Kimi-K2.6")
    assert body["messages"][2]["reasoning_content"]
