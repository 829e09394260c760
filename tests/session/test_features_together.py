"""Where features meet: guards on every path, and what outlives a conversation or the process."""

import json
import os
import subprocess
import threading

import pytest

from vivace.core.errors import InputError
from vivace.core.events import SideRoundEnded
from vivace.features.mcp.servers import McpServers
from vivace.store.decisions import DecisionLog, TurnRecord

from support.files import commit_all, write
from support.mcp_setup import Log
from support.processes import is_alive, pid_in, until, wait_until_gone
from support.server import Forever, call, say, shell
from support.talk import VIVACE
from support.user import User

# Once it is spoken to, it takes no notice when its input closes.
LINGER = "read -r line; sleep .1; echo $$ > pid; exec sleep 60"
STUBBORN = {"command": "sh", "args": ["-c", LINGER]}


def agent(**more):
    return call("agent", description="job", prompt="The task", **more)


def hook(event, command, **fields):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **fields}]}]}}


def by_role(subagent, main):
    """Two replies, for a background subagent and its caller, whichever asks first."""
    return [lambda body: subagent if "now a subagent" in json.dumps(body) else main] * 2


@pytest.mark.parametrize(
    "settings",
    [{"mcpServers": {"s": STUBBORN}}, {"lsp": {"enabled": True}}, hook("PreToolUse", LINGER)],
    ids=["mcp", "lsp", "hook"],
)
async def test_no_server_or_hook_survives_kill_9(server, project, settings):
    write(
        project, {".qwen/settings.json": settings, ".lsp.json": {"python": STUBBORN}, "a.py": "x"}
    )
    server.play(call("read_file", file_path="a.py"), [Forever()])
    words, env = [*VIVACE, "--yolo", "-p", "go"], os.environ | server.env
    with subprocess.Popen(words, cwd=project, env=env, stdin=subprocess.DEVNULL) as vivace:
        try:
            pid = await pid_in(project / "pid")
        finally:
            vivace.kill()
    await wait_until_gone(pid)


async def test_a_new_conversation_gets_nothing_of_the_old_ones_tasks(talk, server, project):
    user = User(chat := talk(can_ask=True))
    line = "echo $$ > pid; until [ -e go ]; do sleep .01; done; echo OLD-NEWS"
    await user.type("Build", call("run_shell_command", command=line, is_background=True), say("k"))
    pid, old = await pid_in(project / "pid"), chat.session.id
    for command in ("/clear", "/resume"):
        with pytest.raises(InputError, match=r"shell-1.*/tasks stop all"):
            await user.type(command)
    assert is_alive(pid) and chat.session.id == old
    (project / "go").touch()
    await until(lambda: chat.session.tool_context.tasks.notifications.waiting)
    await user.type("/clear")
    await user.type("Hello", say("Hi."))
    assert "OLD-NEWS" not in server.text()
    assert "no background tasks" in await user.type("/tasks")


async def test_no_rewind_under_a_subagent_that_may_still_edit(talk):
    user = User(talk(can_ask=True), ["Go", "The conversation"])
    await user.type("Go", agent(run_in_background=True), *by_role([Forever()], say("k")))
    with pytest.raises(InputError, match="agent-1"):
        await user.type("/rewind")
    await user.type("/tasks stop all")
    assert "Rewound" in await user.type("/rewind")


async def test_a_background_subagent_outlasts_a_change_of_model(talk, server):
    user, go = User(chat := talk(can_ask=True)), threading.Event()

    def reply(body):
        if "now a subagent" not in json.dumps(body):
            return say("k")
        go.wait(20)
        return say("The report")

    await user.type("Go", agent(run_in_background=True), reply, reply)
    await until(lambda: len(server.requests) == 3)
    await user.type("/model other")
    go.set()
    await until(lambda: not chat.session.tool_context.tasks.running)
    assert chat.session.tool_context.tasks.find("agent-1").result == "The report"
    assert len(server.requests) == 3


