import asyncio
import json
import os
import shlex

import pytest

from vivace.core import events
from vivace.core.events import Approval, ApprovalRequested, CallStarted, Notice, ShortcutDecided

from support.files import write
from support.server import ModelServer, Status, call, calls, say, shell
from support.talk import assert_valid, run_vivace
from support.user import User

LOG = "cat >> log.jsonl"
REFUSE = "echo 'not today' >&2; exit 2"
SKILL = ".qwen/skills/where/SKILL.md"


def on(*commands, matcher="", sequential=False, **fields):
    hooks = [{"type": "command", "command": command, **fields} for command in commands]
    return [{"matcher": matcher, "sequential": sequential, "hooks": hooks}]


def answers(**fields):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': fields}))}"


def skill(fields):
    return f"---\nname: where\ndescription: Says where\n{fields}\n---\nThe body."


RUNS = skill("run: echo here | tee ran\npostExecution: {skipLlmRound: true}")


@pytest.fixture
def hooked(talk, project):
    write(project, {"a.txt": "alpha\n", "b.txt": "beta\n"})

    def start(mode="yolo", can_ask=False, settings={}, **hooks):  # noqa: B006
        return talk(mode=mode, can_ask=can_ask, settings={"hooks": hooks} | settings)

    return start


@pytest.fixture
def log(project):
    return lambda: [json.loads(line) for line in (project / "log.jsonl").read_text().splitlines()]


def notices(chat):
    return "\n".join(notice.text for notice in chat.of(Notice))


async def test_a_hook_gets_the_call_as_data_and_blocks_it(hooked, project, server, log):
    chat = hooked(PreToolUse=on(f"{LOG}; {REFUSE}", matcher="Bash|Edit"))
    line = "touch made '$(touch leaked)'"
    await chat.turn("go", shell(line), say("ok"))
    (given,) = log()
    assert given["tool_name"] == "run_shell_command" and given["tool_input"] == {"command": line}
    assert (given["session_id"], given["cwd"]) == (chat.session.id, str(project))
    assert (given["hook_event_name"], given["permission_mode"]) == ("PreToolUse", "yolo")
    assert "not today" in server.text()
    assert not (project / "made").exists() and not (project / "leaked").exists()


@pytest.mark.parametrize(
    ("mode", "deny", "says", "is_run"),
    [
        ("default", [], answers(permissionDecision="allow"), False),
        ("yolo", [], answers(permissionDecision="allow"), True),
        ("default", [], """echo '{"decision": "allow"}'""", False),
        ("default", ["Bash(touch *)"], answers(permissionDecision="allow"), False),
        ("plan", [], answers(permissionDecision="allow"), False),
        ("yolo", [], answers(permissionDecision="ask"), False),
    ],
)
async def test_what_a_decision_can_do(hooked, project, mode, deny, says, is_run):
    chat = hooked(mode, settings={"permissions": {"deny": deny}}, PreToolUse=on(says))
    end = await chat.turn("go", shell("touch made"), say("ok"))
    assert end.answer == "ok" and (project / "made").exists() == is_run


@pytest.mark.parametrize(
    ("changed", "code"),
    [({"command": "echo new"}, None), ({"command": "rm a.txt"}, "denied"), ({"x": 1}, "invalid")],
)
async def test_changed_arguments_are_checked_again(hooked, changed, code):
    says = answers(permissionDecision="allow", updatedInput=changed)
    chat = hooked(settings={"permissions": {"deny": ["Bash(rm *)"]}}, PreToolUse=on(says))
    await chat.turn("go", shell("echo old"), say("ok"))
    (result,) = chat.results
    assert result.error.code.startswith(code) if code else "new" in result.content


async def test_sequential_hooks_pass_their_change_on(hooked, log):
    first = answers(updatedInput={"command": "echo new"})
    chat = hooked(PreToolUse=on(first, LOG, sequential=True))
    await chat.turn("go", shell("echo old"), say("ok"))
    assert log()[0]["tool_input"] == {"command": "echo new"}


