import pytest

from vivace.cli.flags import parse
from vivace.cli.options import options_from
from vivace.core.errors import VivaceError

from support.talk import run_vivace


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--yolo=true", "go"], {"yolo": True, "prompt": "go"}),
        (["-y", "false", "go"], {"yolo": False, "prompt": "go"}),
        (["-y", "--no-yolo"], {"yolo": False}),
        (["--chat-recording=false"], {"chat_recording": False}),
        (["--chat-recording", "go"], {"chat_recording": True, "prompt": "go"}),
        (["--outputFormat", "json", "-m=x"], {"output_format": "json", "model": "x"}),
        (["--add-dir", "a,b", "c", "-p", "go"], {"include_directories": ["a", "b", "c"]}),
        (["--fallback-model", "a", "--fallback-model=b"], {"fallback_model": "a,b"}),
        (["--max-wall-time", "1.5h"], {"max_wall_time": 5400}),
        (["--max-tool-calls", "-1"], {"max_tool_calls": -1}),
        (["-p", "- a list"], {"prompt": "- a list"}),
        (["--", "review", "--yolo"], {"prompt": "review --yolo", "yolo": False}),
        (["review this"], {"prompt": "review this"}),
        (["--channel", "CI", "--no-debug", "go"], {"prompt": "go", "notices": []}),
        (["-d", "go"], {"prompt": "go", "debug": True, "notices": []}),
        (
            ["--openai-logging"],
            {"notices": ["Vivace has no --openai-logging, and goes on without it."]},
        ),
    ],
)
def test_the_forms_that_scripts_use(words, expected):
    flags = parse(words)
    assert {name: getattr(flags, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--yolo=maybe", "true or false"),
        ("review 12", "no subcommand review"),
        ("-y mcp list", "before any flag"),
        ("--max-wall-time 500ms", "a second or more"),
        ("--max-tool-calls -2", "from 0 up"),
        ("--json-fd 3 --json-file f", "--json-fd cannot"),
        ("--json-schema {} --acp", "--json-schema cannot"),
        ("--input-format stream-json", "need --output-format"),
    ],
)
def test_what_would_be_misread_is_refused(line, said):
    with pytest.raises(VivaceError, match=said):
        parse(line.split())


def test_the_choice_of_model_gets_its_flags():
    flags = parse(["--auth-type", "anthropic", "--insecure"])
    choice = options_from(flags, None, can_ask=False).choice
    assert (choice.auth_type, choice.is_insecure) == ("anthropic", True)


def test_mcp_alone_lists_and_a_verb_says_what_it_lacks(project):
    assert "No MCP servers" in run_vivace(project, {}, "mcp").stdout
    assert "add takes a name, then a command" in run_vivace(project, {}, "mcp", "add").stderr
