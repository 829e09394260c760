"""An answer sent with the last calls stands only if they all succeeded and nothing is unread."""

import json
import random

import pytest

from vivace import Tool, ToolResult
from vivace.core.events import (
    CallArrived,
    CallEnded,
    CallStarted,
    Notice,
    ShortcutDecided,
    TextDelta,
)
from vivace.core.messages import UserMessage
from vivace.shortcuts.finish.plugin import is_small
from vivace.shortcuts.finish.runner_output import ran_nothing

from support.files import write
from support.server import call_chunks, calls, ending, say, shell
from support.talk import assert_valid, run_vivace

ANSWER = "EARLY: it is fixed."
FINISH = "finish", {"answer": ANSWER}
WRITE = "write_file", {"file_path": "new.txt", "content": "new\n"}


def sh(line, **more):
    return "run_shell_command", {"command": line, **more}


@pytest.fixture(autouse=True)
def scripts(project):
    bodies = {
        "pass": "echo fine",
        "fail": "echo broken; exit 3",
        "pytest": 'echo "$OUT"; exit $CODE',
        "ruff": "exit $CODE",
    }
    for name, body in bodies.items():
        write(project, {name: f"#!/bin/sh\n{body}\n"})
        (project / name).chmod(0o755)
    write(project, {"a.txt": "alpha\n"})


def offered(server):
    return [tool["function"]["name"] for tool in server.requests[0]["tools"]]


def reasons(t):
    return [event.reason for event in t.of(ShortcutDecided) if event.name == "finish"]


async def test_it_ends_the_turn_in_one_round(talk, server):
    t = talk()
    end = await t.turn("fix it", calls(WRITE, sh("./pass"), FINISH))
    assert (end.outcome, end.answer, end.rounds) == ("answered", ANSWER, 1)
    assert [event.text for event in t.of(TextDelta)] == [ANSWER]
    assert [event.call.name for event in t.of(CallStarted)] == ["write_file", "run_shell_command"]
    assert reasons(t) == [""] and not t.of(Notice)
    await t.turn("thanks", say("Welcome."))
    assert_valid(server.requests)
    *_, reply, _, _, received, answer, _ = server.requests[-1]["messages"]
    assert reply["tool_calls"][-1]["function"]["name"] == "finish"
    assert (received["content"], answer["content"]) == ("Received.", ANSWER)


@pytest.mark.parametrize(
    "line",
    [
        "./pass 2>&1 | tail -3",
        "cd . && ./pass; echo done",
        "./pass\n./pass  # twice",
        "./pass || true",
        "(cd . && ./pass)",
        "./pass && grep -q alpha a.txt",
        "./pass \"$(cat <<'EOF'\nA message; with | marks\nEOF\n)\" | tail -1",
        "cat > b.txt <<EOF\nbeta\nEOF\n./pass",
        'd=$(mktemp -d -p .) && ./pass "$d" -j$(nproc)',
        "./pass && ! grep -n beta a.txt",
        "set -eu; ./pass | cat",
        "cat a.txt > b.txt && ./pytest",
        "./pytest > out.log 2>&1; echo done",
        "OUT='error: this one is expected' ./pytest | tail",
        "OUT='[main 1a2b3c4] Fix 2 failing tests' ./pytest",
        "OUT='  ✓ retries after 2 failed attempts' ./pytest",
        "OUT='3 passed, 1 skipped' ./pytest",
    ],
)
async def test_lines_whose_every_part_passed(talk, line):
    t = talk()
    end = await t.turn("fix it", calls(WRITE, sh(line), FINISH), say("Later."))
    assert end.answer == ANSWER, reasons(t)


HIDDEN, PART = "a command's exit code does not cover all its parts", "a part of a command failed"
UNREAD, STALE = "a command's output is unread", "an edit follows the last check"


