"""Whatever a server streams, and however it is split, gives a sendable reply or a clear error."""

import json
import random

import msgspec
import pytest

from vivace.core.arguments import parse_arguments, unwrapped
from vivace.core.errors import ModelError
from vivace.core.events import CallArrived, TextDelta
from vivace.core.messages import Message, ToolCall, UserMessage
from vivace.core.model import Request
from vivace.core.tool import ToolError
from vivace.models.assembly import Assembly
from vivace.models.attempt import read_stream
from vivace.models.endpoint import Endpoint
from vivace.models.failures import failure
from vivace.models.outgoing import Outgoing
from vivace.models.quirks_table import quirks_of
from vivace.models.sse import EventParser
from vivace.models.wire import wire_of
from vivace.models.written_calls import WrittenCalls

from support.faults import APIS, SCALE, babble, pieces, spoiled
from support.server import chunk, ending
from support.wires import QUICK, REPLIES, Look, of

pytestmark = pytest.mark.parametrize("seed", range(SCALE))
MARKUP = [
    *("<tool_call>", "</tool_call>", "<function=look>", "</function>", "<parameter=lines>"),
    *("<parameter=path>", "</parameter>", '{"name": "look", "arguments": {"path": "a"}}', "```"),
    *("<think>", "</think>", "\n", "\n", " ", "word", "<", "7"),
]
EXTRAS = chunk(
    reasoning="so",
    reasoning_details=[{"type": "reasoning.text", "text": "so", "index": 0, "signature": "s"}],
    tool_calls=[{"index": 9, "id": "x", "function": {"name": "look"}, "extra_content": {"a": "b"}}],
)


async def read(api, steps, events):
    async def stream():
        for step in steps:
            yield json.dumps(step).encode() if not isinstance(step, bytes) else step[6:]

    assembly = Assembly(events.append, WrittenCalls([Look()], []))
    await read_stream(stream(), wire_of(api).Reader(assembly), assembly, QUICK)
    return assembly.finish("m")


def test_any_split_of_the_same_bytes_gives_the_same_events(seed):
    rng = random.Random(seed)
    words = ["data:", "data: ", "data: {}", "event: x", ": ping", "\n", "\n\n", "\r\n\r\n", "\r"]
    for _ in range(1_000):
        data, parser = babble(rng, words, 20).encode(), EventParser()
        events = [event for piece in pieces(rng, data) for event in parser.feed(piece)]
        assert events == EventParser().feed(data)


@pytest.mark.parametrize("api", [*APIS, "gemini"])
async def test_a_spoiled_stream_gives_an_error_or_a_reply_that_can_be_kept_and_sent(seed, api):
    rng, endpoint = random.Random(seed), Endpoint("http://127.0.0.1/v1", "m", api=api)
    for _ in range(1_000):
        steps, events = REPLIES[api]("Hi", [{"a": 1}, {}], "hm"), []
        steps = [EXTRAS, *steps] if api == "openai" else steps
        for _ in range(rng.randint(1, 3)):
            steps = spoiled(rng, steps) if isinstance(steps, list) else steps
        try:
            reply = await read(api, steps if isinstance(steps, list) else [steps], events)
        except ModelError as error:
            assert str(error).encode()
            continue
        finally:
            msgspec.json.encode(events)  # as a front end does
        assert [event.call for event in of(events, CallArrived)] == list(reply.calls)
        assert len({call.id for call in reply.calls}) == len(reply.calls)
        kept = msgspec.json.decode(msgspec.json.encode(reply), type=Message)
        request = Request("", [Look()], [UserMessage("Go"), kept, UserMessage("On")])
        body = wire_of(api).body(Outgoing(request, endpoint, quirks_of(endpoint), "key"))
        sent = msgspec.json.encode(body).decode()
        assert all(f'"{call.name}"' in sent for call in reply.calls if call.name == "look")


async def test_any_split_of_arguments_gives_the_same_call(seed):
    rng = random.Random(seed)
    for _ in range(300):
        arguments = {"path": babble(rng, ["}", '"}', "{}", "a"]), "more": {"lines": [{}]}}
        text = json.dumps(arguments, ensure_ascii=rng.random() < 0.5)
        functions = [{"name": "look"}, *({"arguments": piece} for piece in pieces(rng, text))]
        steps = [chunk(tool_calls=[{"index": 0, "function": one}]) for one in functions]
        (call,) = (await read("openai", steps + ending(), [])).calls
        assert call.arguments == text


async def test_any_split_of_markup_gives_the_same_text_and_calls(seed):
    async def outcome(texts):
        events = []
        reply = await read("openai", [*(chunk(content=t) for t in texts), *ending()], events)
        assert "".join(e.text for e in of(events, TextDelta)).rstrip() == reply.text.rstrip()
        return reply.text, reply.reasoning, [call.arguments for call in reply.calls]

    rng = random.Random(seed)
    for _ in range(500):
        text = babble(rng, MARKUP, 8)
        assert await outcome(pieces(rng, text)) == await outcome([text])


def test_any_complaint_becomes_a_short_error(seed):
    rng = random.Random(seed)
    dates = ["Fri, ", "25 ", "Dec ", "2026 ", "99999999999 ", "0 ", "20:00:00 ", "GMT", "+0100"]
    for _ in range(1_000):
        body = json.dumps(spoiled(rng, [{"error": {"message": "No. " * rng.choice([1, 500])}}]))
        date = "".join(word for word in dates if rng.random() < 0.7)
        error = failure(body, rng.choice([None, 400, 429, 500]), {"retry-after": date})
        assert 0 < len(str(error).encode()) < 1_000


def test_spoiled_arguments_fit_or_are_refused_with_the_schema(seed):
    rng, tool = random.Random(seed), Look()
    item = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    properties = Look.parameters["properties"] | {"edits": {"type": "array", "items": item}}
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    for _ in range(2_000):
        arguments = spoiled(rng, {"path": "a", "lines": "3", "edits": [{"on": True}]})
        call = ToolCall("id", "look", json.dumps(arguments))
        if rng.random() < 0.3:
            outer = spoiled(rng, {"name": "look", "arguments": arguments})
            call = unwrapped(ToolCall("id", "tool_call", json.dumps(outer)))
        tool.parameters = schema
        try:
            fitted = parse_arguments(tool, call.arguments)
        except ToolError as error:
            assert "Its parameters are" in str(error)
        else:
            assert type(fitted["path"]) is str and type(fitted.get("lines", 0)) is int
            assert all(type(edit["on"]) is bool for edit in fitted.get("edits", []))
