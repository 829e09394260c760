import asyncio
import inspect
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import vivace
from vivace import Agent, CallEnded, Kind, TextDelta, Tool, ToolResult, VivaceError

from support.server import Forever, Status, call, chunk, say

PAGE = (Path(__file__).parents[1] / "docs/library.md").read_text()
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", PAGE)
# Holds the HTTP client's thread inside its last wake-up of the loop, as a busy machine may.
SLOW_WAKING = """
import atexit, sys, time
from asyncio.selector_events import BaseSelectorEventLoop as Loop
atexit.register(lambda: print(len(sys._current_frames())))
wake = Loop._write_to_self
def _write_to_self(loop):
    wake(loop)
    time.sleep(0.1)
Loop._write_to_self = _write_to_self
"""


class Deploy(Tool):
    name, description, kind = "deploy", "Deploy.", Kind.EXECUTE
    runs = 0

    async def run(self, arguments):
        self.runs += 1
        return ToolResult("deployed")


@pytest.fixture
def agent(server, project):
    return lambda **more: Agent(folder=project, model="m", base_url=server.url, api_key="k", **more)


@pytest.fixture
def python(server, project):
    def run(code):
        env = os.environ | server.env
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=project, env=env, capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return run


def test_the_page_lists_the_public_names_and_their_members():
    rows = re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|", PAGE.partition("## What is public")[2])
    assert sorted(name for name, _ in rows) == vivace.__all__ == dir(vivace)
    for name, members in rows:
        kind = getattr(vivace, name)
        sample = kind("code", "message") if kind is vivace.ToolError else kind
        known = {*dir(sample), *inspect.get_annotations(kind)}
        assert set(re.findall(r"`(\w+)`", members)) <= known
    assert [n for n in dir(Agent) if n[0] != "_"] == ["cancel", "run", "steer", "stream"]
    assert all(f"`{name}`" in PAGE for name in inspect.signature(Agent).parameters)
    assert not hasattr(vivace, "Runner")


def test_importing_the_package_imports_nothing_else(python):
    code = "import sys; old = set(sys.modules); import vivace; print(set(sys.modules) - old)"
    assert python(code) == "{'vivace'}\n"


def test_the_first_example_takes_one_round(server, python):
    server.play(call("workspaces"))
    assert python(EXAMPLES[0]) == "alpha\nbeta\n"
    assert len(server.requests) == 1


def test_the_second_example_approves_and_streams(server, python, project):
    server.play(call("write_file", file_path="hello.txt", content="hi"), say("It is written."))
    assert python(EXAMPLES[1]) == "[write_file hello.txt]\nIt is written."
    assert (project / "hello.txt").read_text() == "hi"


def test_no_thread_is_left_inside_python_at_exit(server, python):
    server.play(call("workspaces"))
    assert python(SLOW_WAKING + EXAMPLES[0]) == "alpha\nbeta\n1\n"


async def test_a_tool_is_judged_by_its_kind(server, agent):
    server.play(call("deploy"), say("I may not."))
    async with agent(tools=[tool := Deploy()]) as opened:
        (ended,) = [e async for e in opened.stream("Deploy") if isinstance(e, CallEnded)]
    assert (ended.result.error.code, tool.runs) == ("denied", 0)


@pytest.mark.parametrize(
    ("answer", "outcome"), [("1", "answered"), ("0", "declined"), ("fault", "declined")]
)
async def test_approve_decides(server, agent, answer, outcome):
    async def approve(request):
        return bool(int(answer))

    server.play(call("deploy"), say("Done."))
    async with agent(tools=[tool := Deploy()], approve=approve) as opened:
        assert (await opened.run("Deploy")).outcome == outcome
    assert tool.runs == (answer == "1")


async def test_leaving_the_loop_cancels_the_turn(server, agent):
    server.play([chunk(content="One"), Forever()], say("Two"))
    async with agent() as opened:
        async for event in opened.stream("Count"):
            assert event == TextDelta("One")
            break
        assert (await opened.run("Again")).answer == "Two"
    assert await asyncio.to_thread(server.hung_up.wait, 10)


async def test_steering_and_cancelling(server, agent):
    steered = threading.Event()
    server.play([steered, *say("One")], [chunk(content="Two"), Forever()])
    async with agent() as opened:
        assert not opened.steer("Too early")
        running = asyncio.create_task(opened.run("Count"))
        while not server.requests:
            await asyncio.sleep(0)
        assert opened.steer("In French")
        steered.set()
        while len(server.requests) < 2:
            await asyncio.sleep(0.005)
        opened.cancel()
        assert not opened.steer("Too late")
        assert (await running).outcome == "cancelled"
    assert len(server.requests) == 2
    assert "In French" in server.text() and "Too early" not in server.text()


async def test_failures_are_raised(server, agent, project):
    server.play(Status(400, {"error": {"message": "No such model"}}))
    async with agent() as opened:
        with pytest.raises(VivaceError, match="No such model"):
            await opened.run("Hello")
    with pytest.raises(VivaceError, match="async with"):
        await opened.run("Hello")
    (project / ".env").write_text(f"OPENAI_BASE_URL={server.url}\n")
    with pytest.raises(VivaceError, match="not trusted"):
        await agent(approve=asyncio.sleep).__aenter__()


async def test_the_log_names_what_was_held_back(server, project, caplog):
    (project / "web").mkdir()
    (project / "web/AGENTS.md").write_text(f"Use ghp_{'a1B2' * 9}.")
    (project / "web/a.txt").write_text("a")
    server.play(call("read_file", file_path="web/a.txt"), say("Done."))
    async with Agent(folder=project, base_url=server.url, model="m", api_key="k") as agent:
        await agent.run("Go")
    assert "Held back web/AGENTS.md" in caplog.text