@pytest.mark.parametrize(
    ("batch", "reason"),
    [
        ([sh("./fail"), FINISH], "a call failed"),
        ([sh("sleep 5; ./pass", timeout=50), FINISH], "a call failed"),
        ([("edit", {"file_path": "a.txt", "old_string": "x", "new_string": "y"}), FINISH], None),
        ([sh("./fail | tail -1"), FINISH], PART),
        ([sh("./fail; echo done"), FINISH], PART),
        ([sh("./fail || true"), FINISH], PART),
        ([sh("./fail\n./pass"), FINISH], PART),
        ([sh("./fail; exit 0"), FINISH], PART),
        ([sh("cat <<EOF | ./fail | cat\nx\nEOF"), FINISH], PART),
        ([sh("./fail; (./pass)"), FINISH], HIDDEN),
        ([sh("./pass $(./fail)"), FINISH], HIDDEN),
        ([sh("bash -c './fail; true'"), FINISH], HIDDEN),
        ([sh("if ./fail; then ./pass; fi"), FINISH], HIDDEN),
        ([sh("! grep alpha a.txt; ./pass"), FINISH], HIDDEN),
        ([sh("./pass && ! grep x absent"), FINISH], "a command's output reports a failure"),
        ([sh("./fail & wait"), FINISH], HIDDEN),
        ([sh("find a.txt -exec ./fail {} \\;"), FINISH], HIDDEN),
        ([sh("./pass", is_background=True), FINISH], "a call's result is unread"),
        ([("read_file", {"file_path": "a.txt"}), FINISH], "a call's result is unread"),
        ([sh("cat a.txt"), FINISH], UNREAD),
        ([sh("./pass && grep alpha a.txt"), FINISH], UNREAD),
        ([sh("./pass && cat < a.txt"), FINISH], UNREAD),
        ([sh("./pass && tail -q a.txt 2> errors"), FINISH], UNREAD),
        ([sh("./pytest --collect-only"), FINISH], UNREAD),
        ([sh("./pytest && mv a.txt b.txt"), FINISH], STALE),
        ([sh("./pytest && echo x >> a.txt"), FINISH], STALE),
        ([sh("./pass"), ("finish", {"summary": ANSWER})], "the call held no valid answer"),
        ([sh("./pass"), ("finish", '{"answer": "EARLY')], "the call held no valid answer"),
        ([sh("OUT='Ran 0 tests in 0.0s' ./pytest"), FINISH], "a check ran no test"),
        ([sh("OUT='2 failed' ./pytest"), FINISH], "a command's output reports a failure"),
        ([sh("./pass"), WRITE, FINISH], STALE),
        ([sh("./pytest"), WRITE, sh("./pass"), FINISH], STALE),
        ([sh("./pytest && sed -i s/a/b/ a.txt"), FINISH], STALE),
        ([FINISH, sh("./pass")], "it was not the last call"),
        ([FINISH, sh("./pass"), FINISH], "it was not the last call"),
    ],
)
async def test_it_is_dropped(talk, server, batch, reason):
    t = talk()
    end = await t.turn("fix it", calls(*batch), say("Later."))
    assert (end.answer, end.rounds) == ("Later.", 2)
    assert reasons(t) == [reason or "a call failed"]
    assert "finish answer was not shown" in server.text()
    assert "".join(event.text for event in t.of(TextDelta)) == "Later."
    assert "EARLY" not in repr([*t.of(CallArrived), *t.of(CallEnded)])
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("failed", "then", "is_made_good"),
    [
        ("./pytest", "touch test_a.py", False),
        ("./pytest", "./ruff check tests", False),
        ("./ruff check", "./pass", False),
        ("./ruff check", "./pytest", True),
        ("./pytest", "./ruff check && ./pytest -k one", True),
    ],
)
async def test_what_makes_up_for_a_failure(talk, failed, then, is_made_good):
    end = await talk().turn("fix it", shell(f"CODE=1 {failed}"), calls(sh(then), FINISH), say("No"))
    assert (end.answer == ANSWER) == is_made_good


