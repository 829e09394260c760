import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import pytest

from support.files import write
from support.real_model import real_model  # noqa: F401
from support.server import Forever, Status, call, chunk, say, shell
from support.talk import VIVACE, run_vivace


@pytest.fixture
def vivace(server, project):
    return lambda *words, env={}, **fields: run_vivace(project, server.env | env, *words, **fields)


def test_only_the_last_answer_is_printed(vivace, server):
    server.play([chunk(content="Let me see."), *shell("echo 42")], say("It is 42."))
    done = vivace("-y", "-p", "Work it out")
    assert (done.returncode, done.stdout, done.stderr) == (0, "It is 42.\n", "")
    assert server.headers[0]["Authorization"] == "Bearer test-key"


@pytest.mark.parametrize(
    ("words", "stdin", "prompt"),
    [
        (["two", "words"], None, "two words"),
        ([], "piped\n", "piped"),
        (["-p", "Explain"], "\ufeffpiped\r\n", "piped\n\nExplain"),
        (["bad \udcff"], "worse \udcfe", "worse �\n\nbad �"),
    ],
)
def test_the_prompt_comes_from_words_and_piped_input(vivace, server, words, stdin, prompt):
    server.play(say("ok"))
    assert vivace(*words, stdin=stdin).returncode == 0
    assert server.text().endswith(f"\n\n{prompt}")


def test_flags_beat_the_environment_which_beats_the_settings(vivace, server, home):
    auth = {"baseUrl": server.url, "apiKey": "from-file"}
    write(home, {".qwen/settings.json": {"model": {"name": "file"}, "security": {"auth": auth}}})
    server.play(*[say("ok")] * 3)
    vivace("hi", env=dict.fromkeys(server.env, ""))
    vivace("hi")
    vivace("hi", "-m", "flag", "--openai-api-key", "from-flag")
    assert [request["model"] for request in server.requests] == ["file", "m", "flag"]
    assert [h["Authorization"][7:] for h in server.headers] == [
        "from-file",
        "test-key",
        "from-flag",
    ]


def test_a_skipped_round_prints_the_result(vivace, server, project):
    write(project, {"a.cfg": "size = 3\n"})
    assert vivace("show a.cfg").stdout == "size = 3\n"
    server.play(call("read_file", file_path="a.cfg"), say("Retold"))
    assert vivace("--no-shortcuts", "show a.cfg").stdout == "Retold\n"


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ([], False),
        (["--yolo"], True),
        (["--allowed-tools", "Bash(touch *),Read"], True),
        (["-y", "--exclude-tools", "Bash"], False),
    ],
)
def test_what_needs_approval_is_refused(vivace, server, project, words, runs):
    server.play(shell("touch marker"), say("ok"))
    assert vivace(*words, "-p", "Go").returncode == 0
    assert (project / "marker").exists() is runs


@pytest.mark.parametrize(
    ("words", "env", "replies", "code", "said"),
    [
        ([], {}, [], 1, "no prompt"),
        (["--nonsense"], {}, [], 1, "--nonsense"),
        (["-p", "a", "b"], {}, [], 1, "another prompt"),
        (["-y", "--approval-mode", "plan", "a"], {}, [], 1, "cannot be used"),
        (["hi"], {"OPENAI_MODEL": "", "OPENAI_API_KEY": ""}, [], 1, "--local"),
        (["hi"], {"OPENAI_BASE_URL": "localhost:80"}, [], 52, "base URL"),
        (["hi"], {}, [Status(401, {"error": {"message": "Who?"}})], 1, "401: Who?"),
        (["hi", "-y", "--max-session-turns", "1"], {}, [shell("true")], 53, "1 round"),
        (["hi", "--allowed-tools", "Bash(ls"], {}, [], 52, "Bash(ls"),
    ],
)
def test_a_failure_has_one_clear_message_and_its_exit_code(
    vivace, server, words, env, replies, code, said
):
    server.play(*replies)
    done = vivace(*words, env=env)
    assert (done.returncode, done.stdout) == (code, "")
    assert said in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_reply_that_is_always_cut_is_a_failure(vivace, server, home):
    write(
        home,
        {
            ".vivace/settings.json": {
                "model": {"generationConfig": {"maxRetries": 1, "retryInitialDelayMs": 0}}
            }
        },
    )
    server.play(*[[chunk(content="half")]] * 2)
    done = vivace("hi")
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 2)


