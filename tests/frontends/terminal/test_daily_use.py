"""Small things that a user meets all day."""

import re
import signal

import pytest

from vivace.frontends.terminal.text import lines

from support.files import write
from support.server import Forever, call, call_chunks, say, shell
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


def test_vims_mode_is_shown_and_enter_after_escape_sends(styled_terminal, server, home):
    write(home, {".vivace/settings.json": {"general": {"vimMode": True}}})
    server.play(say("Fine."))
    screen = styled_terminal()
    screen.expect("INSERT").press(f"one two{ESC}")
    screen.expect("NORMAL").press("0v")
    screen.expect("VISUAL").press(ESC)
    screen.expect("NORMAL").press("d")
    screen.wait(0.3).press("wA!")
    screen.expect("> two!").press(ESC)
    screen.wait(0.4).press("\r")
    screen.expect("Fine.")
    assert server.requests[0]["messages"][-1]["content"].endswith("two!")


def test_a_spinner_of_backspaces_leaves_its_last_state(terminal, server, project):
    write(project, {"log": "Building ... -\b \b\\\b \bdone\nN\bNA\bA  9%\b\b\b50\n"})
    server.play(shell("cat log; false"), say("Done."))
    screen = terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    assert "    Building ... done\n    NA 50%\n" in screen.expect("2 rounds").text


def test_the_full_view_has_a_fetched_page(terminal, server, home):
    write(home, {".vivace/settings.json": {"permissions": {"allow": ["WebFetch(127.0.0.1)"]}}})
    server.documents["/v1/page"] = "\n".join(WORDS)
    server.play(call("web_fetch", url=f"{server.url}/page"), say("Done."))
    screen = terminal("--no-shortcuts")
    screen.send("Go")
    assert "characters from" in screen.expect("2 rounds").text and WORDS[-1] not in screen.text
    screen.press(ctrl("o"))
    screen.expect(WORDS[-1])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_the_cursor_comes_back_after_a_signal(terminal, number):
    screen = terminal()
    screen.press(ctrl("o"))
    screen.expect("q closes").child.send_signal(number)
    screen.exit_code()
    assert not screen.screen.cursor.hidden and not screen.screen.covered


def test_a_subagents_report_is_markdown_and_the_full_view_has_it_once(terminal, server):
    report = "## Found\n\n**Two** things:\n" + "".join(f"- `{word}`\n" for word in WORDS[:9])
    agent = call("agent", description="Look", prompt="Look around", run_in_background=False)
    server.play(agent, say(report), say("Done."))
    screen = terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    assert (
        "    Found\n\n    Two things:\n    • word0\n    • words1\n    … 7 more lines (Ctrl+O)"
    ) in screen.expect("2 rounds").text
    screen.press(ctrl("o"))
    assert screen.expect("q closes").text.count(WORDS[8]) == 1


def test_the_full_view_shows_a_file_that_is_being_written(terminal, server):
    head, half, _ = call_chunks(0, "write_file", {"file_path": "big.py", "content": "x\n" * 99})
    server.play([head, half, Forever()])
    screen = terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    screen.expect("Write big.py").press(ctrl("o"))
    assert re.search(r"… Write big.py  \d+ lines", screen.expect("q closes").text)


def test_a_note_in_wide_characters_wraps_by_its_width():
    text = "이것은 아주 긴 문장입니다 " * 6
    rows = [lines.text_of(row) for row in lines.wrapped(text, 40)]
    assert max(map(lines.columns, rows)) <= 40 and " ".join(rows).split() == text.split()


def test_a_stopped_command_keeps_its_last_lines_also_after_a_resume(terminal, server):
    server.play(shell("seq 100 150; sleep 60"))
    screen = terminal("--yolo", "--no-shortcuts")
    screen.send("Go")
    screen.expect("149").press(ESC)
    live = screen.expect("Stopped · ").text
    screen.send("/quit")
    screen.exit_code()
    for text in (live, terminal("-c").expect("Stopped · ").text):
        assert re.search(r"stopped.*\n    …\n    143\n(.*\n){6}    150\n    Stopped before", text)


@pytest.mark.parametrize("gap", [" ", "  ", "宽", "宽，"])
def test_wrapping_keeps_every_character_and_every_word_whole(gap):
    text = gap.join(WORDS)
    for width in range(16, 60):
        rows = [lines.text_of(row) for row in lines.hanging([("", text)], width, "")]
        assert "".join(rows) == text and max(map(lines.columns, rows)) <= width
        assert re.findall(r"[a-z\d]+", "\n".join(rows)) == WORDS
