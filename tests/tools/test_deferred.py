import json

import pytest

from vivace.core.events import Approval, ApprovalRequested, CallEnded
from vivace.core.tool import Kind, Tool, ToolResult
from vivace.features.mcp.servers import McpServers

from support.server import call, calls, say, shell
from support.talk import assert_valid


class Rare(Tool):
    is_deferred = True
    parameters = {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    }

    def __init__(self, name, description="", group="", kind=Kind.READ):
        self.name, self.description, self.group, self.kind = name, description, group, kind
        self.calls = []

    async def run(self, arguments):
        self.calls.append(arguments)
        return ToolResult(f"{self.name} for {arguments['city']}")


@pytest.fixture
def rare():
    return [
        Rare("forecast", "The weather to come.", "sky"),
        Rare("weather_now", "What it is like outside.", "sky"),
        Rare("book_train", "Buys a ticket. 订票", kind=Kind.OTHER),
    ]


def declared(request):
    return [tool["function"]["name"] for tool in request["tools"]]


async def test_only_names_are_sent_one_line_for_each_group(talk, server, rare):
    await talk(tools=rare).turn("Hello", say("Hi"))
    assert "\n- sky: forecast, weather_now\n" in server.text()
    assert "book_train" in server.text()
    assert "Buys a ticket" not in json.dumps(server.requests)
    assert declared(server.requests[0])[-3:] == ["tool_search", "tool_call", "finish"]


async def test_a_greeting_stays_small(talk, server):
    await talk().turn("Hello", say("Hi"))
    assert len(json.dumps(server.requests[0], separators=(",", ":"))) / 4 < 1_400


@pytest.mark.parametrize(
    ("arguments", "names", "note"),
    [
        ({"query": "Forecast"}, ["forecast"], ""),
        ({"query": "book_train, forecast", "max_results": 1}, ["book_train", "forecast"], ""),
        ({"query": "select:forecast,nope"}, ["forecast"], "There is no tool nope."),
        ({"query": "weather"}, ["weather_now", "forecast"], ""),
        ({"query": "weather", "max_results": 1}, ["weather_now"], "Left out: 1 weaker result."),
        ({"query": "订票"}, ["book_train"], ""),
        ({"query": "zebra"}, [], "- sky: forecast, weather_now"),
        ({"query": ""}, [], "No tool matches"),
    ],
)
async def test_search(talk, server, rare, arguments, names, note):
    await talk(tools=rare).turn("Go", call("tool_search", **arguments), say("ok"))
    sent = server.requests[1]["messages"][-1]["content"]
    found = [json.loads(line) for line in sent.splitlines() if line.startswith("{")]
    assert [one["name"] for one in found] == names
    assert all(one["parameters"] == Rare.parameters for one in found)
    assert note in sent


@pytest.mark.parametrize(
    "reply",
    [
        call("tool_call", name="forecast", arguments={"city": "Oslo"}),
        call("tool_call", name="forecast", arguments='{"city": "Oslo"}'),
        call("tool_call", name="forecast", city="Oslo"),
        call("forecast", city="Oslo"),
    ],
)
async def test_a_call_runs_and_shows_as_the_inner_tool(talk, server, rare, reply):
    t = talk(tools=rare, mode="plan")
    await t.turn("Go", reply, say("ok"))
    (ended,) = t.of(CallEnded)
    assert (ended.call.name, ended.kind) == ("forecast", Kind.READ)
    assert server.requests[1]["messages"][-1]["content"] == "forecast for Oslo"
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"name": "forecast"}, '"required":["city"]'),
        ({"name": "forecast", "arguments": [1]}, "must be of type object"),
        ({"name": "nope"}, "There is no tool nope"),
        ({"name": 3}, "name must be of type string"),
        ({"name": "tool_call", "arguments": {"name": "forecast"}}, "another tool"),
        ("{", "Bad arguments for tool_call"),
    ],
)
async def test_a_bad_call_says_what_is_wrong(talk, server, rare, arguments, told):
    await talk(tools=rare).turn("Go", calls(("tool_call", arguments)), say("ok"))
    assert told in server.requests[1]["messages"][-1]["content"]
    assert not rare[0].calls


async def test_rules_judge_the_inner_call(talk, rare, project):
    rules = {"allow": ["tool_call"], "deny": ["Bash(touch *)"]}
    t = talk(tools=rare, mode="default", can_ask=True, settings={"permissions": rules})
    t.send(
        "Go",
        call("tool_call", name="run_shell_command", arguments={"command": "touch x"}),
        call("tool_call", name="book_train", arguments={"city": "Oslo"}),
    )
    asked = await t.until(ApprovalRequested)
    asked.answer(Approval.DENY)
    await t.runner.idle()
    assert asked.call.name == "book_train"
    assert not rare[2].calls
    assert not (project / "x").exists()


async def test_a_late_tool_is_announced_once_and_leaves_the_prefix_alone(talk, server):
    t, late = talk(settings={"tools": {"visible": ["late"]}}), Rare("late", group="server")
    await t.turn("One", shell("true"), say("ok"))
    t.session.registry.require(McpServers).add_tools([Rare("late", group="server")])
    t.session.registry.require(McpServers).add_tools([late])
    await t.turn("Two", call("tool_call", name="late", arguments={"city": "Rome"}), say("ok"))
    assert server.text().count("- server: late") == 1
    assert late.calls
    assert "- server: late" in t.session.context.preamble.sections()["deferred_tools"]
    assert_valid(server.requests)


async def test_visible_declares_a_deferred_tool(talk, server, rare):
    t = talk(tools=rare, settings={"tools": {"visible": ["forecast", "early"]}})
    t.session.registry.require(McpServers).add_tools([Rare("early")])
    await t.turn("Hello", say("Hi"))
    assert declared(server.requests[0])[-3:] == ["forecast", "finish", "early"]
    assert "- sky: weather_now\n" in server.text()


async def test_without_the_means_to_reach_them_no_tool_is_deferred(talk, server, rare):
    await talk(tools=rare, settings={"tools": {"disabled": ["tool_search"]}}).turn("Hi", say("Hi"))
    assert "forecast" in declared(server.requests[0])
    assert "Deferred" not in server.text()
