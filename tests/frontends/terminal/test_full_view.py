"""The full view behind Ctrl+O."""

import signal
import threading

import pytest

from vivace.frontends.terminal.text import lines
from vivace.frontends.terminal.transcript import item_log, items
from vivace.frontends.terminal.transcript.calls import FORGOTTEN, Call
from vivace.frontends.terminal.transcript.items import Answer, Note, Prompt
from vivace.frontends.terminal.transcript.view import View
from vivace.frontends.terminal.window.pager import Pager

from support.files import write
from support.server import call, calls, chunk, ending, say, shell
from support.terminal import DOWN, ESC, UP, ctrl

HOME, END, PAGE_UP, PAGE_DOWN = "\x1b[H", "\x1b[F", "\x1b[5~", "\x1b[6~"
WHEEL_DOWN = "\x1b[<65;10;10M"
FILES = {f"{name}.py": "".join(f"{name}_{n} = {n}\n" for n in range(1, 161)) for name in "abc"}
HINT = "q closes"


def opened(screen):
    screen.press(ctrl("o"))
    return screen.expect(HINT)


def closed(screen, key="q"):
    screen.press(key)
    return screen.until(lambda: not screen.screen.covered).expect_gone(HINT)


def top(screen, keys, text):
    screen.press(keys)
    screen.until(lambda: screen.text.startswith(text))


@pytest.mark.parametrize("key", [ctrl("o"), ESC])
def test_it_reaches_earlier_turns_and_leaves_the_screen_as_it_was(
    styled_terminal, look, server, project, key
):
    write(project, FILES)
    reads = calls(*(("read_file", {"file_path": name}) for name in FILES))
    server.play(
        [chunk(reasoning_content="A quiet thought."), *reads], say("First."), say("Second.")
    )
    screen = styled_terminal(rows=30)
    screen.send("Go")
    screen.expect("2 rounds").send("More")
    screen.expect("1 round").press("a draft")
    before = screen.expect("> a draft").text
    opened(screen).expect("c_160 = 160").expect("Second.").press("/b_77 =\r")
    screen.expect("b_77 = 77").press(HOME)
    screen.expect("A quiet thought.").expect("a_1 = 1")
    look.assert_readable(screen.screen)
    closed(screen, key).until(lambda: screen.text == before)


def test_the_keys_move_through_it(terminal, server):
    server.play(shell("seq 20000"), say("First."), shell("seq 20001 20100"), say("Second."))
    screen = terminal("--yolo", "--no-shortcuts", rows=21)
    screen.send("Go")
    screen.expect("2 rounds").send("More")
    screen.expect("Second.").expect_gone("Working")
    opened(screen).expect("prompt 2 of 2")
    top(screen, "[", "> More")
    top(screen, "[", "> Go")
    top(screen, "/10000\r", "9997\n")
    top(screen, DOWN, "9998\n")
    top(screen, UP * 2, "9996\n")
    top(screen, PAGE_DOWN, "10015\n")
    top(screen, PAGE_UP + WHEEL_DOWN, "9999\n")
    top(screen, "/7777\r", "17774\n")
    top(screen, "n", "7774\n")
    top(screen, "N", "17774\n")
    screen.resize(40, 10)
    screen.until(lambda: screen.text.startswith("17774") and HINT in screen.text.split("\n")[9])
    top(screen, "]", "> More")
    screen.press("/zebra\r")
    screen.expect("no match for zebra").press(END)
    screen.expect("Second.")
    assert len(server.requests) == 4


def test_a_turn_goes_on_behind_it_and_its_keys_answer_nothing(terminal, server, project):
    gate = threading.Event()
    text = [chunk(content="Before.\n\n"), gate, chunk(content="Behind.\n\n")]
    server.play([*text, *shell("touch made")], say("Finished."))
    screen = terminal("--approval-mode", "default")
    screen.send("Go")
    opened(screen.expect("Before."))
    gate.set()
    screen.expect("Behind.").expect("? Shell touch made").expect("A question is waiting")
    screen.wait(1).press("1\r")
    screen.wait(0.6).press(ESC)
    screen.expect("1. Yes").press(ESC)  # as from a key that is held
    assert "1. Yes" in screen.wait(1.5).text and not (project / "made").exists()
    closed(opened(screen)).expect("1. Yes").press("1")
    text = screen.expect("2 rounds").text
    assert [text.count(part) for part in ("Before.", "Behind.", "touch made")] == [1, 1, 1]


