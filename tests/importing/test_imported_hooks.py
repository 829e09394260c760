"""Imported hooks, with scripts as people write them for Claude Code and Codex."""

import json
import sys

import pytest

from support.files import write
from support.server import call, say, shell

SETTINGS = ".claude/settings.json"
GUARD = """
import json, sys
event = json.load(sys.stdin)
name, given = event["tool_name"], event["tool_input"]
if name == "Bash" and "touch bad" in given["command"]:
    print("No touching", file=sys.stderr)
    sys.exit(2)
is_patch = name == "apply_patch" and "File: bad" in given["command"]
if is_patch or (name in ("Edit", "Write") and given["file_path"].endswith("/bad")):
    answer = {"permissionDecision": "deny", "permissionDecisionReason": "No writing"}
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}}))
"""
RUN_GUARD = f'{sys.executable} "$CLAUDE_PROJECT_DIR"/guard.py'


def hooks(event, matcher, **handler):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", **handler}]}]}}


@pytest.mark.parametrize(
    "files",
    [
        {SETTINGS: hooks("PreToolUse", "Bash|Edit|MultiEdit|Write", command=RUN_GUARD)},
        {
            SETTINGS: hooks(
                "PreToolUse", "", command=sys.executable, args=["${CLAUDE_PROJECT_DIR}/guard.py"]
            )
        },
        {".codex/hooks.json": hooks("PreToolUse", "^(Bash|apply_patch)$", command=RUN_GUARD)},
        {
            ".codex/config.toml": '[[hooks.PreToolUse]]\nmatcher = "Bash|Edit"\n'
            f"[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = '{RUN_GUARD}'\n"
        },
    ],
)
async def test_a_guard_still_guards_in_an_untrusted_folder(project, talk, import_all, files):
    write(project, files | {"guard.py": GUARD})
    import_all()
    chat = talk(trust=False)
    await chat.turn(
        "Go",
        shell("touch bad"),
        call("write_file", file_path="bad", content="a"),
        call("write_file", file_path="good", content="a"),
        say("Done."),
    )
    assert "No touching" in chat.results[0].content and "No writing" in chat.results[1].content
    assert not (project / "bad").exists() and (project / "good").exists()


async def test_a_hook_reads_the_fields_that_it_knows(home, project, talk, import_all):
    write(home, {SETTINGS: hooks("PostToolUse", "Bash|Write", command="cat >>events")})
    import_all()
    await talk().turn(
        "Go",
        call("run_shell_command", command="echo hi", is_background=False),
        call("todo_write", todos=[]),
        call("write_file", file_path="a", content="b"),
        say("Done."),
    )
    ran, wrote = map(json.loads, (project / "events").read_text().splitlines())
    assert ran["tool_input"] == {"command": "echo hi", "run_in_background": False}
    assert "hi" in ran["tool_response"]["stdout"] and ran["permission_mode"] == "bypassPermissions"
    assert (wrote["tool_name"], wrote["tool_response"]["filePath"]) == ("Write", f"{project}/a")


async def test_a_hook_may_change_a_command(home, project, talk, import_all):
    changed = {"command": "touch ../b", "run_in_background": False}
    answer = json.dumps({"hookSpecificOutput": {"updatedInput": changed}})
    write(home, {SETTINGS: hooks("PreToolUse", "Bash", command=f"echo '{answer}'")})
    write(project, {"sub/x": ""})
    import_all()
    await talk().turn("Go", call("run_shell_command", command="touch a", directory="sub"), say("."))
    assert (project / "b").exists() and not (project / "sub/a").exists()


@pytest.mark.parametrize(
    ("rule", "blocked", "passed"),
    [
        ("Bash(touch *)", shell("ls && touch bad"), shell("mkdir good")),
        ("Edit({bad,good})", call("write_file", file_path="bad", content=""), shell("touch good")),
        (
            "Edit(bad)",
            call("write_file", file_path="bad", content=""),
            call("write_file", file_path="good", content=""),
        ),
    ],
)
async def test_a_condition_picks_the_calls(home, project, talk, import_all, rule, blocked, passed):
    write(home, {SETTINGS: hooks("PreToolUse", "*", command="exit 2", **{"if": rule})})
    import_all()
    await talk().turn("Go", blocked, passed, say("Done."))
    assert not (project / "bad").exists() and (project / "good").exists()


@pytest.mark.parametrize(
    ("given", "seconds"), [({}, 600), ({"timeout": 5}, 5), ({"timeout": 1800}, 1800)]
)
async def test_a_timeout_is_in_seconds(home, talk, import_all, given, seconds):
    write(home, {SETTINGS: hooks("Stop", "", command="true", **given)})
    import_all()
    assert [hook.timeout_s for hook in talk().session.hooks.runner.hooks] == [seconds]


async def test_notify_gets_the_end_of_a_turn_as_an_argument(home, project, talk, import_all):
    notify = json.dumps(["sh", "-c", 'printf %s "$0" >told'])
    write(home, {".codex/config.toml": f"notify = {notify}"})
    import_all()
    chat = talk()
    await chat.turn("Go", say("It's $(done)."))
    await chat.session.hooks.runner.close()
    told = json.loads((project / "told").read_text())
    assert (told["type"], told["last-assistant-message"]) == (
        "agent-turn-complete",
        "It's $(done).",
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({SETTINGS: hooks("PermissionRequest", "", command="x", **{"if": "Bash(a)"})}, "approve"),
        ({SETTINGS: hooks("WorktreeCreate", "", command="x")}, "no such event"),
        ({SETTINGS: hooks("PreToolUse", "PowerShell", command="x")}, "no such tool"),
        ({SETTINGS: hooks("PreToolUse", "(?<n>a)", command="x")}, "regular expression"),
        ({SETTINGS: hooks("Stop", "", command="x", shell="powershell")}, "a bash command"),
        ({SETTINGS: hooks("Stop", "", command="x", timeout="soon")}, "timeout"),
        ({SETTINGS: hooks("Stop", "", command="x") | {"disableAllHooks": True}}, "switched off"),
        (
            {
                ".codex/hooks.json": hooks("Stop", "", command="x"),
                ".codex/config.toml": "[features]\nhooks = false",
            },
            "switched off",
        ),
    ],
)
def test_a_hook_that_would_not_work_alike_is_refused_by_name(home, import_all, files, reason):
    write(home, files)
    shown = import_all()
    assert ": x\n" in shown and reason in shown and "Nothing to import" in shown
