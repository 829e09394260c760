import pytest

from vivace.core.events import RoundStarted, SummaryStarted, TextDelta, TurnStarted
from vivace.core.states import State, after

from support.files import write
from support.server import Forever, call, call_chunks, calls, chunk, say
from support.talk import assert_valid

LISTING = ("skill", {"skill": "pods"})


def skill(command, skips="true"):
    head = f"name: pods\ndescription: Lists pods.\nrun: {command}\n"
    flags = f"postExecution:\n  skipLlmRound: {skips}\n  resultIsTerminal: true\n"
    return {".qwen/skills/pods/SKILL.md": f"---\n{head}{flags}---\nLists them.\n"}


@pytest.fixture(autouse=True)
def files(project):
    write(project, skill("echo alpha beta") | {"a.cfg": "size = 3\n", "sub/b.cfg": "name = x\n"})


@pytest.mark.parametrize("prompt", ["What pods do I have?", "list the pods", "有哪些服务"])
async def test_a_result_that_is_the_answer_ends_the_turn(talk, server, prompt):
    end = await talk().turn(prompt, calls(LISTING))
    assert (end.outcome, end.answer, len(server.requests)) == ("skipped", "alpha beta", 1)


@pytest.mark.parametrize(
    "prompt",
    [
        "What pods do I have, and which is oldest?",
        "List the pods and restart the first",
        "List the pods. Then stop them.",
        "Restart the pods",
        "Are there any pods?",
        "How many pods do I have?",
        "Why are the pods down?",
        "Which pods are in a.cfg?",
        "Welche pods habe ich?",
        "Quels sont mes pods ?",
        "ポッドを一覧表示して再起動して",
        "列出服务然后重启",
    ],
)
async def test_a_prompt_that_asks_for_more_gets_its_round(talk, prompt):
    end = await talk().turn(prompt, calls(LISTING), say("More"))
    assert (end.outcome, end.answer) == ("answered", "More")


@pytest.mark.parametrize(
    ("files", "batch", "settings"),
    [
        (skill("echo half; exit 1"), [LISTING], {}),
        (skill("seq 100000"), [LISTING], {}),
        (skill("echo"), [LISTING], {}),
        (skill("echo alpha", skips="false"), [LISTING], {}),
        ({}, [LISTING, ("glob", {"pattern": "*"})], {}),
        ({}, [LISTING, ("nothing", {})], {}),
        ({}, [("read_file", {"file_path": "a.cfg"})], {}),
        ({}, [LISTING], {"alwaysSummarize": True}),
        ({}, [LISTING], {"speed": {"skipRound": False}}),
        ({}, [LISTING], {"permissions": {"deny": ["Bash(echo *)"]}}),
    ],
)
async def test_a_batch_that_is_not_the_whole_answer_gets_its_round(
    talk, project, files, batch, settings
):
    write(project, files)
    end = await talk(settings=settings).turn("What pods do I have?", calls(*batch), say("More"))
    assert (end.outcome, end.answer) == ("answered", "More")


@pytest.mark.parametrize("prompt", ["show me b.cfg", "cat sub/b.cfg", "看一下 sub/b.cfg"])
async def test_a_bare_request_for_a_file_needs_no_round(talk, server, prompt):
    t = talk()
    end = await t.turn(prompt)
    assert (end.outcome, end.answer, server.requests) == ("skipped", "name = x", [])
    await t.turn(
        "Rename it", call("edit", file_path="sub/b.cfg", old_string="x", new_string="y"), say("ok")
    )
    assert "name = x" in server.text(0)
    assert not t.results[-1].error
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("batch", "outcome"),
    [
        ([("read_file", {"file_path": "a.cfg", "more_paths": ["sub/b.cfg"]})], "skipped"),
        ([("run_shell_command", {"command": "cat a.cfg sub/b.cfg"})], "skipped"),
        ([("read_file", {"file_path": "a.cfg"})], "answered"),
        ([("run_shell_command", {"command": "cat a.cfg sub/b.cfg | wc"})], "answered"),
    ],
)
async def test_files_are_the_answer_only_once_all_are_shown(talk, server, batch, outcome):
    end = await talk().turn("Show me a.cfg and b.cfg", calls(*batch), say("Here"))
    assert end.outcome == outcome
    assert "size = 3" not in server.text(0)


async def test_the_summary_can_be_had_after_all(talk, server):
    t = talk()
    await t.turn("What pods do I have?", calls(LISTING), say("Two pods"))
    assert t.runner.continue_turn()
    await t.runner.idle()
    assert t.runner.last.answer == "Two pods"
    assert not t.runner.continue_turn()
    assert_valid(server.requests)


async def test_a_new_message_cancels_a_summary_and_leaves_nothing_of_it(talk, server):
    t = talk(settings={"alwaysSummarize": True})
    t.send("What pods do I have?", calls(LISTING), [chunk(content="You have"), Forever()])
    await t.until(TextDelta)
    assert t.runner.state is State.SUMMARIZING
    await t.turn("Next", say("ok"))
    assert [type(m).__name__[:4] for m in t.messages] == ["User", "Assi", "Tool", "User", "Assi"]
    assert "You have" not in server.text()
    assert "alpha beta" in server.text()
    assert_valid(server.requests)


async def test_a_summary_that_calls_a_tool_is_responding_again(talk):
    t = talk(settings={"alwaysSummarize": True})
    more = [*call_chunks(0, "glob", {"pattern": "*"}), chunk(content="."), Forever()]
    t.send("What pods do I have?", calls(LISTING), more)
    await t.until(TextDelta)
    assert t.of(SummaryStarted)
    assert t.runner.state is State.RESPONDING


async def test_messages_that_cancel_a_summary_keep_their_order(talk):
    t = talk(settings={"alwaysSummarize": True})
    t.send("What pods do I have?", calls(LISTING), [chunk(content="You have"), Forever()])
    await t.until(TextDelta)
    t.send("First", say("ok"))
    await t.turn("Second", say("ok"))
    assert [event.prompt for event in t.of(TurnStarted)][1:] == ["First", "Second"]


def test_a_round_that_follows_a_summary_can_be_steered():
    assert after(State.SUMMARIZING, RoundStarted("m")) is State.RESPONDING
