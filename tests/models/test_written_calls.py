import json

import pytest

from vivace.core.events import CallArrived, TextDelta
from vivace.core.messages import UserMessage
from vivace.core.model import Request

from support.server import call_chunks, chunk, ending
from support.wires import REPLIES, Look, client_of, ignore, of

OBJECT = '<tool_call>\n{"name": "look", "arguments": {"path": "a"}}'
CALL = OBJECT + "\n</tool_call>"
XML = (
    "<function=look>\n<parameter=path>\n 12\n</parameter>\n"
    "<parameter=lines>\n3\n</parameter>\n</function>"
)
A, TYPED = {"path": "a"}, {"path": " 12", "lines": 3}
GO = Request("s", [Look()], [UserMessage("go")])


async def read(server, text, size, request=GO, end=None):
    server.play(
        [
            *(chunk(content=text[i : i + size]) for i in range(0, len(text), size)),
            *(end or ending()),
        ]
    )
    events = []
    reply = await client_of(server).reply(request, events.append)
    assert tuple(event.call for event in of(events, CallArrived)) == reply.calls
    assert "".join(event.text for event in of(events, TextDelta)).strip() == reply.text.strip()
    return reply.text, [json.loads(call.arguments) for call in reply.calls]


@pytest.mark.parametrize("size", [1, 999])
@pytest.mark.parametrize(
    ("written", "text", "calls"),
    [
        (CALL, "", [A]),
        (f" {OBJECT}", "", [A]),
        (f"I will look.\r\n{CALL}\n{OBJECT}\n{CALL}\n", "I will look.", [A, A, A]),
        ('<tool_call>{"name": "look"}', "", [{}]),
        (CALL.replace('"a"', '"</tool_call>\n"'), "", [{"path": "</tool_call>\n"}]),
        (f"<tool_call>\n{XML}\n</tool_call>", "", [TYPED]),
        (f"```\ncode\n```\n{XML}\n</tool_call>", "```\ncode\n```", [TYPED]),
    ],
)
async def test_a_call_written_as_text_is_recovered(server, written, text, calls, size):
    assert await read(server, written, size) == (text, calls)


@pytest.mark.parametrize("size", [1, 999])
@pytest.mark.parametrize(
    "written",
    [
        f"Write {CALL}",
        f"Like so:\n```xml\n{CALL}",
        f"````\n```\n{CALL}",
        f"~~~\n{XML}\n~~~",
        f"Like so:\n\n    {CALL}",
        f"> {CALL}",
        f"{CALL}\nis how a call looks.",
        CALL.replace("look", "rm"),
        CALL.replace("arguments", "args"),
        OBJECT[:-1],
        XML.removesuffix("</function>"),
        XML.replace("</parameter>\n", "", 1),
        "<tool_call>",
        "a\n<tool",
    ],
)
async def test_anything_less_clear_stays_text(server, written, size):
    assert await read(server, written, size) == (written, [])


async def test_markup_stays_text_if_it_was_read_cut_short_or_beside_a_real_call(server):
    shown = Request("s", [Look()], [UserMessage("show it", attachments=f"a.md:\n{CALL}\n")])
    assert await read(server, CALL, 9, shown) == (CALL, [])
    assert await read(server, CALL, 9, end=ending("length")) == (CALL, [])
    assert await read(server, CALL, 9, end=[*call_chunks(0, "look", {}), *ending()]) == (CALL, [{}])


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
async def test_a_recovered_call_goes_back_as_a_call_on_every_api(server, api):
    server.play(REPLIES[api](CALL, thought="hm"), REPLIES[api]("ok"))
    client = client_of(server, api)
    reply = await client.reply(GO, ignore)
    await client.reply(Request("s", [Look()], [*GO.messages, reply]), ignore)
    sent = json.dumps(server.requests[1])
    assert sent.count(reply.calls[0].id) == 2 and "<tool_call>" not in sent


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "3", 3),
        ({"oneOf": [{"type": "boolean"}, {"type": "null"}]}, "True", True),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, '["a"]', ["a"]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "[3]", "[3]"),
        ({"type": ["integer", "string"]}, "3", "3"),
        ({"allOf": [{"$ref": "#/$defs/Place"}]}, '{"a": 1}', {"a": 1}),
        ({"$ref": "#/$defs/Loop"}, "3", "3"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, "2", "2"),
    ],
)
async def test_a_type_may_be_stated_in_any_way(server, schema, written, value):
    tool, named = Look(), {"Place": {"type": "object"}, "Loop": {"$ref": "#/$defs/Loop"}}
    tool.parameters = {"type": "object", "properties": {"x": schema}, "$defs": named}
    text = f"<function=look>\n<parameter=x>\n{written}\n</parameter>\n</function>"
    request = Request("s", [tool], [UserMessage("go")])
    assert await read(server, text, 999, request) == ("", [{"x": value}])
