import itertools
import json
import random
import re
import subprocess
import sys

import msgspec
import pytest

from vivace.core.errors import ContextOverflowError
from vivace.core.events import CallArrived, Retrying, RoundEnded, Usage
from vivace.core.messages import (
    Addendum,
    AssistantMessage,
    Message,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from vivace.core.model import Request
from vivace.models.quirks_table import ROWS

from support.server import CUT, Forever, Status, chunk, ending
from support.wires import (
    KEY,
    PICTURE,
    QUICK,
    REPLIES,
    Look,
    check_with_sdk,
    client_of,
    ignore,
    messages_reply,
    of,
    prompt_of,
    responses_reply,
)

APIS = ("openai", "anthropic", "openai-responses")
VENDORS = {"openai": "openai", "anthropic": "anthropic", "openai-responses": "openai"}
SERVERS = sorted({(row.api, row.name) for row in ROWS} | {(api, "plain") for api in APIS})
HTTP_ONLY = {"hasWebsocket": False}
GO = UserMessage("go")


def request(*messages):
    return Request("Be brief.", [Look()], messages)


def resumed(history):
    return msgspec.json.decode(msgspec.json.encode(history), type=list[Message])


async def converse(server, client, rng, history, rounds):
    """Plays answers, batches, images, skips, steering, cancels and resumes in a random order."""
    for number in range(rounds):
        if not history or isinstance(history[-1], AssistantMessage) or rng.random() < 0.4:
            notes, images = rng.choice(["", "A note."]), rng.choice([(), (), (PICTURE,)])
            history.append(UserMessage(f"prompt {number}", notes, images=images))
        calls = [{"path": f"é{n}"} for n in range(rng.choice([0, 1, 3]))]
        text = rng.choice(["", "\n", "I see."]) if calls else "Done."
        server.play(REPLIES[client.endpoint.api](text, calls, rng.choice(["", "hm"])))
        reply = await client.reply(request(*history), ignore)
        if rng.random() < 0.15:
            continue
        history.append(reply)
        for call in reply.calls[: rng.choice([1, 3, 3])]:
            images = rng.choice([(), (), (PICTURE,)])
            history.append(ToolMessage(call.id, "seen", rng.random() < 0.2, images=images))
        if reply.calls and rng.random() < 0.3:
            history.append(Addendum("The check passes."))
        history[:] = resumed(history)


@pytest.mark.parametrize("api", APIS)
async def test_a_round_gives_text_reasoning_calls_and_usage(server, api):
    server.play(REPLIES[api]("Looking.", [{"path": "a"}, {}], "hm"))
    events = []
    reply = await client_of(server, api).reply(request(GO), events.append)
    assert (reply.text, reply.reasoning) == ("Looking.", "hm")
    assert [(c.name, c.arguments) for c in reply.calls] == [
        ("look", '{"path": "a"}'),
        ("look", "{}"),
    ]
    assert tuple(event.call for event in of(events, CallArrived)) == reply.calls
    written = 30 if api == "anthropic" else 0
    assert of(events, RoundEnded)[0].usage == Usage(100, 10, 60, written)


@pytest.mark.parametrize(("api", "row"), SERVERS)
async def test_each_request_begins_with_the_one_before(server, api, row):
    client = client_of(server, api, row, "gpt-6 claude mistral", quirks=HTTP_ONLY, effort="low")
    await converse(server, client, random.Random(f"{api} {row}"), [], 30)
    prompts = [prompt_of(body) for body in server.requests]
    assert len(prompts) == 30
    for before, after in itertools.pairwise(prompts):
        assert after[: len(before)] == before
    assert all(json.dumps(body).count('"cache_control"') <= 4 for body in server.requests)


@pytest.mark.parametrize("api", APIS)
async def test_a_history_from_any_provider_fits_the_vendor_s_types(server, api):
    history, rng = [], random.Random(1)
    for other in APIS:
        await converse(server, client_of(server, other, model=other), rng, history, 4)
    fields = {"quirks": HTTP_ONLY, "effort": "high", "max_output_tokens": 99}
    client, start = client_of(server, api, VENDORS[api], "gpt-6", **fields), len(server.requests)
    await converse(server, client, rng, history, 1)
    assert "signed" not in json.dumps(server.requests[-1])
    if api != "openai":  # whose server sends no reasoning, though the script does
        await converse(server, client, rng, history, 6)
    server.play(REPLIES[api]("ok"), REPLIES[api]("ok"))
    opening = [*history[:1], AssistantMessage("Hello."), UserMessage("", "Notes.")]
    await client.reply(Request("s", [Look()], opening, False, False, is_side=True), ignore)
    await client.warm(request(*opening))
    for body in server.requests[start:]:
        check_with_sdk(api, body)
    turns = "input" if "input" in body else "messages"
    with pytest.raises(ValueError, match="wrong"):
        part = {"type": "input_text" if turns == "input" else "text", "text": "a", "wrong": 1}
        check_with_sdk(api, body | {turns: [{"role": "user", "content": [part]}]})


@pytest.mark.parametrize(
    ("api", "row", "pattern"),
    [
        ("anthropic", None, r"[\w-]{1,64}"),
        ("openai", "openai", r".{1,40}"),
        ("openai-responses", None, r".{1,64}"),
        ("openai", "mistral", r"[a-z0-9]{9}"),
    ],
)
async def test_call_ids_are_made_to_fit_and_to_differ(server, api, row, pattern):
    history = [GO]
    for call_id in ("Agent:122", "x" * 200, "call00000", "call00000"):
        history.append(AssistantMessage(calls=(ToolCall(call_id, "look", "[broken"),)))
        history.append(ToolMessage(call_id, "seen"))
    server.play(REPLIES[api]("ok"))
    await client_of(server, api, row, "devstral").reply(request(*history), ignore)
    sent = json.dumps(server.requests[0])
    ids = re.findall(r'"(?:id|call_id|tool_use_id|tool_call_id)": "(.*?)"', sent)
    assert ids[::2] == ids[1::2] and len(set(ids)) == 4
    assert all(re.fullmatch(pattern, one) for one in ids)
    assert "broken" not in sent


async def second_request(server, first_reply, api, row=None):
    client = client_of(server, api, row, quirks=HTTP_ONLY)
    server.play(first_reply, REPLIES[api]("ok"))
    reply = await client.reply(request(GO), ignore)
    results = [ToolMessage(call.id, "seen") for call in reply.calls]
    await client.reply(request(*resumed([GO, reply, *results])), ignore)
    return server.requests[1]


async def test_signed_thinking_goes_back_unchanged_and_blank_text_does_not(server):
    stream = messages_reply(" ", [{"path": "a"}], "hm")
    hidden = {"type": "redacted_thinking", "data": "xyz"}
    stream.insert(1, {"type": "content_block_start", "index": 9, "content_block": hidden})
    body = await second_request(server, stream, "anthropic", "anthropic")
    *thoughts, call = body["messages"][1]["content"]
    assert thoughts == [hidden, {"type": "thinking", "thinking": "hm", "signature": "signed hm"}]
    assert call["input"] == {"path": "a"}
    assert server.paths[0] == "/v1/messages"
    assert server.headers[0]["x-api-key"] == KEY and "Authorization" not in server.headers[0]


async def test_encrypted_reasoning_goes_back_before_what_it_led_to(server):
    body = await second_request(server, responses_reply("So.", [{}], "hm"), "openai-responses")
    kinds = ["reasoning", "message", "function_call", "function_call_output"]
    assert [item["type"] for item in body["input"][2:]] == kinds
    assert body["input"][2]["encrypted_content"] == "signed hm"
    assert body["store"] is False


async def test_reasoning_that_only_the_server_held_is_left_out(server):
    stream = responses_reply("", [{}], "hm")
    del stream[2]["item"]["encrypted_content"]
    body = await second_request(server, stream, "openai-responses")
    assert body["input"][2].keys() == {"type", "call_id", "name", "arguments"}


async def test_gemini_s_signature_stays_on_its_call_and_a_foreign_call_gets_the_waiver(server):
    signature = {"google": {"thought_signature": "sig"}}
    first, second = ({"id": i, "function": {"name": "look", "arguments": "{}"}} for i in "ab")
    stream = [chunk(tool_calls=[piece]) for piece in (first, {"extra_content": signature}, second)]
    body = await second_request(server, [*stream, *ending()], "openai", "gemini")
    assert [c.get("extra_content") for c in body["messages"][2]["tool_calls"]] == [signature, None]
    server.play(REPLIES["openai"]("ok"))
    foreign = AssistantMessage(calls=(ToolCall("1", "look", "{}"),), model="other")
    await client_of(server, "openai", "gemini").reply(request(GO, foreign), ignore)
    assert "skip_thought_signature_validator" in json.dumps(server.requests[-1])


async def test_openrouter_s_details_go_back_whole(server):
    text, sealed = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "data": "x"},
    )
    details = [
        text | {"text": "a", "signature": ""},
        text | {"text": "b"},
        text | {"signature": "s"},
    ]
    stream = [chunk(reasoning_details=[one]) for one in (*details, sealed)]
    body = await second_request(server, [*stream, chunk(content="ok"), *ending()], "openai")
    whole = [text | {"text": "ab", "signature": "s"}, sealed]
    assert body["messages"][2]["reasoning_details"] == whole


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_goes_back_under_its_own_name(server, field):
    body = await second_request(server, [chunk(**{field: "hm"}, content="ok"), *ending()], "openai")
    assert body["messages"][2] == {"role": "assistant", "content": "ok", field: "hm"}