async def test_each_file_is_a_call_of_its_own_and_none_runs_ahead(hooked, project, server, log):
    chat = hooked(PreToolUse=on("tee -a log.jsonl | grep -q b.txt && exit 2; true", matcher="Read"))
    await chat.turn("go", call("read_file", file_path="a.txt", more_paths=["b.txt"]), say("ok"))
    paths = [{"file_path": str(project / name)} for name in ("a.txt", "b.txt")]
    assert [given["tool_input"] for given in log()] == paths
    assert not chat.of(CallStarted) and "beta" not in server.text()


async def test_a_change_to_one_part_of_a_call_is_not_ignored(hooked, server):
    chat = hooked(PreToolUse=on(answers(updatedInput={"file_path": "c.txt"})))
    await chat.turn("go", call("read_file", file_path="a.txt", more_paths=["b.txt"]), say("ok"))
    assert "a call of its own" in server.text() and "alpha" not in server.text()


async def test_a_hook_may_answer_for_the_user(hooked, project):
    chat = hooked("default", True, PermissionRequest=on(answers(decision={"behavior": "allow"})))
    await chat.turn("go", shell("touch made"), say("ok"))
    assert (project / "made").exists() and not chat.of(ApprovalRequested)


async def test_a_question_stands_until_someone_answers(hooked, project, log):
    asks = answers(permissionDecision="ask", permissionDecisionReason="sure?")
    told = on(LOG, matcher="permission_prompt")
    chat = hooked("yolo", True, PreToolUse=on(asks), PermissionRequest=on(LOG), Notification=told)
    chat.send("go", shell("touch made"))
    question = await chat.until(ApprovalRequested)
    assert "sure?" in question.reason
    question.answer(Approval.DENY)
    await chat.runner.idle()
    await chat.session.hooks.runner.close()
    assert [given["hook_event_name"] for given in log()] == ["PermissionRequest", "Notification"]


async def test_events_after_calls(hooked, server, log):
    named = ("PostToolUse", "PostToolUseFailure", "PermissionDenied", "PostToolBatch")
    chat = hooked(
        settings={"permissions": {"deny": ["Bash(rm *)"]}}, **dict.fromkeys(named, on(LOG))
    )
    batch = [("run_shell_command", {"command": c}) for c in ("touch x", "mkdir x", "rm x")]
    await chat.turn("go", calls(*batch), say("ok"))
    assert tuple(given["hook_event_name"] for given in log()) == named
    assert [one["status"] for one in log()[-1]["tool_calls"]] == ["success", "error", "error"]


async def test_a_blocked_result_is_withheld_from_all(hooked, server):
    chat = hooked(PostToolUse=on(f"grep -q alpha && {{ {REFUSE}; }}"))
    end = await chat.turn("show me a.txt", call("read_file", file_path="a.txt"), say("I may not."))
    assert end.answer == "I may not." and "alpha" not in server.text() + chat.results[0].shown


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolBatch"])
@pytest.mark.parametrize(("says", "rounds"), [("true", 1), (answers(additionalContext="NB"), 2)])
async def test_no_skip_past_what_a_hook_says(hooked, server, event, says, rounds):
    chat = hooked(**{event: on(says)})
    end = await chat.turn("show me a.txt", call("read_file", file_path="a.txt"), say("ok"))
    assert end.rounds == rounds and ("NB" in server.text()) == (rounds == 2)
    assert "alpha" not in server.text(0)


async def test_stop_hooks_see_a_skip_and_keep_it_going(hooked, server, log):
    once = f"tee -a log.jsonl | grep -q 'active\":true' || {{ {REFUSE}; }}"
    end = await hooked(Stop=on(once)).turn("show me a.txt", say("More."))
    assert [given["last_assistant_message"] for given in log()] == ["alpha", "More."]
    assert (end.outcome, end.rounds) == ("answered", 1) and "not today" in server.text()
    assert_valid(server.requests)


