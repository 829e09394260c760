import json
import random

import pytest

from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.core.text import escape_controls

from support.server import Status, call, calls, chunk, ending, say
from support.wires import client_of, ignore


async def read(server, *replies, api="openai"):
    server.play(*replies)
    client = client_of(server, api)
    try:
        return await client.reply(Request("", (), [UserMessage("Go")]), ignore)
    finally:
        await client.close()


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    "thought",
    [
        {"content": [{"type": "thinking", "thinking": [text("hm")]}]},
        {"content": [{"type": "thinking", "thinking": "hm"}]},
        {"content": [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]}]},
        {"reasoning": {"text": "hm"}, "content": None, "tool_calls": [None]},
        {"reasoning_content": [text("hm")], "content": [], "function_call": None},
    ],
)
async def test_content_may_be_parts(server, thought):
    pieces = [chunk(content=[text("a"), "b", None]), chunk(content=text("c")), chunk(content="d")]
    reply = await read(server, [chunk(**thought), *pieces, *ending()])
    assert (reply.reasoning, reply.text) == ("hm", "abcd")


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}} | fields])


@pytest.mark.parametrize(
    "pieces",
    [
        [piece({"a": 1}, "look", id=7, index=None)],
        [piece("{}", "look", id="c"), piece('{"a":'), piece("1}")],
        [piece(None, "look", id="c"), piece('{"a":', id="d"), piece("1}", id="e")],
        [
            chunk(function_call={"name": "look", "arguments": '{"a"'}),
            chunk(function_call={"arguments": ":1}"}),
        ],
    ],
)
async def test_calls_come_in_many_shapes(server, pieces):
    reply = await read(server, [*pieces, *ending()])
    assert [(one.name, json.loads(one.arguments)) for one in reply.calls] == [("look", {"a": 1})]


async def test_the_other_formats_take_loose_fields_too(server):
    use = {"type": "tool_use", "id": "c", "name": "look", "input": '{"a": 1}'}
    whole = {"type": "message", "index": None, "content": [text("hi"), use]}
    first = await read(server, Status(200, whole), api="anthropic")
    items = [
        {"type": "message", "content": "hi"},
        {"type": "function_call", "name": "look", "arguments": {"a": 1}},
    ]
    whole = {"output": items, "usage": {"input_tokens": 5, "output_tokens": None}}
    second = await read(server, Status(200, whole), api="openai-responses")
    for reply in (first, second):
        assert (reply.text, reply.calls[0].arguments) == ("hi", '{"a": 1}')


async def test_raw_control_characters_in_arguments_are_kept(talk, server, project):
    raw = '{\n\t"file_path": "Makefile", "content": "all:\n\techo \\"hi\\"\n"}'
    inner = raw.replace("Makefile", "other")
    await talk().turn(
        "Write",
        calls(("write_file", raw)),
        call("tool_call", name="write_file", arguments=inner),
        say("ok"),
    )
    for name in ("Makefile", "other"):
        assert (project / name).read_text() == 'all:\n\techo "hi"\n'
    sent = server.requests[1]["messages"][-2]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(sent) == json.loads(raw, strict=False)


def test_escaping_reads_text_as_a_lenient_decoder_does():
    def decoded(source, **options):
        try:
            return json.loads(source, **options)
        except ValueError:
            return None

    rng = random.Random(1)
    for _ in range(3_000):
        source = '[\n"' + "".join(rng.choices('\t\n\r\0\\\\"n,é', k=rng.randrange(7))) + '"]'
        assert decoded(escape_controls(source)) == decoded(source, strict=False)
