import asyncio
import json
import random
import threading

import pytest

from vivace.context.compaction.steps import MASK
from vivace.core.errors import ContextOverflowError
from vivace.core.events import HistoryReplaced, Notice, TextDelta
from vivace.models.endpoint import Endpoint
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import Forever, Status, call, say
from support.talk import assert_valid

WINDOW = 8_192
TOO_LONG = Status(400, {"error": {"message": "Range of input length should be [1, 204800]"}})


def text(tokens):
    return ("word " * 7 + "end.\n") * (tokens // 10)


def size(body):
    return len(json.dumps(body)) // 4


def is_summary(body):
    return "Write a summary" in body["messages"][-1]["content"]


@pytest.fixture
def small(talk):
    def start(window=WINDOW, **fields):
        model = {"generationConfig": {"contextWindowSize": window, "maxRetries": 0}}
        return talk(settings={"model": model}, **fields)

    return start


async def fill(t, tokens, *later_replies):
    """Talks, with no tools, until the next request has about that many tokens."""
    each = (tokens - t.session.context.compaction.size.tokens - 80) // 3
    t.server.play(*[say(text(each))] * 3, *later_replies)
    for number in range(3):
        await t.turn(f"question {number}")


async def until_asked(server, count):
    async with asyncio.timeout(20):
        while len(server.requests) < count:
            await asyncio.sleep(0.002)


async def test_old_output_is_masked_with_no_model_call(small, server, project):
    write(project, {f"{n}.txt": f"file {n}\n{text(1_300)}" for n in range(5)})
    t = small()
    end = await t.turn(
        "go", *(call("read_file", file_path=f"{n}.txt") for n in range(5)), say("ok")
    )
    assert (end.answer, len(server.requests)) == ("ok", 6)
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert results[0] == MASK and f"file 4\n{text(1_300)}".strip() in results[4]
    seen = t.session.conversation.history.seen
    assert str(project / "0.txt") not in seen and seen[str(project / "4.txt")].is_whole
    assert "dropped long tool output" in t.of(Notice)[0].text
    assert_valid(server.requests[-1:])


async def test_a_summary_reuses_the_prefix_and_is_never_an_answer(small, server, project):
    write(project, {"QWEN.md": "Use tabs."})
    t = small()
    await fill(t, 7_100)
    end = await t.turn("latest", say("GIST"), say("ok"))
    assert_valid(server.requests[:-1])
    assert is_summary(server.requests[-2]) and end.answer == "ok"
    assert "GIST" not in "".join(delta.text for delta in t.of(TextDelta))
    assert all(server.text().count(part) == 1 for part in ("GIST", "Use tabs.", "latest"))
    assert size(server.requests[-1]) < WINDOW / 2
    await t.session.close()
    await small(opening=ResumeOptions()).turn("resumed", say("ok"))
    assert_valid(server.requests[-2:])
    assert server.requests[-1]["messages"][-1]["content"] == "resumed"


async def test_the_servers_count_beats_the_estimate(small, server):
    t = small()
    await t.turn("one", say(text(1_500)))
    await t.turn("two", say("short", prompt=7_500))
    await t.turn("three", say("GIST"), say("ok"))
    assert "GIST" in server.text()


async def test_a_failed_summary_loses_nothing_and_is_not_tried_every_round(small, server):
    t = small()
    await fill(t, 7_100)
    end = await t.turn("latest", Status(400, "No."), call("glob", pattern="*"), say("ok"))
    assert end.answer == "ok" and not t.of(HistoryReplaced)
    assert "stays as it is" in t.of(Notice)[-1].text
    assert_valid([request for request in server.requests if not is_summary(request)])


async def test_a_cancelled_summary_loses_nothing(small, server):
    t = small()
    await fill(t, 7_100)
    before = list(t.messages)
    t.send("latest", [Forever()])
    await until_asked(server, 4)
    t.runner.cancel()
    await t.runner.idle()
    assert t.messages[:-1] == before and t.messages[-1].text == "latest"
    assert await asyncio.to_thread(server.hung_up.wait, 20)


async def test_it_compacts_while_the_user_reads(small, server):
    t = small(can_ask=True)
    await fill(t, 6_600, say("GIST"))
    await t.until(HistoryReplaced)
    await t.turn("next", say("ok"))
    assert "GIST" in server.text() and len(server.requests) == 5


@pytest.mark.parametrize("is_loopback", [True, False])
async def test_a_new_turn_does_not_wait_for_it(small, server, monkeypatch, is_loopback):
    monkeypatch.setattr(Endpoint, "is_loopback", is_loopback)
    t, continue_turn = small(can_ask=True), threading.Event()
    await fill(t, 6_600, [continue_turn, *say("GIST")])
    await until_asked(server, 4)
    # On this machine it gives way to the turn, and then asks again.
    assert (await t.turn("next", say("at once"), say("GIST"))).answer == "at once"
    continue_turn.set()
    await t.until(HistoryReplaced)
    assert len(server.requests) == 5 + is_loopback
    assert [m.text for m in t.messages[-2:]] == ["next", "at once"]
    assert "GIST" in t.messages[0].notes


async def test_overflow_is_mended_even_if_the_summary_request_is_too_long(talk, server):
    t = talk()
    await fill(t, 20_000)
    end = await t.turn("latest", TOO_LONG, TOO_LONG, TOO_LONG, say("GIST"), say("ok"))
    assert end.answer == "ok" and "GIST" in server.text()
    assert size(server.requests[-2]) < size(server.requests[-3]) < size(server.requests[-5])


async def test_overflow_is_tried_once(talk, server):
    t = talk()
    await fill(t, 20_000)
    end = await t.turn("latest", TOO_LONG, say("GIST"), TOO_LONG, say("never"))
    assert isinstance(end.error, ContextOverflowError) and len(server.replies) == 1


@pytest.mark.parametrize("window", [WINDOW, 200_000])
@pytest.mark.parametrize("seed", range(3))
async def test_long_turns_go_on_in_a_small_window(small, server, project, seed, window):
    """Also where the settings are wrong about it."""
    chance = random.Random(seed)
    sizes = (20, 500, 2_000, 12_000)
    write(project, {"QWEN.md": "Use tabs.", **{f"{n}.txt": text(n) for n in sizes}})
    t = small(window, can_ask=True)

    def model(body):
        if size(body) > WINDOW:
            return Status(400, f"This model's maximum context length is {WINDOW} tokens.")
        if is_summary(body):
            return say(text(300))
        if chance.random() < 0.25:
            return say(text(chance.choice((20, 900))))
        if chance.random() < 0.4:
            return call("write_file", file_path=f"out{chance.random()}", content=text(700))
        return call(
            "read_file", file_path=f"{chance.choice(sizes)}.txt", limit=chance.randint(900, 999)
        )

    server.play(*[model] * 500)
    for number in range(8):
        end = await t.turn(f"task {number}")
        assert end.outcome == "answered", end.error
        last = next(str(body) for body in reversed(server.requests) if not is_summary(body))
        assert f"task {number}" in last and last.count("Use tabs.") == 1
    assert t.of(HistoryReplaced)
    for request in server.requests:
        assert_valid([request])


@pytest.mark.parametrize(
    "complaint",
    [
        "This model's maximum context length is 131072 tokens. However, you requested 133301 "
        "tokens (129205 in the messages, 4096 in the completion).",
        "The prompt is too long (request 20261227, 4096 reserved).",
    ],
)
async def test_no_other_number_of_an_overflow_is_taken_for_the_window(talk, server, complaint):
    t = talk()
    for number in range(12):
        await t.turn(f"question {number}", say(text(10_000)))
    end = await t.turn("latest", Status(400, complaint), say("GIST"), say("ok"))
    assert end.answer == "ok" and 15_000 < size(server.requests[-1]) < 60_000
