"""Early answers in the other wire formats and front ends, and beside retries, cancels and tasks."""

import json
from contextlib import AsyncExitStack

import pytest

from vivace import Agent
from vivace.core.events import Approval, ApprovalRequested, CallStarted
from vivace.providers.selection import ModelChoice

from support.editor import Editor
from support.server import CUT, call_chunks, calls, say
from support.talk import assert_valid
from support.user import User
from support.wires import REPLIES, prompt_of

PASS, FAIL = (("run_shell_command", {"command": f"sh exit.sh {code}"}) for code in (0, 1))
KEPT, DROPPED = (("finish", {"answer": answer}) for answer in ("KEPT", "DROPPED"))
WRITE = "write_file", {"file_path": "new.txt", "content": "new\n"}


@pytest.fixture(autouse=True)
def script(project):
    (project / "exit.sh").write_text("exit $1\n")


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
async def test_a_held_call_goes_back_with_its_thinking_and_a_result(talk, server, api):
    entry, reply = {"id": "other", "baseUrl": server.url, "envKey": "KEY"}, REPLIES[api]
    settings = {"modelProviders": {api: [entry]}, "env": {"KEY": "k"}}
    t = talk(settings=settings, choice=ModelChoice("other", auth_type=api))
    first, second = reply("", [FAIL, DROPPED], "one"), reply("", [PASS, KEPT], "two")
    assert (await t.turn("fix it", first, second)).answer == "KEPT"
    assert (await t.turn("again", reply("", [KEPT], "three"))).answer == "KEPT"
    await t.turn("thanks", reply("Welcome."))
    before, last = map(prompt_of, server.requests[-2:])
    assert last[: len(before)] == before
    sent = "".join(last)
    assert "signed one" in sent and "signed two" in sent
    use, result = ("tool_use", "tool_result")
    if api != "anthropic":
        use, result = "function_call", "function_call_output"
    assert sent.count(f'"{use}"') == sent.count(f'"{result}"') == 4


async def test_a_retry_forgets_it(talk, server):
    broken = [*call_chunks(0, *PASS), *call_chunks(1, *DROPPED), CUT]
    end = await talk().turn("fix it", broken, calls(PASS), say("Later."))
    assert end.answer == "Later." and "DROPPED" not in json.dumps(server.requests)


async def test_a_declined_call_drops_it(talk):
    t = talk(mode="default", can_ask=True)
    t.send("fix it", calls(WRITE, DROPPED), say("Later."))
    (await t.until(ApprovalRequested)).answer(Approval.DENY)
    await t.runner.idle()
    assert t.runner.last.answer != "DROPPED"


async def test_a_cancel_drops_it_for_good(talk, server):
    t = talk()
    t.send("fix it", calls(("run_shell_command", {"command": "sleep 60; sh exit.sh 0"}), DROPPED))
    await t.until(CallStarted)
    t.runner.cancel()
    await t.runner.idle()
    assert (t.runner.last.outcome, t.runner.last.answer) == ("cancelled", "")
    assert (await t.turn("go on", calls(PASS), say("Later."))).answer == "Later."
    assert_valid(server.requests)


async def test_a_task_that_has_ended_is_read_first(talk):
    waiting = "until test -e go; do sleep 0.01; done; exit 1"
    task = "run_shell_command", {"command": waiting, "is_background": True}
    release = "run_shell_command", {"command": "touch go && sleep 2"}
    end = await talk().turn("fix it", calls(task), calls(release, DROPPED), say("Later."))
    assert end.answer == "Later."


@pytest.mark.parametrize("kind", ["md", "html"])
async def test_an_export_has_only_the_kept_one(talk, project, kind):
    t = talk()
    await t.turn("fix it", calls(FAIL, DROPPED), calls(PASS, KEPT))
    await User(t).type(f"/export {kind}")
    exported = next(project.glob(f"*.{kind}")).read_text()
    assert exported.count("KEPT") == 1 and "DROPPED" not in exported


async def test_an_editor_gets_only_the_kept_one_live_and_on_loading(server, project):
    server.play(calls(FAIL, DROPPED), calls(PASS, KEPT))
    first, second = Editor(None), Editor(None)
    async with AsyncExitStack() as stack:
        await first.start(stack, project, server.env, "--acp", "--yolo")
        await first.new(project)
        await first.prompt("fix it")
    async with AsyncExitStack() as stack:
        await second.start(stack, project, server.env, "--acp", "--yolo")
        await second.agent.load_session(cwd=str(project), session_id=first.id, mcp_servers=[])
    for editor in (first, second):
        assert editor.text == "KEPT" and "DROPPED" not in repr(editor.updates)


async def test_the_library_gets_only_the_kept_one(server, project):
    server.play(calls(FAIL, DROPPED), calls(PASS, KEPT))
    model = {"model": "m", "base_url": server.url, "api_key": "k"}
    async with Agent(
        folder=project, settings={"tools": {"approvalMode": "yolo"}}, **model
    ) as agent:
        events = [event async for event in agent.stream("fix it")]
    assert events[-1].answer == "KEPT" and "DROPPED" not in repr(events)
