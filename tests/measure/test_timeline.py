import asyncio
import time

import pytest

from vivace.core.events import (
    Approval,
    ApprovalRequested,
    CallEnded,
    QuestionAsked,
    Retrying,
    TextDelta,
)
from vivace.core.tool import Kind, Tool, ToolResult

from support.decisions import PODS, logged
from support.files import write
from support.server import (
    Forever,
    Status,
    call,
    call_chunks,
    chunk,
    ending,
    say,
    shell,
)

SLACK = 0.5  # a busy machine may read two chunks together


class Slow(Tool):
    name, description, kind = "slow", "Takes a while.", Kind.READ

    async def run(self, arguments):
        await asyncio.sleep(0.2)
        return ToolResult("done")


def assert_adds_up(turn, end):
    assert sum(turn["parts_ms"].values()) == pytest.approx(end.seconds * 1000, rel=0.01, abs=0.3)


async def test_the_parts_add_up_and_agree_with_the_server(talk, server):
    t = talk(mode="default", can_ask=True)
    busy = Status(429, "Slow down.", {"Retry-After": "0.2"})
    first = [0.3, chunk(content="Well."), 0.3, *shell("sleep 0.2; touch made")]
    started = time.monotonic()
    t.send("Make it", busy, first, [0.1, *say("Made.")])
    asked = await t.until(ApprovalRequested)
    await asyncio.sleep(0.15)
    asked.answer(Approval.ONCE)
    await t.runner.idle()
    wall_ms = (time.monotonic() - started) * 1000

    (turn,) = logged(t, "turn")
    assert_adds_up(turn, t.runner.last)
    assert turn["total_ms"] <= wall_ms
    least = {"retry": 199, "waiting": 399, "decoding": 300 * SLACK, "approval": 149, "tools": 199}
    assert all(turn["parts_ms"][part] >= ms for part, ms in least.items()), turn["parts_ms"]
    # The server saw each request after it was sent, and its delay before the first token.
    origin = t.runner._turn.started
    for entry, seen, delay in zip(turn["rounds"], server.times[1:], (300, 100), strict=True):
        seen_ms = (seen - origin) * 1000
        assert entry["start_ms"] <= seen_ms <= entry["first_token_ms"] - delay * SLACK
    assert turn["rounds"][0]["retries"] == 1
    assert turn["first_result_ms"] >= turn["rounds"][1]["start_ms"]


async def test_a_call_that_runs_ahead_is_counted_once(talk):
    t = talk(tools=[Slow()])
    stream = [*call_chunks(0, "slow", {}), *call_chunks(1, "slow", {}), 0.5, *ending("tool_calls")]
    end = await t.turn("Go", stream, say("Done."))
    (turn,) = logged(t, "turn")
    assert_adds_up(turn, end)
    ahead = turn["calls"][0]
    assert ahead["start_ms"] < turn["rounds"][0]["end_ms"]
    assert ahead["end_ms"] - ahead["start_ms"] >= 199
    assert turn["parts_ms"].get("tools", 0) < sum(
        c["end_ms"] - c["start_ms"] for c in turn["calls"]
    )


async def test_a_cancelled_stream_has_estimated_tokens(talk):
    t = talk()
    first = [*call_chunks(0, "glob", {"pattern": "*"}), *ending("tool_calls", prompt=900)]
    t.send("Look around", first, [chunk(content="word " * 80), Forever()])
    await t.until(TextDelta)
    t.runner.cancel()
    await t.runner.idle()
    (turn,), (batch,) = logged(t, "turn"), logged(t, "batch")
    cut = turn["rounds"][1]
    assert (cut["tokens_source"], cut["output_tokens"]) == ("estimated", 100)
    assert 900 < cut["input_tokens"] < 1000
    assert (batch["tokens_source"], batch["has_cancel"]) == ("estimated", True)
    assert_adds_up(turn, t.runner.last)


async def test_a_refused_request_counts_no_tokens(talk):
    t = talk()
    await t.turn("Hello", Status(401, "No."))
    (turn,) = logged(t, "turn")
    assert (turn["outcome"], "input_tokens" in turn["rounds"][0]) == ("failed", False)


@pytest.mark.parametrize(
    ("reply", "moment", "part"),
    [
        (shell("touch made"), ApprovalRequested, "approval"),
        (Status(429, "Slow down.", {"Retry-After": "30"}), Retrying, "retry"),
    ],
)
async def test_a_wait_that_is_cancelled_ends_with_the_turn(talk, reply, moment, part):
    t = talk(mode="default", can_ask=True)
    t.send("Make it", reply)
    await t.until(moment)
    await asyncio.sleep(0.05)
    t.runner.cancel()
    await t.runner.idle()
    (turn,) = logged(t, "turn")
    assert 49 <= turn["parts_ms"][part] <= turn["total_ms"]
    assert_adds_up(turn, t.runner.last)


async def test_the_user_can_type_from_the_start_of_a_summary(talk, project):
    write(project, PODS)
    t = talk()
    end = await t.turn("How many pods do I have?", call("skill", skill="pods"), [0.1, *say("One.")])
    (turn,) = logged(t, "turn")
    assert turn["first_result_ms"] <= turn["ready_ms"] <= turn["total_ms"] - 99
    assert (turn["ending"], turn["has_directive"]) == ("primary", True)
    assert end.saved_s == 0
    assert t.of(CallEnded)[0].is_wanted


def test_timing_draws_the_last_turn(terminal, server, project):
    write(project, PODS)
    server.play([0.2, *call("skill", skill="pods")], say("One."))
    screen = terminal("--yolo")
    screen.send("/timing")
    screen.expect("No turn has ended yet.").send("How many pods do I have?")
    screen.expect("2 rounds").send("/timing")
    screen.expect("the answer (skipRound): the prompt is not a plain")
    for text in ("round 2", "░", "waiting for the model to start", "(skillRun)", "100 tokens in"):
        assert text in screen.text
    screen.send("/usage 1h")
    screen.expect("1 turn in 1 conversation")


async def test_waiting_for_an_answer_is_not_the_tools_time(talk):
    t = talk(mode="plan", can_ask=True)
    t.send("Plan it", call("exit_plan_mode", plan="Do it."), say("Done."))
    asked = await t.until(QuestionAsked)
    await asyncio.sleep(0.05)
    asked.answer([asked.options[0].label])
    await t.runner.idle()
    (turn,) = logged(t, "turn")
    ((start, end),) = turn["approvals_ms"]
    assert start + 49 <= end <= turn["rounds"][1]["start_ms"]


async def test_a_subagents_approval_ends_with_the_answer(talk):
    t = talk(mode="default", can_ask=True)
    delegate = call("agent", description="make", prompt="Make it")
    t.send("Go", delegate, shell("touch made"), say("Made."), say("Done."))
    (await t.until(ApprovalRequested)).answer(Approval.ONCE)
    await t.runner.idle()
    (turn,) = logged(t, "turn")
    ((_, end),) = turn["approvals_ms"]
    assert end <= turn["rounds"][1]["start_ms"]
