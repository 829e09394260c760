import re
from pathlib import Path

import pytest

import vivace
from vivace.commands.doctor.files import SUPPORTED_VARIABLES

from support.files import write
from support.server import Status, call, say, shell
from support.talk import run_vivace
from support.user import User


def test_it_names_what_is_unsupported_or_slow(home, project, server):
    settings = {"tools": {"codeModeOnly": True}, "speed": {"attach": False}}
    write(home, {".qwen/settings.json": settings, ".qwen/workflows/a.js": ""})
    write(
        project, {"QWEN.md": "word " * 800, ".qwen/settings.json": {"proxy": "http://127.0.0.1:1"}}
    )
    server.play(say("OK"))
    done = run_vivace(project, server.env | {"QWEN_ODD": "hidden", "PATH": ""}, "doctor")
    for text in (
        *("settings.json: tools.codeModeOnly", "The variable QWEN_ODD", ".qwen/workflows"),
        *("not trusted", "sets proxy", f"m at {server.url} answered in", "rg is not installed"),
        "These flags, which are ignored: --channel, --experimental-skills, ",
        *("1,000  QWEN.md", "Switched off: speed.attach.", "Nothing is broken."),
    ):
        assert text in done.stdout
    assert (done.returncode, len(server.requests), "hidden" in done.stdout) == (0, 1, False)
    assert len(server.text()) < 50


def test_it_names_each_broken_settings_file_and_sends_nothing(home, project, server):
    write(
        home,
        {".qwen/settings.json": "{\n\n?}", ".vivace/settings.json": {"speed": {"lookMs": "x"}}},
    )
    done = run_vivace(project, server.env, "doctor")
    for text in ("settings.json:3: ", "speed.lookMs", "2 things to mend."):
        assert text in done.stdout
    assert (done.returncode, server.requests) == (1, [])


def test_it_goes_on_past_broken_files_and_hides_the_key(project, server):
    write(project, {".qwen/commands/a.toml": "\n=", ".qwen/skills/b/SKILL.md": "---\nname: b"})
    server.play(Status(401, {"error": {"message": "test-key is wrong"}}))
    done = run_vivace(project, server.env, "doctor")
    for text in ("a.toml:2: ", "SKILL.md:1: ", "[key] is wrong", "3 things", "The first request"):
        assert text in done.stdout
    assert (done.returncode, "test-key" in done.stdout + done.stderr) == (1, False)


def test_it_runs_no_hook_and_no_mcp_server(home, project, server):
    hooks = [{"hooks": [{"type": "command", "command": "touch ran"}]}]
    settings = {
        "hooks": {"SessionStart": hooks, "SessionEnd": hooks},
        "mcpServers": {"s": {"command": "touch", "args": ["ran"]}},
    }
    write(home, {".qwen/settings.json": settings})
    server.play([0.5, *say("OK")])
    assert run_vivace(project, server.env, "doctor").returncode == 0
    assert list(project.iterdir()) == []


async def test_the_command_reads_the_log(talk):
    user = User(talk())
    await user.type("Hello", say("Hi.", prompt=2000, cached=500))
    assert "Cache hits in the last week: 25%." in await user.type("/doctor", say("OK"))
    assert len(user.talk.messages) == 2


def test_it_knows_every_variable_that_is_used():
    source = "".join(path.read_text() for path in Path(vivace.__file__).parent.rglob("*.py"))
    used = set(re.findall(r'"(QWEN_[A-Z_]*[A-Z])"', source))
    assert used - SUPPORTED_VARIABLES == {"QWEN_OAUTH"}  # which is read only to be refused


def repeat_result(**counts):
    return lambda body: say(f"It is {body['messages'][-1]['content']}.", **counts)


def test_it_tries_a_call_its_result_and_the_cache(project, server):
    server.play(say("OK"), call("read_code", card="blue"), repeat_result(prompt=6000, cached=5000))
    done = run_vivace(project, server.env, "doctor", "--try-model", "--model", "other")
    for text in ("calls a tool", "reads the call's result", "held 5,000 of 6,000"):
        assert text in done.stdout
    short, first, second = server.requests
    assert (done.returncode, short["model"], len(short["tools"])) == (0, "other", 1)
    assert "read_file" in str(first["tools"]) and len(server.text(1)) > 4096 * 4
    assert second["messages"][:2] == first["messages"]


CALL, OK = call("read_code", card="blue"), say("OK")


def refusal(status, message):
    return Status(status, {"error": {"message": message}})


@pytest.mark.parametrize(
    ("replies", "advice", "is_broken"),
    [
        ([refusal(401, "No.")], "came from OPENAI_API_KEY", True),
        ([refusal(402, "No.")], "account's credit", True),
        ([refusal(429, "No.")], "Wait a minute", True),
        ([refusal(500, "No.")], "the server's", True),
        ([refusal(400, "m does not support that")], "--enable-auto-tool-choice", True),
        ([OK, refusal(400, "maximum context length is 4096")], "contextWindowSize to 4096", True),
        ([OK, say("I cannot."), OK], "it said 'I cannot.'. Choose a model", True),
        ([OK, shell("touch ran"), OK], "it called run_shell_command", True),
        ([OK, CALL, say("What result?"), OK], "shows tool results", True),
        ([OK, CALL, repeat_result(), OK], "Nothing was cached", False),
        ([OK, CALL, repeat_result(), say("OK", cached=90)], "The cache works", False),
    ],
)
async def test_it_says_what_to_change(replies, advice, is_broken, talk, project, server):
    user = User(talk())
    user.talk.session.config.env["OPENAI_API_KEY"] = (
        user.talk.session.models.primary.endpoint.api_key
    )
    said = await user.type("/doctor model", *replies)
    assert advice in said and ("Nothing is broken" not in said) == is_broken
    assert not server.replies and not (project / "ran").exists()


def test_it_names_the_nearest_model(project, server):
    server.models = ["coder-7b", "other"]
    server.play(refusal(404, "No such model."))
    done = run_vivace(project, server.env, "doctor", "-m", "coder7b")
    assert "does not list coder7b. The nearest names are: coder-7b" in done.stdout


def test_it_finds_a_window_that_is_smaller_than_vivace_thinks(project, server):
    server.documents["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4096}]}
    server.play(OK)
    done = run_vivace(project, server.env, "doctor")
    for text in ("contextWindowSize to 4096", "OLLAMA_CONTEXT_LENGTH", 'quirks to "ollama"'):
        assert text in done.stdout
    assert done.returncode == 1