async def test_a_failure_that_only_node_s_summary_shows_stays_open(talk):
    t = talk(settings={"speed": {"recheck": False}})
    failing = shell("OUT='# fail 1' CODE=1 ./pytest | tail")
    assert (
        await t.turn("fix it", failing, calls(sh("./pass"), FINISH), say("No."))
    ).answer == "No."


async def test_a_call_that_was_cut_short_behind_it_does_not_run(talk, project):
    cut = [*call_chunks(0, *FINISH), *call_chunks(1, *WRITE), *ending("length")]
    assert (await talk().turn("fix it", cut, say("Later."))).answer == "Later."
    assert not (project / "new.txt").exists()


async def test_a_failed_check_must_pass_again(talk):
    t = talk(settings={"speed": {"recheck": False}})
    failing = shell("CODE=1 ./pytest")
    await t.turn("fix it", failing, calls(WRITE, FINISH), calls(sh("./pass"), FINISH), say("No."))
    assert reasons(t) == ["a command that failed has not passed since"] * 2
    end = await t.turn("again", failing, calls(sh("./pytest"), FINISH))
    assert end.answer == ANSWER


async def test_a_recheck_that_passes_proves_it(talk, project):
    write(project, {"pytest": "#!/bin/sh\ntest -e new.txt\n"})
    t = talk()
    end = await t.turn("fix it", shell("./pytest"), calls(WRITE, FINISH))
    assert (end.answer, end.rounds) == (ANSWER, 2) and not t.of(Notice)


async def test_edits_that_are_still_held_drop_it(talk):
    def edit(old, *more):
        further = [{"old_string": one, "new_string": "B"} for one in more]
        return "edit", {
            "file_path": "a.txt",
            "old_string": old,
            "new_string": "A",
            "more_edits": further,
        }

    t = talk()
    await t.turn("fix it", calls(edit("absent", "ha")), calls(edit("al"), FINISH), say("Later."))
    assert reasons(t) == ["some edits are still held"]


async def test_the_user_is_told_when_nothing_was_checked(talk):
    t = talk()
    assert (await t.turn("note it", calls(WRITE, FINISH))).answer == ANSWER
    assert [notice.text for notice in t.of(Notice)] == ["No check was run after these edits."]


async def test_alone_it_is_an_ordinary_answer(talk, server):
    t = talk()
    end = await t.turn("hello", calls(FINISH))
    assert (end.answer, end.saved_s, end.can_be_summarized) == (ANSWER, 0, False)
    await t.turn("again", calls(("finish", {"answer": " "})), say("Hello."))
    assert "ordinary text" in t.results[0].content
    assert_valid(server.requests)


