import signal
import termios
import threading
from pathlib import Path

import pytest

from vivace.store.prompts import PromptLog

from support.files import write
from support.server import Forever, Status, call, chunk, ending, say, shell
from support.talk import assert_valid
from support.terminal import ESC, SHIFT_TAB, UP, ctrl

SKILL = "---\nname: pods\ndescription: Lists.\nrun: echo alpha\npostExecution: {%s: true}\n---\n"


def last_prompt(server):
    """The first prompt of the last conversation, without the facts that precede it."""
    content = server.requests[-1]["messages"][1]["content"]
    return content.partition("Working folder")[2].partition("\n\n")[2]


def test_an_answer_streams_and_the_turn_ends_with_its_figures(terminal, server, project):
    write(project, {"a.py": "x = 1\n"})
    continue_turn = threading.Event()
    rest = "half.\n\n- List<T>\n- two\n\n```python\nx = 1\n```\nEnd"
    server.play(
        [chunk(content="**First** "), continue_turn, *say(rest, prompt=20_000, cached=15_000)]
    )
    t = terminal()
    t.send("Explain a.py")
    t.expect("First")
    continue_turn.set()
    t.expect("1 round").expect("% context left")
    assert "> Explain a.py\n  Attached a.py\n\nFirst half.\n\n• List<T>\n• two\n" in t.text
    assert "\n\npython\nx = 1\n\nEnd\n" in t.text


def test_output_is_shown_live_and_a_result_before_the_next_round(terminal, server, project):
    server.play(shell("echo ear''ly; until [ -e go ]; do sleep 0.01; done; seq 100"), [Forever()])
    t = terminal("--yolo")
    t.send("Go")
    t.expect("  early")
    (project / "go").touch()
    t.expect("96 earlier lines")
    assert "\n    50\n" not in t.text
    t.press(ctrl("o"))
    t.expect("\n    50\n").press(ctrl("o"))
    t.expect_gone("\n    50\n")
    t.press(ESC)
    t.expect("Stopped")
    assert server.hung_up.wait(5)


@pytest.mark.parametrize(
    ("keys", "is_written"), [("\r", True), ("1", True), (ESC, False), (UP + "\r", False)]
)
def test_an_approval_shows_the_diff(terminal, server, project, keys, is_written):
    write(project, {"a.txt": "old\n"})
    server.play(call("edit", file_path="a.txt", old_string="old", new_string="new"), say("Done"))
    t = terminal("--approval-mode", "default")
    t.send("Change a.txt")
    t.expect("1 -  old\n     1 +  new").expect("Edit a.txt?")
    t.press(keys)
    if UP in keys:
        t.expect("What should be done instead?").wait(1).press("\r")
    t.expect("Done" if is_written else "Stopped").expect_gone("Edit a.txt?")
    assert (project / "a.txt").read_text() == ("new\n" if is_written else "old\n")


def test_keys_meant_for_a_message_do_not_answer_an_approval(terminal, server, project):
    continue_turn = threading.Event()
    server.play([continue_turn, *shell("touch marker")])
    t = terminal()
    t.send("Go")
    t.press("wait ")
    t.expect("> wait")
    continue_turn.set()
    t.expect("? Shell touch marker")
    t.press("1\r")
    t.expect("Run this command?")
    assert not (project / "marker").exists()


def test_enter_steers_ctrl_q_queues_and_up_takes_back(terminal, server):
    continue_turn = threading.Event()
    server.play([chunk(content="Hm"), continue_turn, *shell("true")], say("First"), say("Second"))
    t = terminal()
    t.send("Go")
    t.expect("Hm").press("latr" + ctrl("q"))
    t.expect("Waiting (Up edits): latr").press(UP)
    t.expect("> latr").press("\x7fer" + ctrl("q") + "left\r")
    t.expect("Waiting", 2)
    continue_turn.set()
    t.expect("Second")
    assert [r["messages"][-1]["content"] for r in server.requests[1:]] == ["left", "later"]


def test_a_cancelled_summary_vanishes(terminal, server, project):
    write(project, {".qwen/skills/pods/SKILL.md": SKILL % "resultIsTerminal"})
    summary = [chunk(content="You have\n\none pod\n\nnamed"), Forever()]
    server.play(call("skill", skill="pods"), summary, say("Sure"))
    t = terminal("--yolo")
    t.send("What pods do I have?")
    t.expect("  alpha").expect("named").expect("Summarizing").send("Next")
    t.expect("Sure")
    assert "You have" not in t.text + server.text()
    assert "  alpha" in t.text
    assert_valid(server.requests)