def test_piped_input_has_a_limit(vivace):
    done = vivace(stdin="x" * (8 * 2**20 + 1))
    assert (done.returncode, "8 MiB" in done.stderr) == (42, True)


def test_an_untrusted_folder_cannot_redirect_the_run(vivace, server, project):
    write(project, {".qwen/settings.json": {"security": {"auth": {"baseUrl": server.url}}}})
    done = vivace("hi")
    assert (done.returncode, "--trust" in done.stderr, server.requests) == (52, True, [])
    server.play(say("ok"))
    assert vivace("hi", "--trust", env={"OPENAI_BASE_URL": ""}).stdout == "ok\n"


def test_a_character_that_the_output_cannot_encode_gets_a_substitute(vivace, server):
    server.play(say("a █ b"))
    assert vivace("hi", env={"PYTHONIOENCODING": "cp1252"}).stdout == "a ? b\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run(server, project, number):
    server.play([Forever()])
    with subprocess.Popen(
        [*VIVACE, "hi"], cwd=project, env=os.environ | server.env, stdin=subprocess.DEVNULL
    ) as child:
        while not server.requests:
            time.sleep(0.01)
        child.send_signal(number)
        assert child.wait(10) == 130


def test_nothing_heavy_is_imported_for_a_simple_turn(server, project):
    skill = "---\nname: pods\ndescription: Lists pods. Use when: asked.\n---\nList them."
    write(project, {".vivace/skills/pods/SKILL.md": skill})
    server.play(say("ok"))
    code = "import sys, vivace.cli; vivace.cli.run_command(['hello']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=project,
        env=os.environ | server.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("ok\n")
    heavy = "rich prompt_toolkit yaml dotenv pathspec tree_sitter pydantic numpy difflib "
    heavy += "mcp acp opentelemetry websockets jsonschema vivace.frontends.wire"
    assert not set(heavy.split()) & set(done.stdout.split())
    assert "Lists pods. Use when: asked." in str(server.requests[0])
    not_in_use = """cli.completion config.save features.web_search foreign frontends.terminal
        importing.notices measure.stats permissions.shell.parsing permissions.shell_judge
        session.resume shortcuts.checks store.transcript_reading tools.draft"""
    assert not {f"vivace.{name}" for name in not_in_use.split()} & set(done.stdout.split())


def test_the_terminal_is_imported_without_what_only_a_turn_needs():
    code = "import sys, vivace.frontends.terminal.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    drawing = """dialogs.approvals dialogs.picker dialogs.questions diffs farewell
        text.highlighting window.full_view"""
    later = "commands.history commands.review foreign permissions.shell.parsing session.resume"
    names = [*later.split(), *(f"frontends.terminal.{name}" for name in drawing.split())]
    assert all(find_spec(f"vivace.{name}") for name in names)
    assert not {"rich", "pygments", "yaml", *(f"vivace.{name}" for name in names)} & set(loaded)


@pytest.mark.real_model
@pytest.mark.timeout(900)
def test_a_real_turn_on_the_smallest_model(project, home, real_model):  # noqa: F811
    sampling = {"samplingParams": {"temperature": 0, "max_tokens": 40}}
    write(home, {".vivace/settings.json": {"model": {"generationConfig": sampling}}})
    done = run_vivace(
        project, {}, "--local", str(real_model), "-p", "What is the capital of France?", timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert "Paris" in done.stdout
