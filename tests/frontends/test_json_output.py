import json
import os
import subprocess

import pytest

from support.files import commit_all, git, write
from support.messages import checked, outline
from support.server import CUT, Forever, Status, call, call_chunks, calls, chunk, ending, say, shell
from support.talk import VIVACE, run_vivace

SCHEMA = {"type": "object", "properties": {"n": {"maximum": 5}}, "required": ["n"]}
PARTIAL = "--include-partial-messages"


@pytest.fixture
def stream(server, project, home):
    retries = {"maxRetries": 1, "retryInitialDelayMs": 0}
    settings = {"model": {"generationConfig": retries}, "speed": {"lookMs": 10_000}}
    write(home, {".vivace/settings.json": settings})
    write(project, {"a.cfg": "size = 3\n"})

    def run(prompt, *words, code=0):
        done = run_vivace(project, server.env, prompt, "-o", "stream-json", *words)
        assert done.returncode == code, done.stderr
        return checked(done.stdout)

    return run


def test_a_display_with_no_round_has_a_call_a_result_and_an_answer(stream):
    messages = stream("show a.cfg", PARTIAL)
    assert outline(messages) == ["init", "read_file", "tool_result", "size = 3", "success"]
    assert (messages[-1]["result"], messages[-1]["num_turns"]) == ("size = 3", 0)


def test_a_call_that_ran_ahead_follows_its_request(stream, server):
    read = call_chunks(0, "read_file", {"file_path": "a.cfg"})
    glob = call_chunks(1, "glob", {"pattern": "*"})
    server.play([*read, glob[0], 0.2, *glob[1:], *ending("tool_calls")], say("ok"))
    assert outline(stream("Go"))[1:-1] == ["read_file", "glob", "tool_result", "tool_result", "ok"]


def test_an_insert_is_reported_in_ordinary_old_and_new_text(stream, server, project):
    added = {"old_string": "size", "new_string": "depth = 1", "insert": "after"}
    server.play(call("edit", file_path="a.cfg", **added), say("ok"))
    [used] = stream("Go", "-y")[1]["message"]["content"]
    assert used["input"] == {
        "file_path": str(project / "a.cfg"),
        "old_string": "size = 3\n",
        "new_string": "size = 3\ndepth = 1\n",
    }


def test_a_recheck_is_a_call_like_any_other(stream, server, project):
    write(project, {"Makefile": "test:\n\ttest -e done\n"})
    server.play(shell("make test"), call("write_file", file_path="done", content=""), say("ok"))
    assert outline(stream("Fix it", "-y")).count("run_shell_command") == 2


@pytest.mark.parametrize("words", [[], [PARTIAL]])
def test_a_void_attempt_leaves_no_message(stream, server, words):
    begun = [*call_chunks(0, "glob", {"pattern": "*"}), call_chunks(1, "glob", {})[0]]
    server.play([chunk(content="Void"), *begun, 0.1, CUT], say("ok"))
    assert outline(stream("Go", *words)) == ["init", "retry", "ok", "success"]


def test_a_subagents_messages_name_their_parent(stream, server):
    server.play(call("agent", description="Look", prompt="Go"), shell("true"), say("in"), say("ok"))
    messages = stream("Go", "-y", PARTIAL)
    parent = next(m for m in messages if m["type"] == "assistant")["message"]["content"][0]["id"]
    inner = [message for message in messages if message.get("parent_tool_use_id") == parent]
    assert outline(inner) == ["run_shell_command", "tool_result", "in"]


def test_a_background_command_is_not_waited_for(stream, server):
    server.play(call("run_shell_command", command="sleep 300", is_background=True), say("ok"))
    assert stream("Go", "-y")[-1]["result"] == "ok"


def test_a_one_shot_run_changes_nothing_unless_it_may(stream, server, project):
    server.play(*[call("write_file", file_path="new", content=""), say("ok")] * 2)
    first, *_, last = stream("Go")
    assert "write_file" not in first["tools"]
    assert [denial["tool_name"] for denial in last["permission_denials"]] == ["write_file"]
    assert not (project / "new").exists()
    stream("Go", "--approval-mode", "auto-edit")
    assert (project / "new").exists()


def test_a_call_past_the_budget_does_not_run_ahead(stream, server):
    server.play(calls(*[("read_file", {"file_path": "a.cfg"})] * 3))
    results = [m for m in stream("Go", "--max-tool-calls", "2", code=55) if m["type"] == "user"]
    assert [m["message"]["content"][0]["is_error"] for m in results] == [False, False, True]


def test_the_time_budget_stops_a_stream(stream, server):
    server.play([chunk(content="So"), Forever()])
    assert "success" not in outline(stream("Go", PARTIAL, "--max-wall-time", "1", code=55))


def test_a_busy_model_gives_way_to_the_fallback(stream, server):
    server.play(*[Status(503, {"error": {"message": "Busy"}})] * 2, say("ok"))
    assert stream("Go", "--fallback-model", "spare")[-2]["message"]["model"] == "spare"


def test_only_a_value_that_fits_the_schema_ends_the_run(stream, server):
    server.play(call("structured_output", n=9), call("structured_output", n=3, note=None))
    result = stream("show a.cfg", "--json-schema", json.dumps(SCHEMA))[-1]
    assert result["structured_result"] == json.loads(result["result"]) == {"n": 3, "note": None}
    assert "maximum of 5" in server.text()


@pytest.mark.parametrize("schema", ["{", "[]", '{"type": "array"}', '{"required": 1}', "@missing"])
def test_a_bad_schema_is_refused(stream, schema):
    assert stream("Go", "--json-schema", schema, code=52) == []


def test_a_worktree_keeps_changes_out_of_the_checkout(stream, server, project):
    commit_all(project)
    server.play(shell("touch made"), say("ok"), say("again"))
    for _ in range(2):
        messages = stream("Go", "-y", "--worktree", "try")
        assert messages[0]["cwd"] == str(project / ".vivace/worktrees/try")
    assert (project / ".vivace/worktrees/try/made").exists()
    assert git(project, "status", "--porcelain") == ""


def test_a_reader_that_has_gone_ends_the_run_quietly(server, project):
    server.play([Forever(b'data: {"choices":[{"index":0,"delta":{"content":"a"}}]}\n\n')])
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | {"stdin": subprocess.DEVNULL}
    command = [*VIVACE, "Go", "-o", "stream-json", PARTIAL]
    with subprocess.Popen(command, cwd=project, env=os.environ | server.env, **pipes) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(20), child.stderr.read()) == (130, b"")
