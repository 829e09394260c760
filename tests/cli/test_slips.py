import pytest

from vivace.cli.flags import is_subcommand, parse
from vivace.cli.slips import MistypedCommandError
from vivace.cli.subcommands import SUBCOMMANDS
from vivace.core.errors import VivaceError

from support.server import say
from support.talk import run_vivace


def test_help_prints_the_help_and_sends_nothing(styled_terminal, server):
    shown = styled_terminal("help", ready="usage: vivace")
    assert shown.exit_code() == 0
    assert all(f"\n  {name} " in shown.text for name in SUBCOMMANDS)
    assert shown.text.index("--resume") < shown.text.index("--json-schema")
    assert server.requests == []


@pytest.mark.parametrize("name", [*SUBCOMMANDS, "mcp add"])
def test_help_for_a_subcommand_is_its_own(project, name):
    done = run_vivace(project, {}, "help", *name.split())
    assert (done.returncode, done.stdout.split()[:3]) == (0, ["usage:", "vivace", name.split()[0]])


def test_a_slip_is_answered_with_the_right_spelling(styled_terminal, server):
    shown = styled_terminal("doctr", ready="Did you mean `vivace doctor`?")
    assert shown.exit_code() == 2
    assert "vivace-pdoctr" in "".join(shown.text.split())
    assert server.requests == []


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("version", "vivace --version"),
        ("verison", "vivace --version"),
        ("resume", "vivace --resume"),
        ("resume --last", "vivace --resume"),
        ("resume 0199a213-81c0", "vivace --resume 0199a213-81c0"),
        ("login", "vivace -i /auth"),
        ("Doctor", "vivace doctor"),
        ("doctr --try-model", "vivace doctor"),
        ("-d doctr", "vivace doctor"),
        ("stat --since 7d", "vivace stats"),
        ("hlep", "vivace help"),
        ("hepl mcp", "vivace help mcp"),
        ("help doctr", "vivace help doctor"),
        ("mpc list", "vivace mcp list"),
        ("mccp add db true", "vivace mcp add db true"),
        ("import cluade", "vivace import claude"),
        ("import claude code", "vivace import claude"),
        ("consnet codex yes", "vivace consent codex yes"),
        ("completions zsh", "vivace completion zsh"),
        ("completion bsah", "vivace completion bash"),
        ("completion powershell", "only for bash, zsh, fish"),
    ],
)
def test_a_command_is_not_sent_as_a_prompt(line, meant):
    assert not is_subcommand(line.split())
    with pytest.raises(MistypedCommandError, match=meant):
        parse(line.split())


@pytest.mark.parametrize(
    "line",
    [
        *"hello hi test fix map most what unit state start logic helm imports thanks".split(),  # noqa: SIM905
        "help me fix this",
        "help me",
        "help doctor the photos",
        "import the csv module",
        "import code",
        "content",
        "completion is broken",
        "version the schema",
        "resume the upload",
        "doctr is a typo",
        "-p help",
        "-p doctr",
        "-i version",
        "-- help",
        "-c continue",
        "-o json status",
        "-y continue",
        "--yolo status",
        "--max-session-turns 3 init",
        "-m m help",
    ],
)
def test_a_prompt_is_still_a_prompt(line):
    assert not is_subcommand(line.split())
    flags = parse(line.split())
    assert line.endswith(flags.prompt or flags.prompt_interactive)


@pytest.mark.parametrize("line", ["help -y", "help -c", "import --yolo", "completion --model=m"])
def test_a_flag_of_a_conversation_makes_a_new_subcommand_a_prompt(line):
    assert not is_subcommand(line.split())
    assert parse(line.split()).prompt == line.split()[0]


@pytest.mark.parametrize("word", ["help", "version", "help mcp"])
def test_with_piped_input_a_lone_word_is_a_prompt(project, server, word):
    server.replies += [say("Gladly.")]
    done = run_vivace(project, server.env, *word.split(), stdin="a traceback")
    assert (done.returncode, done.stdout) == (0, "Gladly.\n")
    assert f"a traceback\\n\\n{word}" in str(server.requests[0])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("--modle", "--model"), ("--contine", "--continue"), ("--mode=plan", "--model")],
)
def test_a_mistyped_flag_gets_a_suggestion(typed, meant):
    with pytest.raises(VivaceError, match=f"did you mean {meant}\\?"):
        parse([typed])


def test_a_subcommand_suggests_its_own_flags(project):
    assert "did you mean --since?" in run_vivace(project, {}, "stats", "--sinse", "7d").stderr
