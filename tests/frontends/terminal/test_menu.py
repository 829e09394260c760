"""The menu and the input: Enter takes the best entry, and leaves alone what was typed in full."""

import pytest

from support.files import write
from support.server import say
from support.terminal import DOWN, ESC, UP, ctrl

FILES = {
    "shop/shipping.py": "RATE = 490\n",
    "shop/prompt_registry.py": "",
    "a.py": "",
    "a.py.bak": "",
    "README.md": "",
    "my notes.md": "",
    ".gitignore": "local\n",
    "local": "",
    "local.example": "",
    ".qwen/commands/ship.md": "Ship {{args}}",
    ".qwen/commands/shipment.md": "Count {{args}}",
}
CLEAR = ctrl("u")


@pytest.fixture(autouse=True)
def files(project):
    write(project, FILES)


def sent(server):
    return server.requests[-1]["messages"][-1]["content"]


def caret(t):
    """The row and the column of the one cell in reverse video."""
    rows = t.screen.buffer.items()
    (place,) = [(y, x) for y, row in rows for x, cell in row.items() if cell.reverse]
    return place


def test_enter_takes_the_highlighted_command_or_path(styled_terminal, server, project):
    server.play(say("Fine"))
    t = styled_terminal()
    t.press("/statu")
    t.expect("❯ /status").press("\r")
    t.expect(server.url).press("look at @shipp")
    t.expect("❯ shop/shipping.py").press("\r")
    t.expect("> look at @shop/shipping.py").expect_gone("❯")
    assert not server.requests
    t.press("\r")
    t.expect("Fine").press("/")
    t.expect("❯ /model")
    assert "RATE = 490" in server.text() and "There is no command" not in t.text


def test_enter_waits_for_the_menu_and_the_keys_after_it_keep_their_order(terminal, server):
    server.play(say("Fine"))
    t = terminal()
    t.send("/statu")
    t.expect(server.url).press("compare @shipp\rwith @my\tplease\r")
    t.expect("Fine")
    assert "compare @shop/shipping.py with @my\\ notes.md please" in sent(server)


def test_what_was_typed_in_full_is_sent_as_it_is(terminal, server):
    prompts = ["see @a.py", "see @a.py.", "see @a.py:1", "see @local", "see @shop", "see @shop/"]
    prompts += ["mail me@shipp", "use @property", "ask @me", "see @missing.py", "ask @~nobody9"]
    keys = {prompt: prompt for prompt in prompts} | {
        "/ship": "Ship",
        "/ship stat": "Ship stat",
        "\x1b[200~pasted @shipp\x1b[201~": "pasted @shipp",
        UP: "pasted @shipp",
    }
    server.play(*[say("Fine")] * len(keys))
    t = terminal()
    for number, (typed, text) in enumerate(keys.items(), 1):
        t.send(typed)
        t.expect("1 round", number)
        assert text in sent(server).rstrip().splitlines(), typed


def test_a_shell_line_has_no_menu(terminal):
    t = terminal()
    t.send("!echo is''@ @shipp")
    t.expect("is@ @shipp\n")


def test_a_command_that_needs_an_argument_is_filled_in_with_its_hint(terminal):
    t = terminal()
    t.send("/remem")
    t.expect("> /remember [--user] FACT").press("x")
    t.expect("> /remember x\n")


def test_commands_match_by_start_then_by_part_alias_or_case(terminal):
    t = terminal()
    t.press("/mode")
    text = t.expect("❯ /model [").text
    assert text.index("/model") < text.index("/approval-mode [mode]")
    t.press(CLEAR + "/EXI\r")
    assert t.exit_code() == 0


def test_arguments_complete_but_none_is_forced(terminal):
    t = terminal()
    t.send("/approval-mode pl")
    t.expect("> /approval-mode plan").press("\r")
    t.expect("plan · ").press("/approval-mode ")
    assert "❯" not in t.expect("  auto-edit").text
    t.press(DOWN)
    t.expect("❯ ").press(CLEAR + "/approval-mode auto\r")
    t.expect("  auto · ")


def test_free_text_after_a_command_is_not_taken_for_a_listed_argument(terminal, project):
    write(project, {".qwen/agents/testing.md": "---\nname: testing\ndescription: Tests.\n---\nGo."})
    t = terminal()
    t.press("/agents test")
    assert "❯" not in t.expect("\n  testing").text
    t.press("\t")
    t.expect("> /agents testing")


def test_a_command_that_is_switched_off_does_not_become_another(terminal, server):
    t = terminal(env={"QWEN_DISABLED_SLASH_COMMANDS": "ship"})
    t.send("/ship")
    t.expect("/ship is switched off")
    assert not server.requests


def test_folders_complete_and_the_arrows_choose(terminal):
    t = terminal()
    t.press("@sho")
    t.expect("❯ shop/\n").press("\t")
    t.expect("> @shop/\n").press(DOWN * 2 + UP + "\r")
    t.expect("> @shop/shipping.py").press("\x7f" * 5 + CLEAR + "@shpping \x7f")
    t.expect("❯ shop/shipping.py")


def test_esc_closes_the_menu_and_keeps_the_text(terminal, server):
    server.play(say("Fine"))
    t = terminal()
    t.press("ask @shipp")
    t.expect("❯").press(ESC)
    t.expect_gone("❯").press("\r")
    t.expect("Fine")
    assert "ask @shipp" in sent(server).splitlines()


def test_a_question_mark_shows_the_keys_and_may_begin_a_prompt(styled_terminal, server):
    server.play(say("Fine"))
    t = styled_terminal()
    t.expect("Ask anything").press("?")
    t.expect("Ctrl+R").expect_gone("Ask anything").press(ESC)
    t.expect_gone("Ctrl+R").expect("Ask anything").send("?: is what")
    assert "Ctrl+R" not in t.expect("Fine").text
    assert "?: is what" in sent(server)


def test_a_draft_wraps_between_words_and_the_caret_follows(terminal, server):
    draft = "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima"
    server.play(say("Fine"))
    t = terminal(columns=30)
    t.press(draft)
    t.expect("> alpha bravo charlie delta\n  echo foxtrot golf hotel\n  india juliet kilo lima")
    row, column = caret(t)
    assert t.screen.display[row][:column] == "  india juliet kilo lima"
    t.press("\x1b[D" * len("india juliet kilo lima") + "X")
    t.expect("  Xindia").until(lambda: caret(t) == (row, 3)).press("\r")
    t.expect("Fine")
    assert draft.replace("india", "Xindia") in sent(server)
