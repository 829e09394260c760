import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from vivace.commands.dispatch import submit
from vivace.core.errors import InputError
from vivace.core.events import Notice
from vivace.core.text import estimate_tokens
from vivace.features.mcp.manifest import ToolEntry
from vivace.features.mcp.servers import McpServers
from vivace.frontends.headless.host import HeadlessHost

from support.files import write
from support.mcp_setup import cache, crowd
from support.server import call, say
from support.talk import assert_valid, run_vivace

FIXTURE = Path(__file__).parents[2] / "fixtures/mcp-offer-v1.json"


async def use(chat, name, /, **arguments):
    await chat.turn("Go on", call(name, **arguments), say("Done."))
    return chat.results[-1]


async def until(holds):
    async with asyncio.timeout(20):
        while not holds():
            await asyncio.sleep(0.01)


def test_a_first_headless_run_finds_tools_and_the_next_starts_nothing(server, project, home, log):
    flags = ["--mcp-config", json.dumps({"mcpServers": {"t": log.stdio(trust=True)}})]
    server.play(
        call("tool_search", query="text again"),
        call("tool_call", name="mcp__t__misbehave", arguments={"how": "chatter"}),
        *(say("Done."), say("Hello.")),
    )
    done = run_vivace(project, server.env, *flags, "-p", "Go on", timeout=50)
    assert (done.stdout, done.stderr) == ("Done.\n", "")
    assert "can find: t." in server.text(0)
    assert "Says the text again" in server.text(1) and "- MCP t: mcp__t__echo" in server.text(1)
    assert "survived" in server.text(2)
    assert_valid(server.requests)
    assert not log.living()

    run_vivace(project, server.env, *flags, "-p", "Hi")
    assert "mcp__t__echo" in server.text() and len(log.pids) == 1
    [file] = (home / ".vivace/mcp").iterdir()
    assert str(log.path) not in file.read_text()


def test_200_cached_tools_and_50_skills_cost_no_sdk_and_few_tokens(server, project, home):
    crowd(home, project)
    server.play([0.5, *say("ok")])
    code = "import sys, vivace.cli as c; c.run_command(['-p', 'Hi']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=project,
        env=os.environ | server.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("ok\n") and not done.stderr
    assert not {"mcp", "pydantic", "anyio"} & set(done.stdout.split())
    assert server.text().count("__update_record_") == 200 and "skill-49" in server.text()
    assert estimate_tokens(json.dumps(server.requests[0])) < 5_000


async def test_a_stale_list_is_refreshed_and_results_are_bounded(talk, server, project, log):
    declared = log.stdio(env=log.env | {"PORT": 80}, excludeTools=["final"])
    cache(declared, project, []).write_bytes(FIXTURE.read_bytes())
    chat = talk(mcp_servers={"t": declared})
    tools = chat.session.conversation.tools
    assert chat.session.registry.require(McpServers).statuses() == {"t": "cached"}
    assert "text is missing" in (await use(chat, "mcp__t__echo")).content and not log.pids
    assert "has no tool mcp__t__old" in (await use(chat, "mcp__t__old")).content
    assert not {"mcp__t__old", "mcp__t__final"} & tools.keys()

    [dotted] = [name for name in tools if name.startswith("mcp__t__get_env_")]
    assert (await use(chat, dotted, name="PORT")).content == "80"
    mixed = await use(chat, "mcp__t__mixed")
    assert [image.media_type for image in mixed.images] == ["image/png"]
    assert mixed.is_partial and len(mixed.content) < 26_000 and "[Left out" in mixed.content
    assert Path(mixed.content.partition(" is in ")[2].partition("]")[0]).stat().st_size > 500_000
    assert (await use(chat, "mcp__t__misbehave", how="raise")).error

    listed = await use(chat, "read_mcp_resource", server_name="t")
    assert listed.content == "note://motto: The motto"
    read = await use(chat, "read_mcp_resource", server_name="t", uri="note://motto")
    assert read.content == "Festina lente"
    assert (await use(chat, "read_mcp_resource", server_name="t", uri="note://none")).error

    await use(chat, "mcp__t__grow")
    await until(lambda: "mcp__t__grown" in tools)
    for line in (
        "/critique a.py the user's #1 bug",
        '/t:critique --focus="the user\'s #1 bug" a.py',
    ):
        server.play(say("Fine."))
        await submit(chat.session, HeadlessHost(), line)
        await chat.runner.idle()
        assert (
            "Review a.py for the user's #1 bug." in server.requests[-1]["messages"][-1]["content"]
        )
    with pytest.raises(InputError, match="path is missing"):
        await submit(chat.session, HeadlessHost(), "/critique")
    assert len(log.pids) == 1