async def test_a_result_s_image_follows_its_batch_in_chat_completions(server):
    calls = AssistantMessage(calls=(ToolCall("1", "look", "{}"), ToolCall("2", "look", "{}")))
    history = GO, calls, ToolMessage("1", "a", images=(PICTURE,)), ToolMessage("2", "b")
    server.play(REPLIES["openai"]("ok"))
    await client_of(server).reply(request(*history), ignore)
    messages = server.requests[0]["messages"]
    assert [m["role"] for m in messages[3:]] == ["tool", "tool", "assistant", "user"]
    assert messages[-1]["content"][1]["image_url"] == {"url": "data:image/png;base64,aGk="}


THROTTLED = {"type": "invalid_request_error", "message": "Too many requests"}
PASSING = [
    ("anthropic", [{"type": "error", "error": THROTTLED}]),
    ("anthropic", messages_reply("", [{"path": "a"}])[:-9]),
    ("anthropic", messages_reply("")),
    ("anthropic", [*messages_reply("half")[:3], Forever(b'data: {"type":"ping"}\n\n')]),
    ("anthropic", messages_reply("lost start")[2:]),
    ("anthropic", Status(529, {"type": "error", "error": {"message": "Overloaded"}})),
    ("openai-responses", [*responses_reply("", [{"path": "a"}])[:2], CUT]),
    ("openai-responses", [{"type": "error", "code": "server_error", "message": "oops"}]),
    ("openai-responses", [{"type": "response.failed", "response": {"error": THROTTLED}}]),
    ("openai-responses", responses_reply(thought="only")),
    ("openai-responses", [b"data: 5\n\n"]),
]


