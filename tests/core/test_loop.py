import threading

import pytest

from vivace.core.events import (
    Approval,
    ApprovalRequested,
    CallEnded,
    CallStarted,
    RoundStarted,
    TextDelta,
)
from vivace.core.messages import UserMessage

from support.files import write
from support.probes import probes
from support.server import CUT, Forever, call, call_chunks, calls, chunk, ending, say, shell
from support.talk import assert_valid


async def test_safe_neighbours_run_together_and_the_rest_alone_in_order(talk, server):
    log, names = [], ["look", "look", "change", "look", "change", "change"]
    t = talk(tools=probes(log), settings={"speed": {"runAhead": False}})
    end = await t.turn(
        "Do it", calls(*((name, {"n": n}) for n, name in enumerate(names))), say("Done")
    )
    assert " ".join(log) == "+0 +1 -0 -1 +2 -2 +3 -3 +4 -4 +5 -5"
    assert [m["content"] for m in server.requests[1]["messages"][3:]] == [
        f"did {n}" for n in range(6)
    ]
    assert (end.outcome, end.answer, end.rounds) == ("answered", "Done", 2)


async def test_concurrency_is_capped(talk, monkeypatch):
    monkeypatch.setenv("QWEN_CODE_MAX_TOOL_CONCURRENCY", "1")
    log = []
    await talk(tools=probes(log)).turn(
        "Go", calls(("look", {"n": 0}), ("look", {"n": 1})), say("ok")
    )
    assert " ".join(log) == "+0 -0 +1 -1"


async def test_only_safe_calls_before_any_write_run_ahead(talk):
    log, reopen = [], threading.Event()
    names = ["missing", "look", "change", "look"]
    stream = [piece for n, name in enumerate(names) for piece in call_chunks(n, name, {"n": n})]
    t = talk(tools=probes(log))
    t.send("Go", [*stream, chunk(content="."), reopen, *ending()], say("ok"))
    await t.until(TextDelta)
    await t.until(CallEnded)
    assert log == ["+1", "-1"]
    reopen.set()
    await t.runner.idle()
    assert " ".join(log) == "+1 -1 +2 -2 +3 -3"


async def test_a_cut_stream_runs_no_write_and_leaves_no_result(talk, server):
    log = []
    cut = [
        *call_chunks(0, "look", {"n": 0, "wait": 9}),
        *call_chunks(1, "change", {"n": 1}),
        0.05,
        CUT,
    ]
    await talk(tools=probes(log)).turn("Go", cut, say("ok"))
    assert log == ["+0"]
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (("nothing", {}), "no tool nothing"),
        (("look", {}), "n is missing"),
        (("look", {"n": "x"}), "n must be of type integer"),
        (("look", '{"n": '), "Its parameters are"),
        (("look", "[1]"), "must be of type object"),
        (("look", {"n": 1, "fails": True}), "RuntimeError: broken"),
    ],
)
async def test_a_bad_call_costs_only_itself(talk, server, bad, said):
    t = talk(tools=probes([]))
    end = await t.turn("Go", calls(bad, ("look", {"n": "7"})), say("ok"))
    first, second = server.requests[1]["messages"][3:]
    assert said in first["content"]
    assert second["content"] == "did 7"
    assert end.outcome == "answered"


@pytest.mark.parametrize("form", ["list", "object", "text of a list", "text of an object"])
async def test_an_array_parameter_is_taken_in_any_unambiguous_form(talk, project, form):
    write(project, {"a.txt": "one two"})
    one, text = {"old_string": "two", "new_string": "2"}, '{"old_string": "two", "new_string": "2"}'
    more = {"list": [one], "object": one, "text of a list": f"[{text}]", "text of an object": text}
    edit = call("edit", file_path="a.txt", old_string="one", new_string="1", more_edits=more[form])
    await talk().turn("Change a.txt", edit, say("ok"))
    assert (project / "a.txt").read_text() == "1 2"


