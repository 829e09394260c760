import asyncio
import socket
import threading
import time
from email.utils import formatdate

import pytest

from vivace.core.errors import ConfigError, ContextOverflowError, ModelError
from vivace.core.events import CallArrived, Retrying, RoundEnded, TextDelta, Usage
from vivace.core.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint, RetryPolicy
from vivace.models.failures import BusyError, TransientError

from support.server import CUT, Forever, Status, call, call_chunks, chunk, ending, say, usage
from support.wires import QUICK, REPLIES, client_of, of

HELLO = Request("Be brief.", [], [UserMessage("hi")])


async def ask(server, *replies, request=HELLO, **fields):
    server.play(*replies)
    events = []
    return await client_of(server, **fields).reply(request, events.append), events


def pieces(*deltas):
    return [*(chunk(tool_calls=[delta]) for delta in deltas), *ending()]


async def test_a_round_sends_the_history_and_reports_usage(server):
    stream = [chunk(reasoning_content="hm"), *say("Hello there", prompt=50, output=3, cached=32)]
    reply, events = await ask(server, stream, extra_body={"top_p": 0.5}, headers={"X-Team": "a"})
    assert (reply.text, reply.reasoning) == ("Hello there", "hm")
    assert of(events, RoundEnded)[0].usage == Usage(50, 3, 32)
    assert server.paths == ["/v1/chat/completions"]
    assert server.headers[0]["Authorization"] == "Bearer sk-very-secret"
    assert server.headers[0]["X-Team"] == "a"
    assert server.requests[0] == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "top_p": 0.5,
    }


async def test_rounds_share_a_connection(server):
    server.play(say("one"), say("two"))
    client = client_of(server)
    for _ in range(2):
        await client.reply(HELLO, lambda _: None)
    assert server.ports[0] == server.ports[1]


async def test_small_chunks_and_whole_calls_arrive_before_the_stream_ends(server):
    text_seen, call_seen = threading.Event(), threading.Event()
    server.play(
        [chunk(content="a"), text_seen, *call_chunks(0, "glob", {"p": 1}), call_seen, *ending()]
    )
    signals = {TextDelta: text_seen, CallArrived: call_seen}
    reply = await client_of(server).reply(
        HELLO, lambda e: type(e) in signals and signals[type(e)].set()
    )
    assert [c.arguments for c in reply.calls] == ['{"p": 1}']
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "bad",
    [
        [usage(output=3)],
        ending(),
        [chunk(content="half")],
        [chunk(content="half"), CUT],
        [*call_chunks(0, "write_file", {"content": "long"})[:-1], CUT],
        call_chunks(0, "write_file", {"content": "long"})[:-1],
        [chunk(content="a"), b"data: {broken\n\n"],
        [{"choices": [{"delta": {"content": 5}}]}],
        [{"error": {"type": "invalid_request_error", "message": "Too many requests"}}],
        [chunk("error")],
        Status(500, "oops"),
        Status(
            429, {"error": {"code": "insufficient_quota", "message": "Allocated quota exceeded"}}
        ),
        Status(429, {"error": {"message": "Too many tokens for the context window this minute"}}),
    ],
)
async def test_a_passing_failure_is_retried_with_the_same_request(server, bad):
    reply, events = await ask(server, bad, say("whole"))
    assert reply == AssistantMessage("whole", model="m")
    assert len(of(events, Retrying)) == 1
    assert not of(events, CallArrived)
    assert server.requests[0] == server.requests[1]


