"""However the window is resized, each word is in it or in its scrollback once."""

import re
import shutil
import threading
import time

import pytest

from support.server import chunk, ending, say, shell
from support.terminal import ctrl
from support.tmux import Tmux

SIZES = [(70, 30), (45, 30), (120, 30), (61, 22), (90, 26), (52, 30)]
# The user's own lines. With many, the live area is at the bottom of a full window.
each_place = pytest.mark.parametrize("own_lines", [0, 50], ids=["top", "bottom"])


def numbered(prefix, count):
    return [f"{prefix}{number:03}" for number in range(count)]


def found(prefix, text):
    return re.findall(rf"{prefix}\d{{3}}", text)


@pytest.fixture
def tmux(server, project):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    started = []

    def start(*words, own_lines=0):
        server.warming_reply = say(".")
        before = f"seq -f own%03g 0 {own_lines - 1}" if own_lines else ":"
        started.append((Tmux(project, server.env, *words, before=before), own_lines))
        return started[-1][0].expect(" · m")

    yield start
    for window, own_lines in started:
        text = window.text
        window.close()
        assert found("own", text) == numbered("own", own_lines)
        assert text.count("Vivace 0") == 1


def resize_often(window, holds):
    """Resizes the window step by step. After each, the redrawn text must come to hold."""
    for size in SIZES:
        window.resize(*size)
        time.sleep(0.3)  # tmux tells the program at most four times a second
        window.until(holds)


@each_place
def test_while_an_answer_streams(tmux, server, own_lines):
    words, resized = numbered("word", 400), threading.Event()
    steps = [step for word in words for step in (chunk(content=f"{word} "), 0.008)]
    server.play([*steps, resized, *ending()])
    window = tmux(own_lines=own_lines).press("Go\r").expect("word030")
    for columns in range(96, 48, -4):  # as when an edge is dragged
        window.resize(columns, 30)
    resize_often(window, lambda text: text.count("Working") == 1)
    resized.set()
    text = window.expect("1 round").text
    assert found("word", text) == words
    assert "Working" not in text and text.count("> Go") == 1


@each_place
def test_while_an_answer_pauses_in_a_paragraph_and_in_a_table(tmux, server, own_lines):
    words, cells, steps = (
        numbered("word", 35),
        numbered("cell", 30),
        [threading.Event() for _ in "ab"],
    )
    table = "\n\n|a|b|\n|-|-|\n" + "".join(f"|{cell}|{'so on ' * 14}|\n" for cell in cells)
    server.play(
        [chunk(content=" ".join(words)), steps[0], chunk(content=table), steps[1], *ending()]
    )
    window = tmux(own_lines=own_lines).press("Go\r").expect(words[-1])
    window.resize(58, 30).until(lambda text: found("word", text) == words)
    steps[0].set()
    window.resize(100, 30).expect(cells[-1])
    resize_often(window, lambda text: text.count(cells[-1]) == 1)
    steps[1].set()
    text = window.expect("1 round").text
    assert (found("word", text), found("cell", text)) == (words, cells)


@each_place
@pytest.mark.parametrize("gap", [" ", "宽"], ids=["narrow", "wide"])
def test_over_a_long_draft(tmux, server, own_lines, gap):
    words = numbered("word", 45)
    server.play(say("Fine"))
    window = tmux(own_lines=own_lines).press(gap.join(words)).expect(words[-1])
    resize_often(window, lambda text: found("word", text) == words)
    assert found("word", window.press("\r").expect("1 round").text) == words


@each_place
def test_while_a_command_prints(tmux, server, project, own_lines):
    lines = "seq -f 'row%03g" + " and so on" * 8 + "' 0 3"
    (project / "print.sh").write_text(f"{lines}; until [ -e go ]; do sleep 0.05; done")
    server.play(shell("sh print.sh"), say("Fine"))
    window = tmux("--yolo", own_lines=own_lines).press("Go\r").expect("row003")
    resize_often(window, lambda text: found("row", text) == numbered("row", 4))
    (project / "go").touch()
    assert found("row", window.expect("2 rounds").text) == numbered("row", 4)


@each_place
def test_while_a_question_is_open(tmux, server, own_lines):
    server.play(shell("touch " + " ".join(numbered("name", 10))))
    window = tmux("--approval-mode", "default", own_lines=own_lines).press("Go\r").expect("1. Yes")
    resize_often(window, lambda text: text.count("1. Yes") == 1)
    text = window.press("\x1b").expect("Stopped").text
    assert "1. Yes" not in text and text.count("> Go") == 1


@each_place
def test_while_the_menu_is_open(tmux, own_lines):
    window = tmux(own_lines=own_lines).press("/").expect("❯ /model").resize(50, 30)
    resize_often(window, lambda text: text.count("> /") == text.count("❯ /model") == 1)


@each_place
def test_while_the_full_view_is_open(tmux, server, own_lines):
    words = numbered("word", 60)
    server.play(say(" ".join(words)))
    window = tmux(own_lines=own_lines).press("Go\r").expect("1 round").press(ctrl("o"))
    window.expect("q closes").resize(64, 26).press("q")
    window.until(lambda text: "q closes" not in text and " · m" in text)
    resize_often(window, lambda text: found("word", text) == words and text.count("1 round") == 1)


def test_after_the_screen_was_cleared(tmux):
    words = numbered("word", 30)
    window = tmux().press(ctrl("l") + " ".join(words)).expect(words[-1])
    resize_often(window, lambda text: found("word", text) == words)


def test_a_terminal_that_only_cuts_its_rows_keeps_every_finished_line(styled_terminal, server):
    words, draft, resized = numbered("word", 60), numbered("draft", 30), threading.Event()
    answer = "\n".join(numbered("line", 8)) + "\n" + " ".join(words)
    server.play([chunk(content=answer), resized, *ending()])
    t = styled_terminal()
    t.send("Go")
    t.expect(words[-1]).press("宽".join(draft))
    t.expect(draft[-1]).resize(40, 200)
    resized.set()
    t.expect("1 round").until(lambda: found("draft", t.text) == draft)
    assert found("line", t.text) == numbered("line", 8)
    assert t.text.count(words[0]) == t.text.count(words[-1]) == 1


def test_resizing_while_an_editor_is_open_erases_nothing(terminal, server, project):
    (project / "edit.sh").write_text("touch open; until [ -e go ]; do sleep 0.05; done; echo x >$1")
    server.play(say("Fine"))
    t = terminal(env={"VISUAL": "sh edit.sh"})
    t.send("Go")
    t.expect("1 round").press(ctrl("x"))
    t.until((project / "open").exists).resize(60, 200)
    (project / "go").touch()
    assert "1 round" in t.expect("> x").text


def test_a_window_of_any_size_keeps_the_draft(terminal, server):
    server.play(say("Fine"))
    t = terminal()
    for keys in ("?", ctrl("u") + "/", ctrl("u") + "some 宽 words " * 9):
        t.press(keys)
        for size in [(1, 1), (2, 30), (3, 2), (12, 3), (200, 1), (80, 200)]:
            t.resize(*size)
            t.wait(0.05)
    t.send("")
    t.expect("Fine")
    assert "some 宽 words " * 8 in server.text() and b"Traceback" not in t.raw
