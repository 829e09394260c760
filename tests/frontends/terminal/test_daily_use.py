"""Small things that a user meets all day."""

import re

from support.files import write
from support.server import call, say, shell
from support.terminal import ESC, ctrl

WORDS = [f"word{'s' * (number % 7)}{number}" for number in range(28)]


def test_a_prompt_and_output_wrap_between_words(styled_terminal, server, project):
    write(project, {"words": " ".join(WORDS[:9]).upper()})
    server.play(shell("cat words; false"), say("Done."))
    screen = styled_terminal("--yolo", "--no-shortcuts")
    screen.send(" ".join(WORDS))
    prompt, rest = screen.expect("2 rounds").text.split("\n> ", 1)[1].split("\n\n", 1)
    assert prompt.split() == WORDS
    assert all(row.startswith("  word") for row in prompt.split("\n")[1:])
    assert re.findall(r"WORD\w+", rest) == [word.upper() for word in WORDS[:9]]


def test_a_slash_command_is_echoed_once_above_what_it_does(styled_terminal, server, project, home):
    write(home, {".vivace/commands/greet.md": "Greet {{args}}."})
    server.play(say("Hello."))
    screen = styled_terminal()
    screen.send("/approval-mode plan")
    screen.expect("plan · ").send("/greet Ann")
    text = screen.expect("1 round").text
    assert re.search(r"> /approval-mode plan\n\n.*plan(.|\n)*> /greet Ann\n\nHello", text)
    assert text.count("Ann") == 1


def test_a_diff_has_no_blank_context_at_its_edges(styled_terminal, server, project):
    write(project, {"a.py": "import os\n\n\ndef f():\n    return 1\n\n\n\nx = 2\n"})
    edit = call("edit", file_path="a.py", old_string="return 1", new_string="return 3")
    server.play(call("read_file", file_path="a.py"), edit, say("Done."))
    screen = styled_terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    assert (
        "+1 -1\n     4    def f():\n     5 -      return 1\n     5 +      return 3\n\nDone."
    ) in screen.expect("3 rounds").text


def test_the_menu_and_help_begin_with_common_commands(styled_terminal):
    screen = styled_terminal()
    screen.press("/")
    common = ["model", "resume", "clear", "diff", "review", "rewind"]
    assert re.findall(r"(?m)^. /(\w+)", screen.expect("1-6 of").text) == common
    screen.send(ctrl("u") + "/help")
    assert re.findall(r"(?m)^/(\w+) ", screen.expect("/vim").text)[:6] == common


def test_a_refusal_shows_the_users_whole_reason_and_nothing_meant_for_the_model(terminal, server):
    server.play(shell("touch a"), shell("touch b"))
    screen = terminal("--approval-mode", "default", "--no-shortcuts")
    screen.send("Go")
    choice = re.search(r"(\d)\. No, and", screen.expect("No, and").wait(0.7).text)[1]
    screen.press(choice)
    screen.wait(0.7).send(" ".join(WORDS))
    screen.expect("? Shell touch b").wait(0.7).press(ESC)
    live = screen.expect("Stopped").text
    screen.send("/quit")
    screen.exit_code()
    for text in (live, terminal("-c").expect("Stopped").text):
        assert f"touch a refused You said: {' '.join(WORDS)} ✗" in " ".join(text.split())
        assert "The user" not in text
    assert "The user declined this call, and said: word0" in str(server.requests[-1])