async def test_stop_hooks_have_a_cap(hooked, server):
    chat = hooked(settings={"stopHookBlockingCap": 2}, Stop=on(REFUSE))
    end = await chat.turn("go", say("1"), say("2"), say("3"))
    assert end.answer == "3" and "stopHookBlockingCap" in notices(chat)
    assert_valid(server.requests)


@pytest.mark.parametrize(("hooks", "count"), [({}, 1), ({"Stop": on("true")}, 0)])
async def test_no_summary_can_be_cut_before_a_stop_hook(hooked, hooks, count):
    chat = hooked(**hooks)
    await chat.turn("what is the first letter?", call("read_file", file_path="a.txt"), say("a"))
    assert len(chat.of(events.SummaryStarted)) == count


@pytest.mark.parametrize(("matcher", "is_taken"), [("glob", True), ("Bash", False)])
async def test_recheck_leaves_a_watched_command_to_the_model(hooked, project, matcher, is_taken):
    write(project, {"pytest": "#!/bin/sh\nexit 1\n"})
    (project / "pytest").chmod(0o755)
    chat = hooked(PreToolUse=on("true", matcher=matcher))
    edit = call("write_file", file_path="new.txt", content="x")
    await chat.turn("fix it", shell("./pytest"), edit, say("ok"))
    assert [e.is_taken for e in chat.of(ShortcutDecided) if e.name == "recheck"] == [is_taken]


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "PostToolBatch"])
async def test_mentions_obey_hooks(hooked, server, event):
    chat = hooked(**{event: on("grep -q b.txt && exit 2; true")})
    await User(chat).type("compare @a.txt @b.txt", say("ok"))
    assert "alpha" in server.text() and "beta" not in server.text()
    assert "b.txt is not attached: a hook blocked it" in notices(chat)


@pytest.mark.parametrize("says", [REFUSE, answers(updatedInput={"command": "true"})])
async def test_the_users_skill_obeys_hooks_on_its_command(hooked, project, log, says):
    write(project, {SKILL: RUNS})
    chat = hooked(PreToolUse=on(f"{LOG}; {says}", matcher="Bash"))
    await User(chat).type("/where")
    assert log()[0]["tool_input"] == {"command": "echo here | tee ran"}
    assert chat.runner.last.error and not (project / "ran").exists()


async def test_an_expansion_may_be_blocked(hooked, project):
    write(project, {SKILL: RUNS})
    chat = hooked(UserPromptExpansion=on(REFUSE, matcher="where"))
    with pytest.raises(Exception, match="blocked /where: not today"):
        await User(chat).type("/where")
    assert not chat.messages


async def test_a_skills_hooks_are_live_from_its_first_use(hooked, project):
    hooks = {"PreToolUse": on('echo "$QWEN_SKILL_ROOT" >&2; exit 2', matcher="read_file")}
    write(project, {SKILL: skill(f"hooks: {json.dumps(hooks)}")})
    chat, read = hooked(), ("read_file", {"file_path": "a.txt"})
    assert "once /where is used" in await User(chat).type("/hooks")
    await chat.turn("go", calls(read, ("skill", {"skill": "where"}), read), say("ok"))
    by_error = [result.error.message for result in chat.results if result.error]
    assert len(by_error) == 1 and "skills/where" in by_error[0]


async def test_a_blocked_prompt_goes_nowhere(hooked, server):
    chat = hooked(UserPromptSubmit=on("grep -q secret && exit 2; echo Mind the gap."))
    await User(chat).type("the secret is in @a.txt")
    assert not (chat.messages or server.requests or chat.of(ShortcutDecided))
    await chat.turn("hello", say("Hi."))
    assert "Mind the gap." in server.text() and "secret" not in server.text()


async def test_a_cancel_ends_the_hook_and_keeps_the_prompt_out(hooked, project):
    chat = hooked(UserPromptSubmit=on("touch begun; sleep 30"))
    chat.send("the secret")
    while not (project / "begun").exists():
        await asyncio.sleep(0.005)
    chat.runner.cancel()
    await chat.runner.idle()
    assert not chat.messages