def test_enter_after_a_skip_asks_for_the_summary(terminal, server, project):
    write(project, {".qwen/skills/pods/SKILL.md": SKILL % "skipLlmRound"})
    server.play(call("skill", skill="pods"), say("One pod"))
    t = terminal("--yolo")
    t.send("What pods do I have?")
    t.expect("Enter for a summary").send("")
    t.expect("One pod")
    assert server.requests[1]["messages"][-1]["role"] == "tool"


def test_ctrl_y_tries_a_failed_turn_again(terminal, server):
    server.play(Status(400, "Not now"), say("Now"))
    t = terminal()
    t.send("Go")
    t.expect("400: Not now").press(ctrl("y"))
    t.expect("\nNow\n")
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize(
    ("keys", "prompt"),
    [
        ("one\ntwo\\\rthree\x1b[13;2ufour", "one\ntwo\nthree\nfour"),
        ("See \x1b[200~a\r\nb\x1b[201~ now", "See a\nb now"),
        ("bad \udcff", "bad �"),
        ("你好 wrong" + ctrl("w") + "世界", "你好 世界"),
    ],
)
def test_editing(terminal, server, keys, prompt):
    server.play(say("Fine"))
    t = terminal()
    t.send(keys)
    t.expect("Fine")
    assert last_prompt(server) == prompt


def test_a_large_paste_folds_to_one_line_and_is_sent_whole(terminal, server):
    text = "\n".join(f"row {n}" for n in range(500))
    server.play(say("Fine"))
    t = terminal()
    t.press(f"\x1b[200~{text}\x1b[201~")
    t.expect("> [Paste 1: 500 lines]").send("")
    t.expect("Fine")
    assert last_prompt(server) == text


def test_history_lasts_and_can_be_searched(terminal, server):
    server.play(*[say("Fine")] * 3)
    t = terminal()
    for number, prompt in enumerate(["about apples", "about pears"], 1):
        t.send(prompt)
        t.expect("1 round", number)
    t = terminal()
    t.press(UP)
    t.expect("> about pears").press(ctrl("u") + ctrl("r") + "appl")
    t.expect("> about apples").send("\r")
    t.expect("Fine")
    assert last_prompt(server) == "about apples"


def test_the_external_editor_writes_the_prompt(terminal):
    t = terminal(env={"VISUAL": "sed -i s/draft/final/"})
    t.press("a draft" + ctrl("x"))
    t.expect("> a final")


def test_vim_keys(terminal, home):
    write(home, {".qwen/settings.json": {"general": {"vimMode": True}}})
    t = terminal()
    t.press("one two" + ESC)
    t.read(0.2)
    t.press("0dwA three")
    t.expect("> two three")


def test_paths_and_commands_complete(terminal, project):
    write(project, {"src/billing/invoice.py": "", "src/other.py": ""})
    t = terminal()
    t.press("See @blinv")
    t.expect("src/billing/invoice.py").press("\t")
    t.expect("> See @src/billing/invoice.py").press(ctrl("u") + "/qui")
    t.expect("/quit").press("\t\r")
    assert t.exit_code() == 0


def test_shift_tab_changes_the_mode_and_tells_the_model(terminal, server):
    server.play(say("Fine"))
    t = terminal()
    t.press(SHIFT_TAB * 2)
    t.expect("plan · ").send("Go")
    t.expect("Fine")
    assert "Plan mode is on" in server.text()


def test_escape_sequences_never_reach_the_terminal(terminal, server, project):
    evil = "\x1b]52;c;ZXZpbA==\x07\x1b[2J\x9b2J"
    write(project, {"a.txt": evil})
    thought = chunk(reasoning_content=evil)
    server.play(
        [thought, *shell(f"cat a.txt - # {evil}")], Status(500, evil), say(f"{evil} &#27;[2J End")
    )
    t = terminal("--yolo")
    t.send("show a.txt")
    t.expect("0 rounds").send("Go")
    t.expect("2 rounds").press(ctrl("o"))
    t.read(0.2)
    assert not any(part in t.raw for part in (b"\x1b]52", b"\x1b[2J", "\x9b".encode(), b"\x07"))


