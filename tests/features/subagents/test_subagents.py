import asyncio
import json
import sys
import threading

import pytest

from vivace.core import events
from vivace.core.events import Approval, ApprovalRequested, SubagentEvent
from vivace.core.states import State
from vivace.permissions.modes import Mode

from support.files import commit_all, git, write
from support.server import CUT, Forever, Status, call, call_chunks, calls, say, shell
from support.talk import assert_valid, run_vivace
from support.user import User


def order(prompt="Go", **more):
    return "agent", {"description": f"job {prompt}", "prompt": prompt, **more}


def agent(prompt="Go", **more):
    return calls(order(prompt, **more))


def create(name="new.txt"):
    return call("write_file", file_path=name, content="x\n")


def kind(header="", name="own", body="You are mine."):
    return f"---\nname: {name}\ndescription: Does: things\n{header}\n---\n{body}\n"


def declared(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def inner(t, sort):
    return [e.event for e in t.of(SubagentEvent) if isinstance(e.event, sort)]


async def test_a_subagent_starts_afresh_gets_attachments_and_reports(talk, server, project):
    write(project, {"a.py": "x = 1\n", "AGENTS.md": "Be tidy."})
    t = talk()
    await t.turn("A private word", agent("Explain a.py"), say("It sets x.", prompt=7), say("ok"))
    assert "A private word" not in server.text(1)
    assert all(text in server.text(1) for text in ("x = 1", "Be tidy.", "a subagent"))
    assert "ask_user_question" not in server.text(1)
    assert server.requests[2]["messages"][-1]["content"] == "It sets x."
    assert not t.session.conversation.history.seen
    assert inner(t, events.RoundEnded)[0].usage.input_tokens == 7
    assert {e.call_id for e in t.of(SubagentEvent)} == {t.of(events.CallEnded)[0].call.id}


async def test_four_overlap(talk, server):
    barrier = threading.Barrier(4)

    def together(body):
        barrier.wait(10)
        return say(body["messages"][-1]["content"][-6:])

    t, tasks = talk(), [f"task-{n}" for n in range(4)]
    await t.turn("Go", calls(*map(order, tasks)), *[together] * 4, say("ok"))
    assert [m["content"] for m in server.requests[-1]["messages"][-4:]] == tasks


async def test_none_starts_on_a_reply_that_is_retried(talk, server):
    t = talk()
    cut = [*call_chunks(0, *order()), *call_chunks(1, "glob", {"pattern": "*"}), 0.1, CUT]
    assert (await t.turn("Go", cut, say("Never mind."))).answer == "Never mind."
    assert t.of(events.CallArrived) and not t.of(events.CallStarted)


async def test_a_fork_begins_with_the_very_request_of_its_parent(talk, server, project):
    write(project, {"a.py": "x = 1\n"})
    t = talk(settings={"tools": {"visible": ["todo_write"]}})
    forked = call("edit", file_path="a.py", old_string="1", new_string="2"), agent(), say("Done.")
    await t.turn("Go", call("read_file", file_path="a.py"), agent(subagent_type="fork"), *forked)
    assert_valid(server.requests[:5])
    assert (project / "a.py").read_text() == "x = 2\n"
    assert "cannot use agent" in server.text(4)


async def test_a_result_never_stands_for_the_report(talk, project):
    write(project, {"a.py": "x = 1\n"})
    t = talk()
    read = call("read_file", file_path="a.py")
    await t.turn("Go", agent("show me a.py"), read, say("Report."), say("ok"))
    assert t.results[0].content == "Report."


@pytest.mark.parametrize(
    ("mode", "place", "header", "trust", "writes"),
    [
        ("yolo", "project", "", True, True),
        ("default", "project", "", True, False),
        ("plan", "home", "approvalMode: yolo", True, False),
        ("default", "home", "permissionMode: acceptEdits", False, True),
        ("default", "project", "approvalMode: yolo", True, True),
        ("default", "project", "approvalMode: yolo", False, False),
        ("yolo", "project", "approvalMode: Plan", False, False),
        ("yolo", "project", "tools: Read, Grep", True, False),
        ("yolo", "project", "disallowedTools: [WriteFile]", True, False),
    ],
)
async def test_what_it_may_do(talk, project, home, mode, place, header, trust, writes):
    write(project if place == "project" else home, {".qwen/agents/own.md": kind(header)})
    t = talk(mode=mode, trust=trust)
    await t.turn("Go", agent(subagent_type="own"), create(), say("Report."), say("ok"))
    assert t.results[0].content == "Report."
    assert (project / "new.txt").exists() == writes


async def test_deny_rules_hold_and_explore_only_reads(talk, server, project, home):
    write(home, {".vivace/agents/own.md": kind("approvalMode: yolo")})
    t = talk(settings={"permissions": {"deny": ["Edit(new.txt)", "Agent(fork)"]}})
    await t.turn("Go", agent(subagent_type="own"), create(), say("No."), say("ok"))
    await t.turn("Go", agent(subagent_type="explore"), shell("touch b"), say("No."), say("ok"))
    assert "write_file" not in declared(server.requests[-2])
    await t.turn("Go", agent(subagent_type="fork"), say("ok"))
    assert t.results[-1].error.code == "denied"
    assert not list(project.iterdir())


async def test_plan_mode_reaches_one_that_is_running(talk, project):
    t, continue_turn = talk(), threading.Event()
    t.send("Go", agent(), [continue_turn, *create()], say("No."), say("ok"))
    await t.until(SubagentEvent)
    t.session.policy.set_mode(Mode.PLAN)
    continue_turn.set()
    await t.runner.idle()
    assert not (project / "new.txt").exists()


async def test_a_file_sets_the_text_the_model_and_the_rounds(talk, server, project):
    text = kind("model: fast\nmaxTurns: 1\ntools: [glob]").replace("\n", "\r\n")
    write(project, {".qwen/agents/a.md": kind(body="Old."), ".vivace/agents/b.md": "\ufeff" + text})
    t = talk(settings={"fastModel": "m-fast"})
    await t.turn("Go", agent(subagent_type="OWN"), call("glob", pattern="*"), say("ok"))
    request = server.requests[1]
    assert "- own: Does: things" in server.text(0)
    assert (request["model"], declared(request)) == ("m-fast", ["glob"])
    assert request["messages"][0]["content"] == "You are mine."
    assert "used its 1 round" in t.results[0].error.message


async def test_bad_files_are_named_and_the_rest_are_listed(talk, project, home):
    files = {
        "a.md": kind("approvalMode: wild", "a"),
        "b.md": kind("maxTurns: 0", "b"),
        "c.md": kind("hooks: {Stop: [1]}", "c"),
        "d.md": kind("model: other", "d"),
    }
    write(project / ".qwen/agents", files)
    extension = {"qwen-extension.json": {"name": "x"}, "agents/e.md": kind(name="brought")}
    write(home / ".qwen/extensions/x", extension)
    t = talk(trust=False)
    warnings = "\n".join(t.session.warnings)
    assert all(place in warnings for place in ("a.md:4", "b.md:4", "c.md:4", "d.md: until"))
    listed = [line.split()[0] for line in (await User(t).type("/agents")).splitlines()[:-1]]
    assert listed == ["general-purpose", "Explore", "brought", "d"]
    assert "other" not in await User(t).type("/agents d")


async def test_a_bad_call_or_a_failed_subagent_costs_only_its_call(talk):
    t = talk()
    batch = calls(order(subagent_type="x"), order(" "), order(isolation="worktree"), order())
    assert (await t.turn("Go", batch, Status(400, "Too odd."), say("ok"))).answer == "ok"
    said = " ".join(result.error.message for result in t.results)
    assert all(words in said for words in ("Explore, fork", "is empty", "Git says", "Too odd."))


async def test_depth_has_a_limit(talk, server):
    t = talk(settings={"model": {"maxSubagentDepth": 2}})
    await t.turn("Go", agent(), agent(), say("Inner."), say("Outer."), say("ok"))
    assert ["agent" in declared(r) for r in server.requests[:3]] == [True, True, False]
    assert "Inner." in server.text(3) and t.results[0].content == "Outer."


async def test_approvals_come_one_at_a_time(talk, project):
    def reply(body):
        last = body["messages"][-1]
        return say("Done.") if last["role"] == "tool" else create(last["content"][-1])

    t = talk(mode="default", can_ask=True)
    t.send("Go", calls(order("a"), order("b")), *[reply] * 5)
    for count in (1, 2):
        request = await t.until(ApprovalRequested, count)
        await asyncio.sleep(0.1)
        assert (len(t.of(ApprovalRequested)), t.runner.state) == (count, State.CONFIRMING)
        assert f"general-purpose: job {request.title}" in request.reason
        request.answer(Approval.ONCE)
    assert t.runner.state is State.RESPONDING
    await t.runner.idle()
    assert sorted(path.name for path in project.iterdir()) == ["a", "b"]


async def test_a_no_stops_them_all(talk, server):
    t = talk(mode="default", can_ask=True)
    t.send("Go", calls(order("a"), order("b")), [Forever()], create())
    (await t.until(ApprovalRequested)).answer(Approval.DENY)
    await t.runner.idle()
    assert (t.runner.last.outcome, len(server.requests)) == ("declined", 3)


async def test_cancelling_reaches_a_subagent(talk):
    t = talk(mode="default", can_ask=True)
    t.send("Go", calls(order("a"), order("b")), [Forever()], create())
    request = await t.until(ApprovalRequested)
    t.runner.cancel()
    await t.runner.idle()
    assert request.reply.cancelled() and t.runner.state is State.IDLE
    assert [end.outcome for end in inner(t, events.TurnEnded)] == ["cancelled"] * 2


async def test_its_edits_can_be_rewound(talk, project):
    t = talk()
    await t.turn("one", agent(), create(), say("Done."), say("ok"))
    await User(t, ["one", "The conversation and 1 file"]).type("/rewind")
    assert not (project / "new.txt").exists()


async def test_a_worktree_is_kept_only_if_it_changed(talk, server, project):
    write(project, {"a.py": "x\n", "keys.txt": "hush\n"})
    commit_all(project)
    write(project, {".qwenignore": "keys.txt\n"})
    t = talk(mode="auto-edit", settings={"permissions": {"deny": ["Edit(/a.py)"]}})
    tries = calls(
        ("read_file", {"file_path": "keys.txt"}),
        ("write_file", {"file_path": "a.py", "content": ""}),
    )
    await t.turn("Go", agent(isolation="worktree"), tries, say("No."), say("ok"))
    assert [end.result.error.code for end in inner(t, events.CallEnded)] == ["denied"] * 2
    assert len(git(project, "worktree", "list").splitlines()) == 1
    await t.turn("Go", agent(isolation="worktree"), create(), say("Done."), say("ok"))
    (made,) = project.rglob("new.txt")
    assert made.parent != project and str(made.parent) in t.results[-1].content


async def test_in_the_background_the_report_comes_later(talk, server):
    t, continue_turn = talk(can_ask=True), threading.Event()

    def reply(body):
        return (
            [continue_turn, *say("Late report.")]
            if "a subagent" in str(body["messages"])
            else say("ok")
        )

    assert (await t.turn("Go", agent(run_in_background=True), reply, reply)).answer == "ok"
    server.play(say("Seen."))
    continue_turn.set()
    await t.session.tool_context.tasks.find("agent-1").work
    await t.turn("And?", say("Seen."))
    assert "Late report." in server.text()


def test_a_headless_run_waits_and_counts_the_tokens(server, project):
    server.play(agent(run_in_background=True), say("Report.", prompt=1_000), say("ok"))
    done = run_vivace(project, server.env, "--max-subagent-depth", "1", "-o", "json", "Go")
    assert "Report." in server.text() and "agent" not in declared(server.requests[1])
    assert json.loads(done.stdout)[-1]["usage"]["input_tokens"] == 1_200


async def test_hooks_bind_it_and_hear_of_it(talk, server, project):
    script = """import json, sys
event = json.load(sys.stdin)
name = event["hook_event_name"]
if name == "SubagentStart":
    print(json.dumps({"hookSpecificOutput": {"additionalContext": "Hi " + event["agent_type"]}}))
elif not event.get("stop_hook_active"):
    sys.exit(print("Not " + name, file=sys.stderr) or 2)
"""
    hook = {"hooks": [{"type": "command", "command": f"{sys.executable} hook.py"}]}
    hooks = {"SubagentStart": [hook], "SubagentStop": [hook]}
    hooks["PreToolUse"] = [hook | {"matcher": "write_file"}]
    write(project, {"hook.py": script, ".qwen/settings.json": {"hooks": hooks}})
    t = talk()
    await t.turn("Go", agent(), create(), say("Early."), say("Report."), say("ok"))
    told = server.text(3)
    assert all(s in told for s in ("Hi general-purpose", "Not PreToolUse", "Not SubagentStop"))
    assert t.results[0].content == "Report." and not (project / "new.txt").exists()


async def test_stats_count_its_tokens(talk):
    t = talk()
    await t.turn("Go", agent(), say("Report.", prompt=70_000), say("ok"))
    assert "70,200" in await User(t).type("/stats")