async def test_the_life_of_a_conversation(hooked, project, server, log):
    write(project, {"QWEN.md": "Be kind."})
    chat = hooked(
        SessionStart=on(f"{LOG}; echo Welcome."),
        PreCompact=on(f"{LOG}; {answers(additionalContext='Keep names.')}", matcher="manual"),
        **dict.fromkeys(("SessionEnd", "PostCompact", "StopFailure"), on(LOG)),
        **dict.fromkeys(("InstructionsLoaded", "MessageDisplay"), on(LOG)),
    )
    user, first = User(chat), chat.session.id
    await user.type("hello", say("Hi. " * 300))
    assert "Welcome." in server.text()
    await user.type("thanks", say("Fine."))
    await user.type("/compress", say("A greeting."))
    assert "Keep names." in server.text()
    await user.type("again", Status(401, "No."))
    await user.type("/clear")
    await user.type("hello", say("Hi."))
    await chat.session.hooks.runner.close()

    def told(event, key):
        return [given[key] for given in log() if given["hook_event_name"] == event]

    assert told("SessionStart", "source") == ["startup", "compact", "clear"]
    assert told("SessionEnd", "session_id") == [first]
    assert told("PostCompact", "compact_summary") == ["A greeting."]
    assert told("StopFailure", "error") == ["authentication_failed"]
    assert told("InstructionsLoaded", "file_path") == [str(project / "QWEN.md")]
    assert told("MessageDisplay", "displayed_text")[-1] == "Hi."


@pytest.mark.parametrize(
    ("command", "timeout", "notice"),
    [
        ("yes", 20, "printed over 1,000,000 bytes"),
        ("yes >&2", 0.3, "took over 0.3 s"),
        ("""echo '{"decision": '""", 20, "cannot be read"),
        ("""echo '{"decision": "maybe"}'""", 20, "$.decision"),
        ("./missing.sh", 20, "exited with 127"),
    ],
)
async def test_a_faulty_hook_costs_a_notice(hooked, command, timeout, notice):
    chat = hooked(PreToolUse=on(command, timeout=timeout))
    await chat.turn("go", shell("echo fine"), say("ok"))
    assert notice in notices(chat) and "fine" in chat.results[0].content


async def test_a_hook_that_hangs_ends_with_its_children(hooked, project):
    chat = hooked(Stop=on("mkfifo held; sleep 60 3<> held & wait", timeout=1000))
    await chat.turn("go", say("ok"))
    assert "took over 1 s" in notices(chat)
    await asyncio.sleep(0.1)
    with pytest.raises(OSError, match="No such device|not configured"):  # noqa: RUF043
        os.open(project / "held", os.O_WRONLY | os.O_NONBLOCK)


@pytest.mark.parametrize("listed", [[], ["http://127.0.0.1:*/gate"], ["http://127.0.0.1:*/other"]])
async def test_http_hooks(hooked, monkeypatch, listed):
    monkeypatch.setenv("GIVEN", "one")
    monkeypatch.setenv("KEPT", "two")
    with ModelServer(Status(200, {"decision": "deny", "reason": "not today"})) as gate:
        hook = {"type": "http", "url": gate.url.replace("v1", "gate"), "once": True}
        hook |= {"headers": {"X-Keys": "${GIVEN}/$KEPT"}, "allowedEnvVars": ["GIVEN"]}
        security = {"security": {"allowedHttpHookUrls": listed}}
        chat = hooked(settings=security, PreToolUse=[{"hooks": [hook]}])
        await chat.turn("go", shell("echo 1"), shell("echo 2"), say("ok"))
    if "other" in str(listed):
        assert not gate.requests and "allowedHttpHookUrls" in notices(chat)
    else:
        assert [given["tool_input"] for given in gate.requests] == [{"command": "echo 1"}]
        assert gate.headers[0]["X-Keys"] == "one/"
        assert [bool(result.error) for result in chat.results] == [True, False]