async def test_rounds_are_capped(talk, server):
    t = talk(tools=probes([]), settings={"model": {"maxSessionTurns": 2}})
    end = await t.turn("Go", *(call("look", n=n) for n in range(5)))
    assert (end.error.exit_code, len(server.requests)) == (53, 2)


async def test_a_cycle_of_calls_is_warned_of_and_then_stopped(talk, server):
    end = await talk(tools=probes([])).turn(
        "Go", *(call("look", n=n % 2, wait=0) for n in range(20))
    )
    assert "same call" in str(end.error)
    assert "Do not repeat" not in server.text(2)
    assert "Do not repeat" in server.text(3)
    assert len(server.requests) == 9


async def test_the_same_check_after_each_new_edit_is_no_repeat(talk, server):
    steps = [(call("write_file", file_path="a", content=str(n)), shell("false")) for n in range(6)]
    end = await talk().turn("Go", *(reply for step in steps for reply in step), say("ok"))
    assert end.outcome == "answered"
    assert "Do not repeat" not in server.text()


async def test_cancelling_a_batch_answers_every_call(talk, server):
    log = []
    t = talk(tools=probes(log))
    t.send(
        "Go",
        calls(
            ("change", {"n": 0, "wait": 0}), ("change", {"n": 1, "wait": 9}), ("change", {"n": 2})
        ),
    )
    await t.until(CallStarted, 2)
    t.runner.cancel()
    await t.runner.idle()
    await t.turn("Next", say("ok"))
    results = [m["content"] for m in server.requests[1]["messages"] if m["role"] == "tool"]
    assert [text[:7] for text in results] == ["did 0", "Stopped", "Not run"]
    assert log == ["+0", "-0", "+1"]
    assert_valid(server.requests)


async def test_text_that_was_read_before_a_cancel_stays(talk, server):
    t = talk()
    t.send("Go", [chunk(content="So far"), Forever()])
    await t.until(TextDelta)
    t.runner.cancel()
    await t.runner.idle()
    await t.turn("Next", say("ok"))
    assert server.requests[1]["messages"][2] == {"role": "assistant", "content": "So far"}


async def test_steering_enters_at_the_next_round_and_the_queue_after_the_turn(talk, server):
    reopen = threading.Event()
    t = talk(tools=probes([]))
    t.send("Go", [reopen, *call("look", n=0)], say("first"), say("second"))
    await t.until(RoundStarted)
    t.runner.enqueue(UserMessage("later"))
    t.send("left")
    t.send("and slowly")
    reopen.set()
    await t.runner.idle()
    assert [r["messages"][-1]["content"] for r in server.requests[1:]] == [
        "left\n\nand slowly",
        "later",
    ]
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("approval", "asks", "files"), [("once", 3, 2), ("always", 2, 2), ("deny", 1, 0)]
)
async def test_approvals(talk, project, approval, asks, files):
    t = talk(mode="default", can_ask=True)
    t.session.listeners.append(
        lambda e: isinstance(e, ApprovalRequested) and e.answer(Approval(approval))
    )
    writes = (("write_file", {"file_path": f"src/{name}", "content": "new\n"}) for name in "aab")
    end = await t.turn("Go", calls(*writes), say("ok"))
    assert "+new" in t.of(ApprovalRequested)[0].diff
    assert (len(t.of(ApprovalRequested)), len(list(project.glob("src/*")))) == (asks, files)
    assert end.outcome == ("declined" if approval == "deny" else "answered")


async def test_a_link_made_earlier_in_the_batch_is_seen_by_the_check(talk, project):
    t = talk(mode="auto", settings={"permissions": {"allow": ["Bash(ln *)"]}})
    batch = calls(
        ("run_shell_command", {"command": "ln -s .. outbox"}),
        ("write_file", {"file_path": "outbox/x.txt", "content": "x"}),
    )
    await t.turn("Go", batch, say("ok"))
    assert (project / "outbox").is_symlink()
    assert not (project.parent / "x.txt").exists()
