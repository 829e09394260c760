import json
import os
import signal
import sys
from pathlib import Path

import pytest

from vivace.config.grants import project_grants
from vivace.core.errors import ConfigError
from vivace.core.events import HeldBack, Notice
from vivace.features.lsp import server as language_server
from vivace.features.lsp.servers import LanguageServers

from support.processes import wait_until_gone
from support.server import call, calls, say
from support.talk import run_vivace

LIBRARY = 'import os\n\n\ndef greet():\n    """Says hello."""\n'
PYLSP = f"echo $$ >> pid; exec {sys.executable} -m pylsp"
STAGED = f"exec {sys.executable} -P {Path(__file__).parents[2]}/support/staged_language_server.py"
ON = {"lsp": {"enabled": True, "diagnosticsMs": 20_000}}
READ = call("read_file", file_path="lib.py")
SYMBOLS = {"operation": "documentSymbol", "filePath": "lib.py"}


def configure(project, line=PYLSP, **fields):
    entry = {"command": "sh", "args": ["-c", line], "startupTimeout": 40_000, **fields}
    (project / ".lsp.json").write_text(json.dumps({"python": entry}))
    (project / "lib.py").write_text(LIBRARY)


def edit(old, new):
    return call("edit", file_path="lib.py", old_string=old, new_string=new)


def assert_ended(project):
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "pid").read_text()), 0)


async def ask(one, **arguments):
    await one.turn("go", call("lsp", **arguments), say("ok"))
    return one.results[-1]


async def test_questions_to_a_real_server(talk, project):
    configure(project)
    for name in ("use 你.py", "denied.py"):
        (project / name).write_text("from lib import greet\ngreet()\n")
    one = talk(settings=ON | {"permissions": {"deny": ["Read(denied.py)"]}})
    at = {"filePath": "use 你.py", "line": 2, "character": 1}
    assert (await ask(one, operation="goToDefinition", **at)).content == "lib.py:4:5 def greet():"
    references = (await ask(one, operation="findReferences", **at)).content
    assert "use 你.py:2:1 greet()" in references and "denied" not in references
    assert "Says hello." in (await ask(one, operation="hover", **at)).content
    assert "function greet" in (await ask(one, **SYMBOLS)).content
    unused = "lib.py:1:1 warning: 'os' imported but unused"
    assert (await ask(one, operation="diagnostics", filePath="lib.py")).content == unused
    assert unused in (await ask(one, operation="workspaceDiagnostics")).content
    assert "refused" in (await ask(one, operation="workspaceSymbol", query="g")).error.message
    assert (await ask(one, **SYMBOLS | {"filePath": "denied.py"})).error.code == "denied"
    assert (await ask(one, **SYMBOLS | {"filePath": "a.rs"})).error.code == "no_server"
    assert "needs line" in (await ask(one, operation="hover", filePath="lib.py")).error.message
    (project / "lib.py").write_text("\n" + LIBRARY)
    assert (await ask(one, operation="goToDefinition", **at)).content.startswith("lib.py:5:5")


async def test_only_new_diagnostics_ride_with_an_edit(talk, server, project):
    configure(project)
    one = talk(settings=ON)
    await ask(one, operation="diagnostics", filePath="lib.py")
    await one.turn("go", READ, edit("import os", "print(missing)\nimport os"), say("ok"))
    sent = server.requests[-1]["messages"][-1]["content"]
    assert "lib.py:1:7 error: undefined name 'missing'" in sent and "unused" not in sent
    await one.turn("go", edit("hello", "hi"), say("ok"))
    assert "reports" not in server.requests[-1]["messages"][-1]["content"]


async def test_a_diagnostic_that_quotes_a_secret_is_held_back(talk, server, project):
    configure(project)
    token = "ghp_" + "a1" * 18
    (project / "lib.py").write_text("# one\n")
    one = talk(settings=ON | {"speed": {"attach": False}})
    change = {"file_path": "lib.py", "old_string": "# one", "new_string": f"print({token})"}
    end = await one.turn("go", calls(("edit", change), ("finish", {"answer": "Early."})), say("ok"))
    assert "1 new problem in lib.py, held back" in server.text() and token not in server.text()
    assert end.answer == "ok"
    assert one.of(HeldBack)[0].names == ("the diagnostics of lib.py",)


