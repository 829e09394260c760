import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from vivace.features.mcp.report import report
from vivace.features.mcp.servers import McpServers

from support.server import call, say

LOOSE = [sys.executable, "-P", str(Path(__file__).parents[2] / "support/loose_mcp_server.py")]
LINK = {"type": "resource_link", "uri": "x://1", "description": "The log"}
PNG = {"type": "image", "data": "iVBORw0K", "mimeType": None}


def text(words):
    return {"type": "text", "text": words}


RESULTS = [
    ({"content": [text("2 rows")], "structuredContent": {"a": None}}, '2 rows\n{"a":null}'),
    ({"content": [text('{"a": 1}')], "structuredContent": {"a": 1}}, '{"a": 1}'),
    ({"content": [text("one")], "structuredContent": {"result": "one"}}, "one"),
    ({"content": None, "structuredContent": [1], "_meta": None}, "[1]"),
    ({"content": [LINK]}, "Resource link: x://1 (The log)"),
    ({"content": [{"resource": {"uri": "x://2", "text": "in"}}]}, "Resource x://2:\nin"),
    ({"content": [{"type": "table", "rows": [1]}, "end"]}, '{"type":"table","rows":[1]}\nend'),
    ({"content": text("cut \ud83d here")}, "cut \ufffd here"),
    ({"content": [text(7)]}, '{"type":"text","text":7}'),
    ({"toolResult": {"n": float("nan")}}, '{"toolResult":{"n":"NaN"}}'),
    ("bare", "bare"),
]


@pytest.fixture(params=["stdio", "json", "events"])
def declared(request, log):
    if request.param == "stdio":
        yield stdio(log)
        return
    with subprocess.Popen([*LOOSE, request.param], stdout=subprocess.PIPE, text=True) as process:
        yield {"httpUrl": process.stdout.readline().strip()}
        process.kill()


def stdio(log):
    return {"command": LOOSE[0], "args": LOOSE[1:], "env": log.env}


async def use(chat, name, /, **arguments):
    await chat.turn("Go on", call(name, **arguments), say("Done."))
    return chat.results[-1]


async def test_nothing_is_lost_either_way(talk, declared):
    chat = talk(mcp_servers={"t": declared})

    async def reply(**response):
        return await use(chat, "mcp__t__reply", json=json.dumps(response))

    await chat.session.registry.require(McpServers).discovered()
    given = {"id": 2**70, "due": None, "extra": {"a": [None, 1.0, "007"]}, "more": None}
    assert (await use(chat, "mcp__t__echo", **given)).content == json.dumps(given)
    for sent, read in RESULTS:
        result = await reply(result=sent)
        assert (result.content, result.error) == (read, None)

    sound = await reply(
        result={"content": [{"type": "audio", "data": "UklGRg", "mimeType": "a/b"}]}
    )
    assert Path(sound.content.partition("saved as ")[2][:-1]).read_bytes() == b"RIFF"
    failed = await reply(result={"content": [text("no"), PNG], "isError": True})
    assert failed.error and len(failed.images) == 1
    refused = await reply(error={"code": "E1", "message": "Bad day", "data": {"field": "due"}})
    assert refused.error and refused.content.endswith('answered: Bad day {"field":"due"}')
    listing = await use(chat, "read_mcp_resource", server_name="t")
    assert listing.content == 'a b: \n{"name":"lost"}'

    shown = report(chat.session.registry.require(McpServers).servers.values())
    assert "connected, 4 tools" in shown and "no name: 2" in shown and "prompts could not" in shown


async def test_the_model_server_gets_only_valid_schemas(talk, server, log):
    chat = talk(mcp_servers={"t": stdio(log)}, settings={"tools": {"disabled": ["tool_search"]}})
    await chat.session.registry.require(McpServers).discovered()
    await chat.turn("Hello", say("Hi"))
    tools = [each["function"] for each in server.requests[-1]["tools"]]
    schemas = [tool["parameters"] for tool in tools if tool["name"].startswith("mcp__")]
    assert len(schemas) == 4
    for schema in schemas:
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object" and "properties" in schema and "anyOf" not in schema
    assert schemas[0]["properties"] == {
        "id": {"description": '{"type":"int","required":true}'},
        "due": {"type": ["string", "null"], "description": '{"pattern":"("}'},
        "tags": {"type": "array", "items": {}, "description": '{"minItems":"1"}'},
        "owner": {"description": '{"$ref":"#/$defs/gone"}'},
        "short": {"type": "string"},
    }


@pytest.mark.parametrize("code", [0, 3])
async def test_a_death_is_seen_though_a_child_holds_the_pipe(talk, log, code):
    chat = talk(mcp_servers={"t": stdio(log)})
    assert f"exited with code {code}" in (await use(chat, "mcp__t__die", code=code)).content
    async with asyncio.timeout(20):
        while log.living():
            await asyncio.sleep(0.02)
    assert (await use(chat, "mcp__t__echo")).content == "{}"