def hook(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


async def test_a_hooks_context_is_read_first(talk, server):
    said = {"hookSpecificOutput": {"additionalContext": "Mind the licence."}}
    t = talk(settings=hook("PostToolUse", f"echo '{json.dumps(said)}'"))
    end = await t.turn("fix it", calls(WRITE, FINISH), say("Later."))
    assert end.answer == "Later." and "Mind the licence." in server.text()


async def test_a_folders_rules_are_read_first(talk, project, server):
    write(project, {".qwen/rules/text.md": "---\npaths: ['*.txt']\n---\nWrite in capitals."})
    end = await talk().turn("fix it", calls(WRITE, FINISH), say("Later."))
    assert end.answer == "Later." and "Write in capitals." in server.text()


async def test_a_message_from_the_user_is_read_first(talk, server, project):
    t = talk()
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"
    t.send("fix it", calls(sh(f'python3 -c "{wait}"'), FINISH), say("Later."))
    await t.until(CallStarted)
    t.runner.send(UserMessage("and the docs"))
    write(project, {"go": ""})
    await t.runner.idle()
    assert t.runner.last.answer == "Later." and reasons(t) == ["there is something new to read"]


async def test_a_stop_hook_sees_it_and_may_go_on(talk, project, server):
    once = "test -e seen.json || { cat > seen.json; echo More. >&2; exit 2; }"
    end = await talk(settings=hook("Stop", once)).turn("go", calls(WRITE, FINISH), say("Later."))
    assert json.loads((project / "seen.json").read_text())["last_assistant_message"] == ANSWER
    assert (end.answer, end.can_be_summarized) == ("Later.", False)
    assert_valid(server.requests)


async def test_tracing_changes_nothing_that_a_line_prints(talk, project):
    line = './fail | cat; echo "$? ${PIPESTATUS[*]} $0 $#"\nnowhere; echo "$?"'
    t = talk()
    await t.turn("go", calls(sh(line)), calls(sh(line), FINISH), say("Later."))
    plain, traced = t.results
    assert traced.details.statuses and not plain.details.statuses
    assert traced.content == plain.content


@pytest.mark.parametrize(
    "settings",
    [
        {"alwaysSummarize": True},
        {"speed": {"finish": False}},
        {"permissions": {"deny": ["finish"]}},
    ],
)
async def test_settings_withhold_it(talk, server, settings):
    await talk(settings=settings).turn("hello", say("Hi."))
    assert "finish" not in offered(server)


async def test_the_callers_tool_of_that_name_wins(talk, server):
    class Own(Tool):
        name, description = "finish", "Closes the ticket."

        async def run(self, arguments):
            return ToolResult("closed")

    t = talk(tools=[Own()])
    assert (await t.turn("go", calls(WRITE, FINISH), say("Later."))).answer == "Later."
    assert t.results[-1].content == "closed" and offered(server).count("finish") == 1


def test_a_schema_withholds_it(server, project):
    server.play(calls(("structured_output", {})))
    run_vivace(project, server.env, "--yolo", "--json-schema", "{}", "-p", "go")
    assert "finish" not in offered(server)


@pytest.mark.parametrize("line", ["./pass | cat", "./fail | cat"])
def test_scripts_see_an_ordinary_answer_or_nothing_of_it(server, project, line):
    server.play(calls(sh(line), FINISH), say("Later."))
    flags = "--yolo --max-tool-calls 1 -o stream-json --include-partial-messages -p go"
    done = run_vivace(project, server.env, *flags.split())
    *messages, result = map(json.loads, done.stdout.splitlines())
    blocks = [b for m in messages if m["type"] == "assistant" for b in m["message"]["content"]]
    answer = ANSWER if "pass" in line else "Later."
    assert [block.get("name") or block["text"] for block in blocks] == ["run_shell_command", answer]
    assert (result["subtype"], result["result"]) == ("success", answer)
    assert ("EARLY" in done.stdout + done.stderr) == ("pass" in line)


def test_a_resumed_conversation_is_valid(server, project):
    server.play(calls(sh("./pass"), FINISH), say("Welcome."))
    assert run_vivace(project, server.env, "--yolo", "-p", "go").stdout == f"{ANSWER}\n"
    run_vivace(project, server.env, "--yolo", "-c", "-p", "thanks")
    assert_valid(server.requests)
    assert server.requests[-1]["messages"][-2]["content"] == ANSWER


def test_enter_asks_for_a_summary_after_all(terminal, server):
    server.play(calls(sh("./pass"), FINISH), say("The script printed fine."))
    screen = terminal("--yolo")
    screen.send("fix it")
    screen.expect("Enter for a summary")
    assert screen.text.index("fine") < screen.text.index(ANSWER)
    screen.press("\r")
    screen.expect("The script printed fine.")
    assert "asks for a summary" in server.text()


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("SmolLM2-1.7B-Instruct qwen3:4b SmolLM2-360M gemma-3n-E4B Qwen3-4B-Q4_K_M.gguf", True),
        (
            "gpt-5 Qwen3-30B-A3B mixtral-8x7b qwen2.5-14b-1m qwen-turbo-1m model-4bit MiniMax-M2",
            False,
        ),
    ],
)
def test_small_models_are_known_by_name(names, expected):
    assert [name for name in names.split() if is_small(name) != expected] == []


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("== 4 skipped in 0.1s ==", True),
        ("Ran 2 tests in 0.001s\n\nOK (skipped=2)", True),
        ("ok  \texample.com/a\t0.01s [no tests to run]", True),
        ("running 0 tests\ntest result: ok. 0 passed; 0 failed; 0 ignored", True),
        ("ℹ tests 0\nℹ pass 0", True),
        ("  0 passing (1ms)", True),
        ("No tests were found!!!", True),
        ("make: 'test' is up to date.", True),
        ("--- SKIP: TestA (0.00s)\nPASS\nok  \texample.com/a\t0.01s", True),
        ("2 examples, 0 failures, 2 pending", True),
        ("5 examples, 0 failures, 1 pending", False),
        ("Tests run: 0, Failures: 0, Errors: 0, Skipped: 0", True),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=2)", False),
        ("?   \texample.com/b\t[no test files]\nok  \texample.com/a\t0.01s", False),
        ("running 2 tests\ntest result: ok. 2 passed\nrunning 0 tests", False),
        ("ok 1 runs 0 tests\n# tests 1\n# pass  1", False),
        ("100% tests passed, 0 tests failed out of 19", False),
        ("10 passed, 2 deselected", False),
        ("", False),
    ],
)
def test_output_that_shows_no_test_ran(output, expected):
    assert ran_nothing(output) == expected