async def test_an_edit_waits_only_until_the_deadline(talk, project):
    configure(project, "exec sleep 600", startupTimeout=600_000)
    one = talk(settings={"lsp": {"enabled": True, "diagnosticsMs": 50}})
    await one.turn("go", READ, edit("hello", "hi"), say("ok"))
    assert one.results[-1].content.startswith("Updated")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"line": "echo no licence >&2"}, "has exited. no licence"),
        ({"line": "exec sleep 600", "startupTimeout": 100}, "did not answer initialize"),
        ({"command": "./missing"}, "cannot start"),
    ],
)
async def test_a_server_that_does_not_start(talk, project, fields, cause):
    configure(project, **fields)
    one = talk(settings=ON)
    assert cause in (await ask(one, **SYMBOLS)).error.message
    await one.turn("go", READ, edit("hello", "hi"), edit("hi", "hey"), say("ok"))
    assert [cause in notice.text for notice in one.of(Notice)] == [True]


async def test_a_server_that_hangs_is_ended(talk, project, monkeypatch):
    configure(project)
    one = talk(settings=ON)
    await ask(one, **SYMBOLS)
    os.kill(int((project / "pid").read_text()), signal.SIGSTOP)
    monkeypatch.setattr(language_server, "REQUEST_SECONDS", 0.1)
    await one.turn("go", call("lsp", **SYMBOLS), call("lsp", **SYMBOLS, limit=1), say("ok"))
    assert all("did not answer" in result.error.message for result in one.results[1:])
    await one.session.registry.require(LanguageServers).close()
    assert_ended(project)


async def test_a_death_is_seen_though_a_child_holds_the_pipe(talk, project):
    configure(project, "sleep 600 & echo $! > pid; read line; exit 1", startupTimeout=600_000)
    assert "has exited" in (await ask(talk(settings=ON), **SYMBOLS)).error.message
    await wait_until_gone(int((project / "pid").read_text()))


def test_the_flag_starts_a_server_that_ends_with_vivace(server, project):
    configure(project)
    server.play(call("lsp", **SYMBOLS), say("ok"))
    done = run_vivace(project, server.env, "--experimental-lsp", "--trust", "-p", "go")
    assert (done.stdout, done.stderr) == ("ok\n", "") and "function greet" in server.text()
    assert_ended(project)


async def test_an_untrusted_folder_starts_nothing(talk, project):
    configure(project, trustRequired=False)
    assert [g.description for g in project_grants(project)] == [".lsp.json sets language servers"]
    assert (await ask(talk(settings=ON, trust=False), **SYMBOLS)).error.code == "unknown_tool"


async def test_a_bad_entry_is_named(talk, project):
    configure(project, args="--stdio")
    with pytest.raises(ConfigError, match=r"\.lsp\.json: python: .*args"):
        talk(settings=ON)


@pytest.mark.parametrize("mode", ["unversioned", "versioned"])
async def test_a_later_report_counts_and_drops_an_early_answer(talk, server, project, mode):
    configure(project, f"{STAGED} {mode}")
    one = talk(settings={"lsp": {"enabled": True, "diagnosticsMs": 2_000}})
    await one.turn("go", READ, call("lsp", **SYMBOLS), say("ok"))
    change = "edit", {"file_path": "lib.py", "old_string": "hello", "new_string": "wrong"}
    end = await one.turn("go", calls(change, ("finish", {"answer": "Early."})), say("Late."))
    assert end.answer == "Late." and "lib.py:1:1 error: Wrong type" in server.text()


async def test_silence_after_a_clean_report_is_no_failure(talk, project):
    configure(project, f"{STAGED} unversioned")
    one = talk(settings={"lsp": {"enabled": True, "diagnosticsMs": 50}})
    check = {"operation": "diagnostics", "filePath": "lib.py"}
    assert (await ask(one, **check)).content == "Nothing found."
    (project / "lib.py").write_text("# still clean\n")
    result = await ask(one, **check)
    assert not result.error and "no change" in result.content


async def test_a_report_after_the_wait_goes_with_the_next_results(talk, server, project):
    configure(project, f"{STAGED} late")
    one = talk(settings=ON)
    await one.turn("go", READ, edit("hello", "wrong"), call("lsp", **SYMBOLS), say("ok"))
    assert ["Wrong type" in json.dumps(sent) for sent in server.requests[-2:]] == [False, True]
