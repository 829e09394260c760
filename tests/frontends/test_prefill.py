"""Each front end shows how far a long prefill has come, and says nothing of a short one."""

import threading

from vivace.models.progress import QUIET_S

from support.server import prefill, say
from support.talk import run_vivace

HALF = "Reading the prompt: 50% of 2,000 tokens"


def long_prefill():
    rest = [prefill(done, 2000) for done in (1000, 1100, 1200, 2000)]
    return [prefill(0, 2000), QUIET_S + 1, *rest, *say("Done")]


def test_the_working_line_shows_it_until_the_prompt_is_read(terminal, server):
    read, answered = threading.Event(), threading.Event()
    server.play([prefill(1000, 2000), read, prefill(2000, 2000), answered, *say("Done")])
    screen = terminal()
    screen.send("Go")
    screen.expect(HALF)
    read.set()
    screen.expect_gone(HALF)
    screen.expect("Working")
    answered.set()
    screen.expect("Done")


def test_a_dumb_terminal_gets_a_plain_line(terminal, server):
    server.play(long_prefill())
    screen = terminal(env={"TERM": "dumb"}, ready="Type a message")
    screen.send("Go")
    screen.expect(HALF).expect("Done")
    assert screen.text.count("Reading") == 1 and b"\x1b" not in screen.raw


def test_a_script_on_a_terminal_erases_the_line_before_the_answer(terminal, server):
    read = threading.Event()
    server.play([prefill(1000, 2000), read, *say("Done")])
    screen = terminal("-p", "Go", ready=HALF)
    read.set()
    assert screen.expect("Done").text.strip() == "Done"


def test_a_log_gets_plain_lines_only_for_a_long_prefill(server, project):
    server.play(long_prefill(), [prefill(0, 20), prefill(10, 20), prefill(20, 20), *say("Done")])
    slow, quick = (run_vivace(project, server.env, "Go") for _ in range(2))
    assert (slow.stdout, slow.stderr) == ("Done\n", f"{HALF}\n")
    assert (quick.stdout, quick.stderr) == ("Done\n", "")
