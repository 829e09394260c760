import json
import os
import subprocess
import threading
import time

import pytest

from support.files import write
from support.server import Forever, call, chunk, say, shell
from support.talk import VIVACE, run_vivace

FORMATS = ("-o", "stream-json", "--input-format", "stream-json")


class Client:
    def __init__(self, child):
        self.child = child

    def send(self, kind, **fields):
        print(json.dumps({"type": kind, **fields}), file=self.child.stdin, flush=True)

    def until(self, kind):
        return next(m for m in map(json.loads, self.child.stdout) if m["type"] == kind)

    def control(self, subtype, **fields):
        self.send("control_request", request_id="1", request={"subtype": subtype, **fields})
        return self.until("control_response")["response"]

    def say(self, content):
        self.send("user", message={"role": "user", "content": content})

    def decide(self, **response):
        request_id = self.until("control_request")["request_id"]
        self.send("control_response", response={"request_id": request_id, "response": response})


@pytest.fixture
def client(server, project):
    words = ("--approval-mode=default", "--exclude-tools=Bash(mkdir *)", "--max-tool-calls=1")
    with subprocess.Popen(
        [*VIVACE, *FORMATS, *words, "--include-partial-messages"],
        cwd=project,
        env=os.environ | server.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as child:
        yield Client(child)
        child.kill()


def test_the_client_decides_each_call_and_each_turn_has_its_own_budget(client, server, project):
    client.control("initialize")
    for name, response in {
        "a": {"behavior": "allow"},
        "b": {"behavior": "deny", "message": "Not today"},
        "c": {"behavior": "allow", "updatedInput": {"command": "touch changed"}},
        "d": {"behavior": "allow", "updatedInput": {"command": "mkdir denied"}},
    }.items():
        server.play(shell(f"touch {name}"), say(name))
        client.say("Go")
        client.decide(**response)
        result = client.until("result")
        assert (result["result"], len(result["permission_denials"])) == (name, name in "bd")
    assert sorted(os.listdir(project)) == ["a", "changed"]
    assert "Not today" in server.text()


@pytest.mark.parametrize("closes", [False, True])
def test_a_client_that_is_silent_or_gone_has_refused(client, server, project, closes):
    client.control("initialize", timeout={"canUseTool": 600_000 if closes else 50})
    server.play(shell("touch a"), say("ok"))
    client.say("Go")
    if closes:
        client.child.stdin.close()
    assert (client.until("result")["result"], os.listdir(project)) == ("ok", [])


def test_an_interrupt_costs_only_the_turn(client, server):
    server.play([chunk(reasoning_content="Hm"), Forever()], say("ok"))
    client.say("Go")
    client.until("stream_event")
    client.control("interrupt")
    assert client.until("result")["is_error"]
    assert client.control("continue_last_turn")["response"]["accepted"]
    assert client.until("result")["result"] == "ok"
    client.child.stdin.close()
    assert client.child.wait(10) == 0


def test_controls_take_effect(client, server, project):
    client.control("set_model", model="other")
    client.control("set_permission_mode", mode="yolo")
    assert client.control("set_permission_mode", mode=[])["subtype"] == "error"
    assert "model" in client.control("supported_commands")["response"]["commands"]
    assert client.control("get_context_usage")["response"]["totalTokens"] > 0
    server.play(shell("touch a"), say("ok"))
    client.say([{"type": "text", "text": "One"}, {"type": "text", "text": "two"}])
    client.until("result")
    assert (server.requests[0]["model"], os.listdir(project)) == ("other", ["a"])
    assert server.text(0).endswith("One\ntwo")


def test_a_broken_line_is_named(server, project):
    done = run_vivace(project, server.env, *FORMATS, stdin='\n{"type": "user"}\n')
    assert (done.returncode, "Line 2" in done.stderr) == (1, True)


def test_an_untrusted_folder_cannot_redirect_a_session(client, server, project):
    write(project, {".qwen/settings.json": {"security": {"auth": {"baseUrl": server.url}}}})
    assert "--trust" in client.control("initialize")["error"]
    assert client.child.wait(10) == 52


def test_a_subagent_runs_in_the_background_and_reports_with_the_next_message(client, server):
    may_report = threading.Event()

    def model(body):
        if "You are now a subagent" in body["messages"][1]["content"]:
            return [may_report, *say("Found three.")]
        return say("Started.")

    client.control("initialize")
    task = {"description": "Count", "prompt": "Count them.", "run_in_background": True}
    server.play(call("agent", **task), model, model)
    client.say("Go")
    assert client.until("result")["result"] == "Started."
    may_report.set()
    while "completed" not in (client.say("/tasks") or client.until("result")["result"]):
        time.sleep(0.01)
    server.play(say("Three."))
    client.say("How many?")
    assert client.until("result")["result"] == "Three."
    assert "<result>Found three.</result>" in server.requests[-1]["messages"][-1]["content"]
