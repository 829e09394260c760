"""The status line, the window's title and the opening line."""

import re
import subprocess
import threading

import pytest
from prompt_toolkit.utils import get_cwidth

from vivace.frontends.terminal.window.status import _fitted
from vivace.workspace.branch import current_branch

from support.files import write
from support.server import say, shell
from support.terminal import ctrl

PRICED = '{"modelPricing": {"m": {"inputPerMillionTokens": 2, "outputPerMillionTokens": 0}}}'
FACTS = ("qwen3-coder", "88% context left", "$0.04")


def git(folder, *words):
    return subprocess.run(
        ["git", *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def project(home, request):
    folder = home.resolve() / getattr(request, "param", "shop")
    folder.mkdir()
    git(folder, "init", "-b", "fix-tax")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    return folder


def status(t):
    return t.text.splitlines()[-1]


def test_the_status_line_says_where_you_are(styled_terminal, look, server, home):
    write(home, {".vivace/settings.json": PRICED})
    server.play(say("Hello.", prompt=20_000))
    t = styled_terminal()
    assert status(t) == "  auto · ~/shop (fix-tax) · m"
    t.send("Hi")
    t.expect("1 round")
    assert re.fullmatch(
        r"  auto · ~/shop \(fix-tax\) · m · \d\d% context left · ~\$0.04\d\d", status(t)
    )
    assert t.screen.title == "shop · Vivace"


def test_with_no_price_there_is_no_cost(terminal, server):
    server.play(say("Hello."))
    t = terminal("-i", "Hi")
    assert status(t.expect("1 round")).endswith("% context left")


@pytest.mark.parametrize(
    ("folder", "width", "expected"),
    [
        ("~/code/shop", 70, " · ~/code/shop (fix-tax) · qwen3-coder · 88% context left · $0.04"),
        ("~/code/shop", 60, " · ~/code/shop (fix-tax) · qwen3-coder · 88% context left"),
        ("~/code/shop", 50, " · ~/code/shop (fix-tax) · qwen3-coder"),
        ("~/code/shop", 34, " · …/shop (fix-tax) · qwen3-coder"),
        ("~/code/shop", 24, " · shop · qwen3-coder"),
        ("~/code/shop", 16, " · qwen3-coder"),
        (
            "/srv/customers/northern/region/code/shop",
            68,
            " · …/code/shop (fix-tax) · qwen3-coder · 88% context left · $0.04",
        ),
        ("/", 30, " · / (fix-tax) · qwen3-coder"),
    ],
)
def test_a_narrow_window_drops_the_last_items_first(folder, width, expected):
    assert _fitted(folder, "fix-tax", FACTS, width) == expected


@pytest.mark.parametrize("width", range(15, 120, 7))
def test_long_and_wide_names_leave_room_for_the_model(width):
    text = _fitted("/a/" + "宽" * 40, "feature/" + "x" * 80, FACTS, width)
    assert " · qwen3-coder" in text and get_cwidth(text) <= width


def test_the_branch_follows_a_checkout_here_or_elsewhere(terminal, project):
    t = terminal()
    t.send("!git switch -qc by-command")
    t.expect("(by-command) · m")
    git(project, "switch", "-c", "team/elsewhere")
    t.expect("(team/elsewhere) · m")


def test_the_branch_of_a_subfolder_a_worktree_and_a_detached_head(project, tmp_path):
    (project / "src").mkdir()
    git(project, "worktree", "add", "-b", "other", str(tmp_path / "tree"))
    assert [*map(current_branch, (project / "src", tmp_path / "tree", tmp_path))] == [
        "fix-tax",
        "other",
        "",
    ]
    git(project, "switch", "--detach")
    assert current_branch(project) == git(project, "rev-parse", "HEAD")[:7]


def test_the_title_follows_the_turn_and_is_restored(terminal, server):
    go_on = threading.Event()
    server.play([go_on, *shell("touch a")], say("Done."))
    t = terminal("--approval-mode", "default")
    t.send("/rename tax rounding")
    t.until(lambda: t.screen.title == "tax rounding · shop · Vivace").send("Go")
    t.until(lambda: t.screen.title == "Working · tax rounding · shop · Vivace")
    go_on.set()
    t.until(lambda: t.screen.title.startswith("Waiting for you · ")).expect("1. Yes").press("1")
    t.until(lambda: t.screen.title == "tax rounding · shop · Vivace").press(ctrl("d") * 2)
    assert t.exit_code() == 0
    assert t.raw.index(b"\x1b[22;2t") < t.raw.index(b"\x1b]2;")
    assert t.raw.rindex(b"\x1b]2;") < t.raw.index(b"\x1b[23;2t")


def test_the_title_can_be_left_alone(terminal, home):
    write(home, {".qwen/settings.json": '{"ui": {"hideWindowTitle": true}}'})
    t = terminal()
    t.send("/quit")
    assert t.exit_code() == 0
    assert not re.search(rb"\x1b\]2;|\x1b\[2[23];", t.raw)


@pytest.mark.parametrize("project", ["a\x07\x1b[31m\nb"], indirect=True)
def test_names_stay_text(terminal, project):
    (project / ".git/HEAD").write_bytes(b"ref: refs/heads/x\x1b[2J\xff\n")
    t = terminal()
    assert status(t) == "  auto · ~/a\\x07\\x1b[31m b (x\\x1b[2J\ufffd) · m"
    t.until(lambda: t.screen.title == "a\\x07\\x1b[31m b · Vivace")


def test_the_opening_lines_say_what_was_loaded_and_where_help_is(styled_terminal, project):
    skill = "---\nname: lint\ndescription: Runs the linter.\n---\nRun it."
    write(project, {"AGENTS.md": "Use tabs.", ".agents/skills/lint/SKILL.md": skill})
    t = styled_terminal("--trust")
    assert re.match(r"Vivace \S+  /help for commands\n", t.text)
    assert t.text.count("? for keys") == 1
    assert "~/shop · loaded AGENTS.md, 1 skill" in t.text