def test_a_narrow_terminal_wide_characters_and_resizing(terminal, server):
    continue_turn = threading.Event()
    server.play(
        [
            chunk(content="宽字符" * 30 + "\n\nmiddle"),
            continue_turn,
            chunk(content=" end"),
            *ending(),
        ]
    )
    t = terminal(columns=40, env={"NO_COLOR": "1"})
    t.send("Go")
    t.expect("middle").resize(60, 200)
    continue_turn.set()
    t.expect("1 round")
    assert (t.text.count("宽"), t.text.count("middle"), t.text.count(" · m")) == (30, 1, 1)
    assert {cell.fg for row in t.screen.buffer.values() for cell in row.values()} == {"default"}


def test_a_folder_that_grants_something_is_asked_about_once(terminal, project):
    write(project, {".qwen/settings.json": {"tools": {"approvalMode": "yolo"}}})
    t = terminal(ready="Do you trust this folder?")
    t.press("2")
    t.expect("yolo · ")
    terminal(ready="yolo · ")


@pytest.mark.parametrize(
    "way", ["/exit\r", ctrl("c") * 2, ctrl("d") * 2, signal.SIGTERM, signal.SIGHUP]
)
def test_every_way_out_restores_the_terminal(terminal, way):
    t = terminal()
    t.press(way) if isinstance(way, str) else t.child.send_signal(way)
    assert t.exit_code() == 0
    assert termios.tcgetattr(t.theirs) == t.modes
    for undone, done in (
        (b"?2004l", b"?2004h"),
        (b"?25h", b"?25l"),
        (b"?2026l", b"?2026h"),
        (b"?7h", b"?7l"),
    ):
        assert t.raw.rfind(undone) >= t.raw.rfind(done)


def test_an_encoding_without_our_characters_gets_substitutes(terminal, server):
    server.play(shell("echo █"), say("a █ b"))
    t = terminal(env={"PYTHONIOENCODING": "ascii"}, ready="auto")
    t.send("Go")
    t.expect("a ? b")


def test_keys_pressed_during_start_up_are_drawn_and_kept(terminal, server):
    server.play(say("Fine"))
    t = terminal(ready="Vivace")
    t.press("earlx\x7fy 你好\rand more")
    t.expect("Fine").expect("> and more")
    assert last_prompt(server) == "early 你好"
    assert t.text.count("> ") == 2


def test_a_line_typed_before_the_first_paint_is_sent(terminal, server):
    server.play(say("Fine"))
    t = terminal(ready="")
    t.send("At once")
    t.expect("Fine")
    assert last_prompt(server) == "At once"


def test_early_keys_do_not_answer_the_question_of_trust(terminal, project):
    write(project, {".qwen/settings.json": {"tools": {"approvalMode": "yolo"}}})
    t = terminal(ready="Vivace")
    t.press("2")
    t.expect("Do you trust this folder?").press(" things")
    t.expect("> 2 things").press(ctrl("t") + "1")
    t.expect("auto · ").expect("> 2 things")


def test_a_dumb_terminal_gets_whole_lines_and_no_escape_sequences(terminal, server, project):
    server.play(shell("touch marker"), say("**Made** it \x1b[2J"))
    t = terminal(env={"TERM": "dumb"}, ready="Type a message")
    t.send("Go")
    t.expect("1. Yes").send("1")
    t.expect("Made it").expect("2 rounds").press(ctrl("d"))
    assert t.exit_code() == 0
    assert (project / "marker").exists()
    assert b"\x1b" not in t.raw


def test_a_first_prompt_may_be_given_and_what_was_loaded_is_named(terminal, server, project):
    write(project, {"AGENTS.md": "Use tabs."})
    server.play(say("Fine"))
    terminal("-i", "Hello", columns=200).expect(f"{project} · loaded AGENTS.md").expect("Fine")
    assert last_prompt(server) == "Hello"


def test_stored_prompts_of_version_1_come_back(terminal, project):
    file = PromptLog(project).file
    fixture = Path(__file__).parents[1] / "fixtures/prompts-v1.jsonl"
    write(file.parent, {file.name: fixture.read_bytes()})
    t = terminal()
    t.press(UP)
    t.expect("> Fix it\n  and test it")


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
def test_a_bug_in_a_command_is_reported(terminal, server, tmp_path, term):
    bug = "import vivace.commands.reports as r; r.table = lambda _: 1 / 0"
    write(tmp_path, {"bug/sitecustomize.py": bug})
    server.play(say("Still here."))
    t = terminal(env={"PYTHONPATH": str(tmp_path / "bug"), "TERM": term}, ready="")
    t.send("/status")
    t.expect("Vivace hit a fault of its own. ZeroDivisionError")
    t.send("Hello")
    assert "Traceback" not in t.expect("Still here.").text