async def test_retries_are_bounded(server):
    with pytest.raises(ModelError, match="cut off"):
        await ask(server, *[[chunk(content="half")]] * 9)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (
            Status(401, {"error": {"message": "Bad key sk-very-secret"}}),
            r"Bad key \[key\].*API key",
        ),
        (Status(400, [{"error": {"code": 400, "message": "No such field"}}]), "400: No such field"),
        (Status(429, {"error": {"message": "You exceeded your current quota"}}), "quota"),
        (Status(429, "slow down", {"Retry-After": "86400"}), "slow down"),
        (Status(307, "", {"Location": "/elsewhere"}), "307"),
        (Status(200, "<html>", {"Content-Type": "text/html"}), "web page"),
    ],
)
async def test_a_lasting_failure_is_explained_and_not_retried(server, status, said):
    with pytest.raises(ModelError, match=said):
        await ask(server, status)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "text",
    [
        "Range of input length should be [1, 204800]",
        "This model's maximum context length is 8192 tokens",
        "the request exceeds the available context size",
        "prompt is too long: 9 tokens > 8 maximum",
    ],
)
async def test_overflow_is_recognised(server, text):
    with pytest.raises(ContextOverflowError):
        await ask(server, Status(400, {"error": {"message": text}}))


@pytest.mark.parametrize("header", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
async def test_retry_after_is_honoured(server, header):
    _, events = await ask(server, Status(429, "", header), say("ok"))
    assert of(events, Retrying)[0].wait_s == pytest.approx(0.3)
    assert server.times[1] - server.times[0] >= 0.3


async def test_retry_after_may_be_a_date(server):
    past = formatdate(time.time() - 5, usegmt=True)
    _, events = await ask(server, Status(503, "", {"Retry-After": past}), say("ok"))
    assert of(events, Retrying)[0].wait_s == 0


@pytest.mark.parametrize(
    "ping", [b": ping\n\n", b'data: {"choices":[{"delta":{"content":""}}]}\n\n']
)
async def test_pings_do_not_reset_the_stall_timer(server, ping):
    retry_policy = RetryPolicy(stall_s=0.2, first_delay_s=0)
    reply, events = await ask(
        server, [chunk(content="a"), Forever(ping)], say("b"), retry_policy=retry_policy
    )
    assert reply.text == "b"
    assert "nothing for 0.2 s" in of(events, Retrying)[0].reason


async def test_cancelling_closes_the_connection(server):
    server.play([chunk(content="a"), Forever()])
    arrived = asyncio.Event()
    task = asyncio.create_task(client_of(server).reply(HELLO, lambda _: arrived.set()))
    await arrived.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await asyncio.to_thread(server.hung_up.wait, 5)


async def test_a_cancel_is_never_lost_in_a_busy_stream(server):
    for _ in range(30):
        server.play([chunk(content="a")] * 500 + [Forever()])
        arrived = asyncio.Event()
        task = asyncio.create_task(client_of(server).reply(HELLO, lambda _, a=arrived: a.set()))
        await arrived.wait()
        time.sleep(0.002)  # lets more data arrive before the cancel is delivered
        task.cancel()
        await asyncio.wait([task], timeout=2)
        assert task.cancelled()


async def test_a_stream_left_open_after_its_end_is_accepted(server):
    reply, _ = await ask(server, [*say("done"), Forever()])
    assert reply.text == "done"


async def test_a_closed_port_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=f"Cannot reach {url}"):
            await Client(Endpoint(url, "m", retry_policy=QUICK)).reply(HELLO, lambda _: None)