def random_line(rng, depth=0):
    """A shell line of `./pass`, and of `./mark`, which fails and leaves a file to say so."""
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(["./pass", "./pass", "./pass 2>&1", "A=1 ./pass", "./mark"])
    a, b = random_line(rng, depth + 1), random_line(rng, depth + 1)
    plain = [f"{a} && {b}", f"{a} || {b}", f"{a}; {b}", f"{a}\n{b}", f"{a} | cat", f"{a}; true"]
    nested = [
        *(f"({a})", f"{{ {a}; }}", f"./pass $({a})", f"! {a}", f"{a} & wait", f"cat <({a})"),
        *(f"if {a}; then {b}; fi", f"for i in 1; do {a}; done", f"time {a}", f"v=$({a}); {b}"),
        f"sh <<'E{depth}'\n{a}\nE{depth}\n{b}",
        f"./pass <<'E{depth}' | {b}\ntext\nE{depth}\n{a}",
    ]
    return rng.choice(plain if rng.random() < 0.75 else nested)


@pytest.mark.parametrize("seed", range(4))
async def test_it_never_stands_after_a_failure_or_an_unread_result(talk, project, server, seed):
    write(project, {"mark": "#!/bin/sh\ntouch failed; exit 1\n", "pass": "#!/bin/sh\nexit 0\n"})
    (project / "mark").chmod(0o755)
    rng, t, kept = random.Random(seed), talk(), 0
    spoilers = [
        ("read_file", {"file_path": "a.txt"}),
        ("edit", {"file_path": "a.txt", "old_string": "absent", "new_string": ""}),
        ("no_such_tool", {}),
        sh("cat a.txt"),
        FINISH,
    ]
    for number in range(40):
        (project / "failed").unlink(missing_ok=True)
        edit = "write_file", {"file_path": f"{number}.txt", "content": "x"}
        batch = [sh(random_line(rng)) for _ in range(rng.randint(1, 2))]
        batch += [edit] * (rng.random() < 0.4) + rng.choices(spoilers, k=rng.random() < 0.2)
        rng.shuffle(batch)
        server.replies.clear()
        end = await t.turn("go on", calls(*batch, FINISH), say("Later."))
        if end.answer == ANSWER:
            kept += 1
            assert not (project / "failed").exists(), batch
            assert not any(one in spoilers for one in batch) and batch[-1] != edit, batch
    assert kept >= 3
    assert_valid(server.requests)