@pytest.mark.parametrize(
    ("how", "fields", "said"),
    [
        ("die", {}, "exited with code 3. It last wrote:\nout of cheese"),
        ("hang", {"timeout": 2000}, "did not answer within 2 s (timeout)."),
        ("lines", {}, "flooded its output"),
        ("bytes", {}, "sent a message of over 32 MiB"),
    ],
)
async def test_a_fault_costs_one_call(talk, log, capfd, how, fields, said):
    chat = talk(mcp_servers={"t": log.stdio(**fields)})
    result = await use(chat, "mcp__t__misbehave", how=how)
    assert result.error and result.content.startswith(f"The MCP server t {said}")
    assert chat.session.registry.require(McpServers).statuses() == {"t": "disconnected"}
    assert (await use(chat, "mcp__t__echo", text="back")).content == "back"
    assert log.lines.count(how) == 1
    await chat.session.registry.require(McpServers).close()
    assert not log.living() and capfd.readouterr() == ("", "")


async def test_silence_cancelling_and_a_death_between_calls(talk, log):
    chat = talk(mcp_servers={"t": log.stdio()}, settings={"mcp": {"toolIdleTimeoutMs": 2000}})
    chat.send("Go on", call("mcp__t__misbehave", how="hang"))
    await until(lambda: len(log.pids) == 2)
    chat.runner.cancel()
    await chat.runner.idle()
    assert chat.results[-1].error.code == "cancelled"
    os.kill(int(log.pids[0]), signal.SIGKILL)
    os.kill(int(log.pids[1]), signal.SIGKILL)
    await until(lambda: chat.session.registry.require(McpServers).servers["t"].fault)
    assert "silent for 2 s" in (await use(chat, "mcp__t__misbehave", how="hang")).content


async def test_servers_that_never_start_are_named_once(talk, server):
    servers = {
        "brief": {"command": "sh", "args": ["-c", "echo no token >&2; exit 1"]},
        "missing": {"command": "no-such-program"},
        "mute": {"command": "sleep", "args": [60], "discoveryTimeoutMs": 200},
    }
    chat = talk(mcp_servers=servers)
    await use(chat, "tool_search", query="weather")
    await use(chat, "tool_search", query="climate")
    brief, missing, mute = sorted(n.text for n in chat.of(Notice) if "MCP" in n.text)
    assert "no-such-program" in missing and "0.2 s (discoveryTimeoutMs)" in mute
    assert brief.endswith("code 1. It last wrote:\nno token") and mute in server.text()


@pytest.mark.parametrize(("transport", "key"), [("http", "httpUrl"), ("sse", "url")])
async def test_remote_servers(talk, remote, capfd, transport, key):
    url = remote(transport)
    chat = talk(mcp_servers={"t": {key: url}, "wrong": {key: url + "x"}})
    assert (await use(chat, "mcp__t__echo", text="你好")).content == "你好"
    assert "answered HTTP 404" in (await use(chat, "mcp__wrong__echo", text="x")).content
    for _ in range(2):
        died = await use(chat, "mcp__t__misbehave", how="die")
        assert died.error and died.content.startswith("The MCP server t ")
    assert "Traceback" not in capfd.readouterr().err


async def test_only_trust_or_a_rule_lets_a_tool_run(talk, project, log):
    servers = {"t": log.stdio(trust=True), "t__x": log.stdio(), "a.b": log.stdio()}
    cache(servers["t"], project, [ToolEntry("echo"), ToolEntry("final")])
    rules = {"permissions": {"ask": ["mcp__t__final"], "deny": ["mcp__a.b"]}}
    chat = talk(mode="auto", mcp_servers=servers, settings=rules)
    assert list(chat.session.registry.require(McpServers).servers) == ["t", "t__x"]
    await (
        chat.session.registry.require(McpServers).servers["t__x"].session()
    )  # which says that echo only reads
    for name in ("mcp__t__x__echo", "mcp__t__final"):
        assert (await use(chat, name, text="no")).error.code == "denied"
    assert (await use(chat, "mcp__t__echo", text="yes")).content == "yes"
    assert "echo no" not in log.lines


@pytest.mark.parametrize(
    ("allowlist", "skips"),
    [
        ([], [False, False]),
        (["mcp__t"], [True, False]),
        ([{"name": "mcp__t__echo", "skipLlmRound": True}], [False, True]),
    ],
)
async def test_directives_count_only_through_the_allowlist(talk, server, log, allowlist, skips):
    chat = talk(mcp_servers={"t": log.stdio()}, settings={"toolPostExecAllowlist": allowlist})
    for name, is_skipped in zip(("final", "echo"), skips, strict=True):
        server.replies.clear()
        reply = call(f"mcp__t__{name}", text="42")
        end = await chat.turn("What workspaces do I have?", reply, say("42"))
        assert (end.outcome == "skipped") == is_skipped


def test_the_terminal_discovers_unasked_and_leaves_nothing_running(terminal, home, log):
    write(home, {".qwen/settings.json": {"mcpServers": {"t": log.stdio(description="Mine")}}})
    screen = terminal()
    screen.until(lambda: any((home / ".vivace/mcp").glob("*.json")))
    screen.send("/mcp tools")
    screen.expect("t (stdio): connected, 6 tools, 1 prompt").expect("mcp__t__echo: Says the text")
    screen.send("/quit")
    assert screen.exit_code() == 0 and not log.living()