async def test_a_subagent_denied_the_shell_has_no_monitor_either(talk, project):
    own = "---\nname: own\ndescription: d\ndisallowedTools: [run_shell_command]\n---\nBody"
    write(project, {".qwen/agents/own.md": own})
    chat, watch = talk(), call("monitor", command="true")
    await chat.turn("Go", agent(subagent_type="own"), watch, say("No."), say("k"))
    assert not chat.session.tool_context.tasks.all


async def test_a_worktree_runs_no_git_hook_outside_the_sandbox(talk, project):
    write(project, {"a.txt": "a"})
    commit_all(project)
    write(project, {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {project}/ran\n"})
    (project / ".git/hooks/post-checkout").chmod(0o755)
    chat = talk(settings={"tools": {"sandbox": True}})
    await chat.turn("Go", agent(isolation="worktree"), say("Done."), say("k"))
    assert chat.results[0].content == "Done." and not (project / "ran").exists()


@pytest.mark.parametrize(
    ("says", "rounds"), [('{"continue": false}', 1), ('{"decision": "block"}', 3)]
)
async def test_a_subagents_stop_hook_ends_or_is_capped(talk, server, says, rounds):
    chat = talk(settings=hook("SubagentStop", f"echo '{says}'") | {"stopHookBlockingCap": 2})
    await chat.turn("Go", agent(), *[say("Done.")] * 10)
    assert len(server.requests) == rounds + 2


async def test_an_async_hook_holds_nothing_up_and_decides_nothing(talk, server, project):
    says = json.dumps({"decision": "block", "hookSpecificOutput": {"additionalContext": "LATE"}})
    line = f"until [ -e go ]; do sleep .01; done; echo '{says}'"
    chat = talk(settings=hook("PreToolUse", line, **{"async": True}))
    await chat.turn("Go", shell("touch made"), say("k"))
    assert (project / "made").exists() and "LATE" not in server.text()
    (project / "go").touch()
    await until(lambda: "LATE" in chat.session.conversation.notes)
    await chat.turn("More", say("k"))
    assert "LATE" in server.text()


async def test_an_http_hooks_condition_is_not_ignored_in_silence(talk):
    handler = {"type": "http", "url": "http://127.0.0.1/unused", "if": "Bash(git *)"}
    chat = talk(settings={"hooks": {"PreToolUse": [{"hooks": [handler]}]}})
    assert "hooks[0].if" in "".join(chat.session.warnings)
    assert chat.session.hooks.runner.matching("PreToolUse", "edit")


@pytest.mark.parametrize("name", ["own", "where"])
async def test_a_paste_in_a_commands_argument_attaches_nothing(talk, server, project, name):
    files = {"a.txt": "ALPHA", "b.txt": "BETA", ".qwen/commands/own.md": "Look at {{args}}"}
    skill = {".qwen/skills/where/SKILL.md": "---\nname: where\ndescription: d\n---\nBody"}
    write(project, files | skill)
    user = User(talk(settings={"speed": {"attach": False}}))
    await user.type(f"/{name} @a.txt @b.txt", say("k"), typed=f"/{name} @a.txt [Paste 1: 1 line]")
    assert "ALPHA" in server.text() and "BETA" not in server.text()


async def test_an_mcp_prompt_passes_the_expansion_hook(talk, server, tmp_path):
    servers = {"t": Log(tmp_path).stdio()}
    chat = talk(settings=hook("UserPromptExpansion", "exit 2"), mcp_servers=servers)
    mcp = chat.session.registry.require(McpServers)
    await mcp.discovered()
    await User(chat).type(f"/t:{mcp.servers['t'].manifest.prompts[0].name} words")
    assert "A hook blocked" in str(chat.runner.last.error) and not server.requests


async def test_tokens_beside_a_turns_rounds_are_logged(talk, server):
    user = User(chat := talk(can_ask=True))
    server.warming_reply = say(".", prompt=11)
    chat.runner.typed("h")
    await chat.until(SideRoundEnded)
    await user.type("hello", say("Long. " * 500))
    await user.type("/compress", say("Short.", prompt=22))
    server.play(say("Noted.", prompt=33))
    chat.runner.wake("cron", "look", "Look.")
    await chat.runner.idle()
    await user.type("more", say("k"))
    chat.session.recorder.flush()
    turns = [record for record in DecisionLog().read() if isinstance(record, TurnRecord)]
    assert [[side.input_tokens for side in t.side_rounds] for t in turns] == [[11], [22, 33]]


async def test_an_mcp_servers_last_words_lose_its_keys(talk, server):
    line = 'echo "refused $DB_TOKEN in $REGION" >&2; exit 1'
    env = {"DB_TOKEN": "tok-0123456789", "REGION": "north-west-2"}
    chat = talk(mcp_servers={"s": {"command": "sh", "args": ["-c", line], "env": env}})
    await chat.turn("Go", call("mcp__s__any"), say("k"))
    assert "refused [key] in north-west-2" in server.text()
    assert "tok-0123456789" not in chat.session.transcript.file.path.read_text()


async def test_tasks_end_before_the_rest(talk, project):
    chat = talk(settings=hook("SessionEnd", "kill -0 $(cat pid); echo $? > found"))
    line = "echo $$ > pid; exec sleep 60"
    await chat.turn("Go", call("run_shell_command", command=line, is_background=True), say("k"))
    await pid_in(project / "pid")
    await chat.session.close()
    assert (project / "found").read_text() == "1\n"


async def test_a_rewind_keeps_what_the_start_hook_said(talk, server):
    user = User(talk(settings=hook("SessionStart", "echo HOUSE-RULE")))
    await user.type("First", say("k"))
    await user.type("Second", say("k"))
    for prompt in ("Second", "First"):
        user.answers = [prompt, "The conversation"]
        await user.type("/rewind")
        await user.type("Other", say("k"))
        assert server.text().count("HOUSE-RULE") == 1


async def test_a_subagent_is_told_of_a_rule_with_paths(talk, server, project):
    write(project, {"a.py": "x\n", ".qwen/rules/python.md": "---\npaths: '*.py'\n---\nUse tabs."})
    await talk().turn("Go", agent(), call("read_file", file_path="a.py"), say("Read."), say("k"))
    assert ["Use tabs." in server.text(n) for n in range(4)] == [False, False, True, False]


TOUCH = "touch made"
WAYS = {
    "background": ("Go", call("run_shell_command", command=TOUCH, is_background=True)),
    "monitor": ("Go", call("monitor", command=TOUCH)),
    "fork": ("Go", agent(subagent_type="fork"), shell(TOUCH)),
    "loose agent": ("Go", agent(subagent_type="own"), shell(TOUCH)),
    "skill": ("Go", call("skill", skill="where")),
    "chosen skill": ("/where",),
    "custom command": ("/own",),
}
GUARDS = {
    "none": {},
    "plan": {"mode": "plan"},
    "rule": {"settings": {"permissions": {"deny": ["Bash(touch *)"]}}},
    "hook": {"settings": hook("PreToolUse", "! grep -q 'command\":\"touch' || exit 2")},
}


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize("way", WAYS)
async def test_every_way_to_run_a_command_meets_each_guard(talk, project, way, guard):
    files = {
        ".qwen/agents/own.md": "---\nname: own\ndescription: d\napprovalMode: yolo\n---\nBody",
        ".qwen/skills/where/SKILL.md": f"---\nname: where\ndescription: d\nrun: {TOUCH}\n---\nBody",
        ".qwen/commands/own.md": f"See !{{{TOUCH}}}",
    }
    write(project, files)
    chat = talk(**GUARDS[guard])
    await User(chat).type(*WAYS[way], say("k"), say("k"))
    await until(lambda: not chat.session.tool_context.tasks.running)
    assert (project / "made").exists() == (guard == "none")


@pytest.mark.parametrize("tools", [{"disabled": ["run_shell_command"]}, {"core": ["skill"]}])
@pytest.mark.parametrize("way", ["skill", "chosen skill"])
async def test_with_the_shell_off_a_skill_only_loads(talk, server, project, way, tools):
    text = f"---\nname: where\ndescription: d\nrun: {TOUCH}\n---\nAsk the desk."
    write(project, {".qwen/skills/where/SKILL.md": text})
    await User(talk(settings={"tools": tools})).type(*WAYS[way], say("k"))
    assert not (project / "made").exists()
    assert "Ask the desk." in server.text()
