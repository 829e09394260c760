import json
import os
import subprocess

import pytest

from vivace.core.events import Notice

from support.processes import pid_in, wait_until_gone
from support.server import say, shell
from support.talk import VIVACE, run_vivace

BLOCK = '{"decision":"block","reason":"no way"}'
PRETTY = json.dumps(json.loads(BLOCK), indent="\t").replace("\n", "\r\n")
APPROVE = '{"hookSpecificOutput":{"decision":{"behavior":"allow"}}}'


def on(command, **fields):
    return [{"hooks": [{"type": "command", "command": command, **fields}]}]


@pytest.fixture
def printing(talk, project):
    """Runs a turn that would make a file, with a hook that prints. It returns the notices."""

    async def run(output, event="PreToolUse", command="cat output", mode="yolo", **fields):
        (project / "output").write_bytes(output if isinstance(output, bytes) else output.encode())
        chat = talk(mode=mode, settings={"hooks": {event: on(command, **fields)}})
        await chat.turn("go", shell("touch made"), say("ok"))
        return "\n".join(notice.text for notice in chat.of(Notice))

    return run


@pytest.mark.parametrize(
    "output",
    [
        f"checking\n{BLOCK}\n",
        f"{BLOCK}\ndone",
        f"[guard] {{ checking... {BLOCK}\rdone",
        f'{{"level":"info","message":"hi"}}\n{BLOCK}\n{{"decision":"allow"}}',
        f"\ufeffchecking\r\n\ufeff{PRETTY}\r\n",
        f"\x1b[1m{BLOCK[:11]}\x1b[0m{BLOCK[11:]}",
        '{"Decision":" BLOCK","Reason":"no way"}',
        '{"decision":"block","reason":["no way"],"continue":"maybe"}',
        '{"decision":"block","reason":"no way\n\\ud83d"}',
        '{"decision":"no","hook_specific_output":{"permissionDecision":"Deny"},"reason":"no way"}',
        '{"permissionDecision":"deny","permissionDecisionReason":"no way"}',
    ],
)
async def test_a_block_counts_however_it_is_printed(printing, project, server, output):
    await printing(output)
    assert not (project / "made").exists() and "no way" in server.text()


@pytest.mark.parametrize(
    "output",
    [
        'log\n{"decision":"reject"}',
        '{"decision":false}',
        '{"hookSpecificOutput":{"permissionDecision":"never"}}',
        '{"hookSpecificOutput":{"behavior":"deny"}}',
        '{"action":"block","systemMessage":""}',
        '{"ok": false}',
        "log\n{'decision': 'block'}",
        'log\n{"decision":"block","reason":"a "quote""}',
        "BLOCKED: not here",
        BLOCK.encode("utf-16"),
    ],
)
async def test_a_decision_that_is_not_understood_is_told_of(printing, project, output):
    assert "Going on" in await printing(output) and (project / "made").exists()


async def test_a_decision_on_standard_error_is_told_of(printing):
    assert "standard error" in await printing(BLOCK, command="cat output >&2")


@pytest.mark.parametrize("command", ["cat", "echo checked", "echo '{\"level\": 1}'; echo {}"])
async def test_a_log_is_no_answer(printing, project, command):
    assert not await printing("", command=command) and (project / "made").exists()


async def test_an_approval_in_a_log_line_approves_nothing(printing, project):
    told = await printing(f"checking echo\n{APPROVE}", "PermissionRequest", mode="default")
    assert "does not count" in told and not (project / "made").exists()


async def test_a_prompt_is_blocked_after_a_log_line(printing, server):
    await printing(f"checking\n{PRETTY}", "UserPromptSubmit")
    assert not server.requests


@pytest.mark.parametrize("output", ['{"name": "shop"}', f"Hooks print {BLOCK}"])
async def test_context_may_hold_json(printing, server, output):
    await printing(output, "UserPromptSubmit")
    assert output in server.requests[0]["messages"][-1]["content"]


def with_hook(home, event, line):
    (home / ".vivace").mkdir(exist_ok=True)
    (home / ".vivace/settings.json").write_text(json.dumps({"hooks": {event: on(line)}}))


async def test_what_a_finished_hook_leaves_running_outlives_the_run(server, project, home):
    waiting = "for _ in $(seq 600); do [ -e go ] && break; sleep 0.1; done"
    with_hook(home, "Stop", f"({waiting}; echo $$ > pid) &")
    server.play(say("ok"))
    assert run_vivace(project, server.env, "-p", "go").stdout == "ok\n"
    (project / "go").touch()
    assert await pid_in(project / "pid")


async def test_a_running_hook_ends_when_vivace_is_killed(server, project, home):
    with_hook(home, "UserPromptSubmit", "sleep 600 & sleep 0.5; echo $! > pid; wait")
    words, env = [*VIVACE, "-p", "go"], os.environ | server.env
    with subprocess.Popen(words, cwd=project, env=env, stdin=subprocess.DEVNULL) as vivace:
        left = await pid_in(project / "pid")
        vivace.kill()
    await wait_until_gone(left)