def test_a_subagents_work_is_open_while_it_runs_and_afterwards(styled_terminal, server, project):
    write(project, {"a.py": "inside = 1\n"})
    start = call("agent", description="dig", prompt="Dig deep.", run_in_background=False)
    waiting = shell("echo ear''ly; until [ -e go ]; do sleep 0.05; done")
    server.play(start, call("read_file", file_path="a.py"), waiting, say("Report."), say("Over."))
    screen = styled_terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    opened(screen.expect("2 calls")).expect("│ > Dig deep.").expect("│     inside = 1")
    screen.expect("│     early")
    (project / "go").touch()
    screen.expect("│ ✓ Shell").expect("│ Report.").expect("Over.").expect("│     inside = 1")
    assert "inside" not in closed(screen).expect("Over.").text


def test_clear_and_rewind_take_turns_out_of_it(terminal, server):
    server.play(say("Apples."), say("Pears."), say("Plums."))
    screen = terminal()
    for number, prompt in enumerate(("One", "Two"), 1):
        screen.send(prompt)
        screen.expect("1 round", number)
    screen.send("/rewind")
    screen.expect("which prompt?").wait(1).press("\r")
    screen.expect("Rewind what?").wait(1).press("\r")
    text = opened(screen.expect("Rewound")).text
    assert text.count("Apples.") == 1 and "Pears." not in text
    closed(screen).send(ctrl("u") + "/clear")
    screen.wait(1).send("Three")
    text = opened(screen.expect("Plums.")).text
    assert "Plums." in text and "Apples." not in text


def test_a_signal_gives_the_main_screen_back(terminal, server):
    server.play([chunk(content="Hello."), *ending()])
    screen = terminal("-i", "Go").expect("1 round")
    opened(screen).child.send_signal(signal.SIGTERM)
    screen.exit_code()
    assert not screen.screen.covered
    assert screen.raw.rfind(b"\x1b[?1000l") > screen.raw.rfind(b"\x1b[?1000h") > 0


def shown(pager):
    pager.update(40, 10)
    return [lines.text_of(row) for row in pager.visible()]


def test_only_what_is_in_sight_or_matches_is_drawn(monkeypatch):
    view, drawn = View(lambda: 40), []
    for number in range(1_000):
        view.add(Prompt(f"Question {number}"))
        view.add(Answer(f"Answer {number}."))
    monkeypatch.setattr(items, "markdown", lambda text, _: drawn.append(text) or lines.plain(text))
    pager = Pager(view)
    assert shown(pager)[-1] == "Answer 999."
    assert pager.search("answer 500.") and "Answer 500." in shown(pager)
    assert len(drawn) < 12


def test_a_search_finds_words_that_a_row_ends_between():
    view = View(lambda: 40)
    for text in ("x" * 32 + " needle thread", *"abcdefghij"):
        view.add(Note(text))
    shown(pager := Pager(view))
    assert pager.search("needle thread") and "thread" in shown(pager)


def test_an_empty_log_can_be_moved_through():
    pager = Pager(View(lambda: 40))
    assert shown(pager) == []
    pager.scroll(-1), pager.scroll(5), pager.to_prompt(1), pager.jump(to_end=False)
    assert not pager.search("a") and shown(pager) == []


def test_the_oldest_outputs_give_way_and_say_so():
    kept, size = item_log.ItemLog(), item_log.MAX_OUTPUT_CHARS // 4
    for number in range(6):
        kept.add(Call("x" * size, str(number), "Shell", "", "done"))
    assert [item.text == FORGOTTEN for item, _ in kept.entries()] == [True] * 2 + [False] * 4