@pytest.mark.parametrize(("api", "bad"), PASSING)
async def test_a_passing_failure_is_retried(server, api, bad):
    server.play(bad, REPLIES[api]("whole"))
    events, retry_policy = [], msgspec.structs.replace(QUICK, stall_s=0.5)
    reply = await client_of(server, api, retry_policy=retry_policy).reply(
        request(GO), events.append
    )
    assert reply.text == "whole"
    assert len(of(events, Retrying)) == 1 and not of(events, CallArrived)


async def test_overflow_is_recognised_inside_a_stream(server):
    error = {"code": "context_length_exceeded", "message": "Too long."}
    server.play([{"type": "response.failed", "response": {"error": error}}])
    with pytest.raises(ContextOverflowError, match="Too long"):
        await client_of(server, "openai-responses").reply(request(GO), ignore)


async def test_replies_that_are_not_streamed_are_read(server):
    call = {"type": "tool_use", "id": "1", "name": "look", "input": {"path": "a"}}
    message = {"type": "message", "content": [{"type": "text", "text": "So."}, call]}
    response = responses_reply("So.", [{"path": "a"}])[-1]["response"]
    for api, whole in (("anthropic", message), ("openai-responses", response)):
        server.play(Status(200, whole))
        reply = await client_of(server, api).reply(request(GO), ignore)
        assert (reply.text, reply.calls[0].arguments) == ("So.", '{"path": "a"}')


def test_only_the_chosen_format_is_loaded():
    code = """import sys
from vivace.models.client import Client, Endpoint
Client(Endpoint("http://127.0.0.1/v1", "m"))
print(*sys.modules)"""
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "vivace.models.chat" in loaded
    assert not loaded & {"vivace.models.anthropic", "vivace.models.responses", "websockets"}


async def test_mistral_s_thinking_goes_back_as_a_part_with_its_signature(server):
    def thinking(text, **fields):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]} | fields

    pieces = [thinking("a", signature=None), thinking("b", signature="s"), thinking("c")]
    stream = [*(chunk(content=[piece]) for piece in pieces), chunk(content="ok"), *ending()]
    parts = [thinking("ab", signature="s"), thinking("c"), {"type": "text", "text": "ok"}]
    body = await second_request(server, stream, "openai")
    assert body["messages"][2] == {"role": "assistant", "content": parts}