def function(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


A, B = '{"x": 1}', '{"y": "}"}'
SHAPES = {
    "no parameters": ([function("a", "", id="1", index=0)], [("a", "{}")]),
    "empty ids and nulls": (
        [function("a", None, id="1", index=0), function(None, A, id="", index=0), {"index": 0}],
        [("a", A)],
    ),
    "no index": (
        [function("a", A, id="1"), function("b", B[:8], id="2"), function(None, B[8:])],
        [("a", A), ("b", B)],
    ),
    "always index 0": (
        [function("a", A, id="1", index=0), function("b", B, id="2", index=0)],
        [("a", A), ("b", B)],
    ),
    "no ids": ([function("a", A, index=0), function("a", A, index=1)], [("a", A), ("a", A)]),
    "one id twice": (
        [function("a", A, id="1", index=0), function("b", B, id="1", index=1)],
        [("a", A), ("b", B)],
    ),
    "interleaved": (
        [
            function("a", A[:3], id="1", index=0),
            function("b", B, id="2", index=1),
            function(None, A[3:], index=0),
        ],
        [("a", A), ("b", B)],
    ),
    "repeated name": (
        [function("a", A[:3], id="1", index=0), function("a", A[3:], index=0)],
        [("a", A)],
    ),
    "repeated whole": ([function("a", A, id="1", index=0), function(None, A, index=0)], [("a", A)]),
    "lost brace": ([function("a", A[1:], id="1", index=0)], [("a", A)]),
    "an object": ([function("a", {"x": 1}, id="1", index=0)], [("a", A)]),
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_calls_are_read_in_every_server_s_shape(server, shape):
    deltas, expected = SHAPES[shape]
    reply, events = await ask(server, pieces(*deltas))
    assert [(c.name, c.arguments) for c in reply.calls] == expected
    assert len({c.id for c in reply.calls}) == len(expected)
    assert tuple(event.call for event in of(events, CallArrived)) == reply.calls


async def test_broken_arguments_go_back_as_an_empty_object(server):
    broken = AssistantMessage(calls=(ToolCall("1", "edit", '{"cut'),))
    request = Request("s", [], [UserMessage("go"), broken, ToolMessage("1", "bad")])
    await ask(server, call("glob"), request=request)
    assert server.requests[0]["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("size", [1, 3, 100])
async def test_think_tags_become_reasoning(server, size):
    text = "\n<think>a < b</think>\n\nUse <think> tags."
    stream = [chunk(content=text[at : at + size]) for at in range(0, len(text), size)]
    reply, _ = await ask(server, [*stream, *ending()])
    assert (reply.reasoning, reply.text) == ("a < b", "Use <think> tags.")


async def test_odd_characters_survive(server):
    raw = 'data: {"choices":[{"delta":{"content":"a\u2028b"}}]}\r\n\r\n'.encode()
    halves = [chunk(content="\ud83d"), chunk(content="\ude00")]
    reply, _ = await ask(server, [*(raw[i : i + 1] for i in range(len(raw))), *halves, *ending()])
    assert reply.text == "a\u2028b😀"


async def test_a_reply_that_is_not_streamed_is_read(server):
    choice = {"message": {"content": "whole"}, "finish_reason": "length"}
    reply, _ = await ask(server, Status(200, {"choices": [choice]}))
    assert reply.text == "whole"
    assert reply.cut == "limit"


@pytest.mark.parametrize("api", ["openai", "anthropic", "openai-responses"])
@pytest.mark.parametrize(
    "error_type", [ValueError, RecursionError, TimeoutError, OSError, TransientError, BusyError]
)
async def test_a_listener_s_exception_is_raised_as_it_is_and_not_retried(server, api, error_type):
    error = error_type("from the listener")
    for at in (TextDelta, CallArrived, RoundEnded):

        def listener(event, at=at):
            if isinstance(event, at):
                raise error

        server.requests.clear()
        server.play(REPLIES[api]("Let me look.", [{"path": "a"}]))
        with pytest.raises(error_type) as raised:
            await client_of(server, api).reply(HELLO, listener)
        assert raised.value is error and len(server.requests) == 1


async def test_a_listener_s_exception_is_not_lost_once_the_reply_has_finished(server):
    def listener(event):
        if event == TextDelta("late"):
            raise ValueError("from the listener")

    server.play([chunk("stop", content="whole"), chunk(content="late"), *ending()])
    with pytest.raises(ValueError, match="from the listener"):
        await client_of(server).reply(HELLO, listener)


async def test_a_request_that_cannot_be_encoded_does_not_blame_the_server(server):
    events = []
    with pytest.raises(TypeError):
        await client_of(server, extra_body={"a": object()}).reply(HELLO, events.append)
    assert not events and not server.requests


async def test_a_url_that_the_http_client_rejects_is_the_user_s_to_mend(server):
    client, events = Client(Endpoint(server.url.replace("127.", "127 ."), "m")), []
    with pytest.raises(ConfigError, match="cannot be used"):
        await client.reply(HELLO, events.append)
    assert not events