async def test_prompt_hooks(hooked, server):
    chat = hooked(PreToolUse=[{"hooks": [{"type": "prompt", "prompt": "Safe? $ARGUMENTS"}]}])
    verdict = say('```json\n{"ok": false, "reason": "too bold"}\n```')
    await chat.turn("go", shell("echo bold"), verdict, say("ok"))
    assert "echo bold" in server.text(1) and "tools" not in server.requests[1]
    assert "too bold" in chat.results[0].content


async def test_hooks_bind_a_subagent(hooked, project, log):
    chat = hooked(PreToolUse=on(f"{LOG}; {REFUSE}", matcher="Bash"))
    order = call("agent", description="Make it", prompt="Make it.")
    await chat.turn("go", order, shell("touch made"), say("I could not."), say("ok"))
    assert log()[0]["agent_id"] and not (project / "made").exists()


@pytest.mark.parametrize(
    ("fields", "ran"),
    [
        ({}, ["project", "user", "extension"]),
        ({"trust": False, "can_ask": True}, ["user", "extension"]),
        ({"settings": {"disableAllHooks": True}}, []),
    ],
)
async def test_scopes(talk, project, home, fields, ran):
    def hooks(name):
        return {"hooks": {"Stop": on(f"echo {name} >> ran", sequential=True)}}

    write(project, {".qwen/settings.json": hooks("project"), "ran": ""})
    manifest = {".qwen/extensions/e/qwen-extension.json": {"name": "e"} | hooks("extension")}
    write(home, {".qwen/settings.json": hooks("user")} | manifest)
    await talk(**fields).turn("go", say("ok"))
    assert (project / "ran").read_text().split() == ran


async def test_a_broken_declaration_is_named_and_the_rest_hold(hooked):
    chat = hooked(Stop=[{"hooks": [{"type": "command"}]}, *on("true", matcher="(")], Stopp=[])
    warnings = "\n".join(chat.session.warnings)
    for key in ("hooks.Stop[0].hooks[0]: Object missing", "Stop[1].matcher", "hooks.Stopp"):
        assert key in warnings
    assert "Stop\n  (  true" in await User(chat).type("/hooks")


def test_the_command_loads_hooks_only_where_there_are_some(server, project, home):
    env = server.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    server.play(say("Hi."), say("Hi."))
    plain = run_vivace(project, env, "-p", "hello")
    assert "features.hooks." not in plain.stderr
    write(home, {".qwen/settings.json": {"hooks": {"SessionEnd": on("touch ended")}}})
    assert "features.hooks." in run_vivace(project, env, "-p", "hello").stderr
    assert (project / "ended").exists()


async def test_a_hook_on_the_shell_sees_a_monitor_s_command(hooked, project):
    chat = hooked(PreToolUse=on("exit 2", matcher="Bash"))
    await chat.turn("go", call("monitor", command="touch made"), say("ok"))
    assert chat.results[0].error.code == "denied"


def test_input_piped_to_a_command_passes_the_prompt_hook(server, project, home):
    hooks = {"UserPromptSubmit": on("grep -q hunter2 && exit 2; true")}
    write(home, {".vivace/settings.json": {"hooks": hooks}})
    done = run_vivace(project, server.env, "-p", "/init", stdin="password: hunter2")
    assert (done.returncode, server.requests) == (42, [])


@pytest.mark.parametrize(
    ("replies", "kind"),
    [
        ([[{"error": {"message": "Rate limit reached for m"}}]] * 3, "rate_limit"),
        ([Status(429, "You exceeded your current quota.")], "billing_error"),
        ([Status(400, "A proxy answered 503")], "invalid_request"),
        ([Status(500, "It made the same call, and answered 429")] * 3, "server_error"),
        ([call("glob", pattern="*.none")] * 5, "loop_detected"),
    ],
)
async def test_a_failure_is_told_by_its_kind(hooked, log, replies, kind):
    chat = hooked(StopFailure=on(LOG))
    await chat.turn("hello", *replies)
    await chat.session.close()
    assert [given["error"] for given in log()] == [kind]
