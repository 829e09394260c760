import json
import logging
import os
import resource
import subprocess
import sys

import pytest

from vivace.store import debug_log

from support.files import write
from support.server import Status, say
from support.talk import VIVACE, run_vivace

# Programs that plant a bug before they run the command or the library.
BUG = """
import os, {module} as module
def broken(*args, **fields):
    raise KeyError("planted " + os.environ["OPENAI_API_KEY"])
module.{name} = broken
"""
IN_A_TURN = BUG.format(module="vivace.models.assembly", name="Assembly.add_text")
COMMAND = "from vivace.cli import main; main()"
LIBRARY = """
import asyncio, logging, vivace
logging.basicConfig(level=logging.DEBUG, format="%(name)s")
async def main():
    async with vivace.Agent() as agent:
        try:
            await agent.run("Go")
        except vivace.VivaceError as error:
            print(error.fault, error)
asyncio.run(main())
"""


@pytest.fixture
def log(home):
    return home / ".vivace/log/debug.log"


@pytest.fixture
def vivace(server, project):
    return lambda *words, env={}: run_vivace(project, server.env | env, *words)


@pytest.fixture
def run(server, project):
    def run(*command, **fields):
        fields |= {"cwd": project, "env": os.environ | server.env, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **fields)

    return run


def test_requests_statuses_and_retries_are_logged_only_with_the_flag(vivace, server, log):
    script = [Status(503, "Loading", {"Retry-After": "0"}), say("Done.")]
    server.play(*script, *script)
    plain = vivace("-p", "Go")
    assert not log.exists()
    debugged = vivace("--debug", "-p", "Go")
    assert (debugged.returncode, debugged.stdout, debugged.stderr) == (0, "Done.\n", plain.stderr)
    text = log.read_text()
    parts = (line.partition(f"POST {server.url}/chat/completions ") for line in text.split("\n"))
    assert [json.loads(body) for _, found, body in parts if found] == server.requests[2:]
    for expected in ("Status 503", "response: Loading", "Traceback", "Retry 1", "Status 200"):
        assert expected in text
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_no_secret_is_logged_even_where_a_body_quotes_it(vivace, server, home, log):
    names = "flag header other listed url query proxy mcp-header mcp-env mcp-arg mcp-flag oauth env"
    secret = {name: f"hidden-{name}-value" for name in names.split()} | {
        "odd": 'hidden-"odd\\-value'
    }
    headers = {"X-Team": secret["header"], "X-Odd": secret["odd"]}
    settings = {
        "model": {"generationConfig": {"customHeaders": headers}},
        "security": {"auth": {"apiKey": secret["other"]}},
        "modelProviders": {"openai": [{"id": "spare", "envKey": "WORK"}]},
        "env": {"WORK": secret["listed"]},
        "mcp": {"allowed": ["none"]},
        "mcpServers": {
            "a": {"httpUrl": server.url, "headers": {"A": f"Bearer {secret['mcp-header']}"}},
            "b": {
                "command": "true",
                "args": ["--api-key", secret["mcp-arg"]],
                "env": {"MY_TOKEN": secret["mcp-env"]},
            },
        },
    }
    tokens = {"version": 1, "servers": {"a": {"tokens": {"access_token": secret["oauth"]}}}}
    files = {"settings": settings, "mcp-oauth-tokens": tokens}
    write(home, {f".vivace/{name}.json": json.dumps(data) for name, data in files.items()})
    url = server.url.replace("//", f"//me:{secret['url']}@") + f"?v=1&key={secret['query']}"
    quoted = " ".join(secret.values())
    server.play(Status(401, {"error": {"message": quoted}}))
    done = vivace(
        *("-d", "-p", f"Repeat {quoted} and db://me:pw@place"),
        *("--openai-base-url", url, "--openai-api-key", secret["flag"]),
        *(
            "--mcp-config",
            json.dumps({"c": {"command": "true", "args": [f"--token={secret['mcp-flag']}"]}}),
        ),
        env={
            "HTTPS_PROXY": f"http://me:{secret['proxy']}@127.0.0.1:{server.server_port}",
            "GITHUB_TOKEN": secret["env"],
        },
    )
    assert done.returncode == 1 and quoted in server.text()
    text = log.read_text()
    assert "Repeat" + " [key]" * len(secret) + " and db://me:[key]@place" in text
    assert "Traceback" in text and "hidden-" not in text


@pytest.mark.parametrize(
    "bug",
    [
        IN_A_TURN,
        BUG.format(module="vivace.cli.options", name="options_from"),
        BUG.format(module="vivace.cli", name="parse"),
    ],
    ids=["turn", "start", "flags"],
)
def test_an_internal_error_names_the_log_that_has_its_traceback(run, server, log, bug):
    server.play(say("Done."))
    done = run(sys.executable, "-c", bug + COMMAND, "-p", "A private prompt")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "KeyError" in done.stderr and str(log) in done.stderr
    text = log.read_text()
    assert "in broken" in text and "planted [key]" in text
    assert "private prompt" not in text and "test-key" not in text
    assert len(server.requests) == (bug == IN_A_TURN)


def test_the_library_writes_no_log_and_emits_no_debug_record(run, server, log):
    server.play(Status(503, "Loading", {"Retry-After": "0"}), say("Done."))
    done = run(sys.executable, "-c", IN_A_TURN + LIBRARY)
    assert done.stdout.startswith("vivace Vivace hit a fault") and "debug.log" not in done.stdout
    assert "vivace" not in done.stderr and not log.exists()


def test_a_log_that_cannot_be_opened_breaks_nothing_and_is_not_named(run, server, log):
    log.mkdir(parents=True)
    server.play(say("Done."), say("Done."))
    done = run(*VIVACE, "--debug", "-p", "Go")
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert done.stderr == f"vivace: {log} is incomplete: Is a directory.\n"
    done = run(sys.executable, "-c", IN_A_TURN + COMMAND, "-p", "Go")
    assert "KeyError" in done.stderr and "debug.log" not in done.stderr


def test_a_disk_that_fills_up_breaks_nothing(run, server, log):
    server.play(say("Done."))
    done = run(
        *(*VIVACE, "--debug", "-p", "Go"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "debug.log is incomplete" in done.stderr and "Traceback" not in done.stderr


def test_a_subcommand_takes_the_flag(vivace, log):
    assert vivace("stats", "--debug", "--since", "never").returncode == 42
    assert "InputError" in log.read_text()


def test_mcp_add_leaves_the_flag_to_the_server(vivace, home, log):
    assert vivace("mcp", "add", "a", "node", "a.js", "--debug").returncode == 0
    assert "--debug" in (home / ".vivace/settings.json").read_text() and not log.exists()


def test_the_log_is_bounded(log, monkeypatch):
    monkeypatch.setattr(debug_log, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(debug_log, "MAX_RECORD_CHARS", 200)
    handler = debug_log.DebugLog()
    for number in range(30):
        handler.handle(logging.makeLogRecord({"msg": f"{'a' * 5000} end {number}"}))
    assert sorted(file.name for file in log.parent.iterdir()) == ["debug.log", "debug.log.1"]
    assert all(file.stat().st_size <= 1000 for file in log.parent.iterdir())
    assert "characters left out]" in log.read_text() and log.read_text().endswith("end 29\n")
