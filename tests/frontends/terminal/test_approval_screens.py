"""The approval dialog on the screen: its choices, and how long each one lasts."""

import pytest

from vivace.config.places import personal_settings

from support.files import write
from support.server import call, calls, say, shell
from support.terminal import ESC, ctrl

DEFAULT = ("--approval-mode", "default")
DUMB = {"env": {"TERM": "dumb"}, "ready": "Type a message"}
COMPOUND = "mkdir -p out && touch out/a && rm -f shop/c.py"


def flat(t):
    return " ".join(t.text.split())


def create(name):
    return "write_file", {"file_path": name, "content": "x\n"}


def test_always_holds_after_a_restart_until_it_is_removed(styled_terminal, server, project):
    server.play(shell("mkdir one"), say("First"), shell("mkdir two"), say("Second"))
    t = styled_terminal()
    t.send("Go")
    t.expect("4. No")
    assert "Run this command? ❯ 1. Yes, once" in flat(t)
    assert "2. Yes, and allow until you leave this conversation: Bash(mkdir *)" in flat(t)
    assert "3. Yes, and always allow in this project: Bash(mkdir *)" in flat(t)
    t.press("3")
    t.expect("First")
    assert f"~/.vivace/projects/{personal_settings(project).parent.name}/" in "".join(
        t.text.split()
    )
    assert "/permissions remove takes it back" in flat(t)
    t.send("/quit")
    assert t.exit_code() == 0

    t = styled_terminal()
    t.send("Again")
    t.expect("Second").expect("rounds").send("/permissions")
    t.expect("Always in this project").expect("allow  Bash(mkdir *)").send("/permissions remove")
    t.expect("Remove which rule?").press("1")
    t.expect("Removed Bash(mkdir *).")
    assert sorted(path.name for path in project.iterdir()) == ["one", "two"]
    assert "mkdir" not in personal_settings(project).read_text()
    server.play(shell("mkdir three"))
    t.send("More")
    t.expect("Run this command?")


def test_one_choice_allows_all_edits_but_not_protected_files(styled_terminal, server, project):
    server.play(calls(*map(create, ["a.py", "shop/b.py", "Makefile"])))
    t = styled_terminal(*DEFAULT)
    t.send("Go")
    t.expect("Create a.py?").expect("5. No")
    assert "2. Yes, and allow all edits in the workspace for this run" in flat(t)
    t.press("2")
    t.expect("Create Makefile?").expect("3. No")
    assert "which can run code" in t.text and "always" not in t.text
    t.press(ESC)
    t.expect("Stopped").expect("  auto · ")
    assert (project / "shop/b.py").exists() and not (project / "Makefile").exists()


def test_the_question_names_every_part_of_a_line(styled_terminal, server):
    server.play(shell(COMPOUND))
    t = styled_terminal()
    t.send("Go")
    question = t.expect("4. No").text.partition("Run this command?")[2]
    for part in COMPOUND.split(" && "):
        assert f"• it runs `{part}`" in question
    for rule in ("Bash(mkdir *)", "Bash(=touch out/a)", "Bash(=rm -f shop/c.py)"):
        assert question.count(rule) == 2


@pytest.mark.parametrize("flavour", [{}, DUMB], ids=["full", "dumb"])
def test_a_refusal_with_a_reason_goes_to_the_model(terminal, server, project, flavour):
    server.play(shell("touch a"), say("As you wish"))
    t = terminal(**flavour)
    t.send("Go")
    t.expect("4. No").send("4")
    t.expect("What should be done instead?")
    t.send("name it b" if flavour else f"oops{ctrl('u')}\x1b[200~name\nit\x1b[201~ c{ctrl('w')}b")
    t.expect("As you wish")
    assert server.requests[1]["messages"][-1]["content"].endswith("and said: name it b")
    assert not (project / "a").exists()


def test_escape_at_the_reason_stops_the_turn(terminal, server):
    server.play(shell("touch a"))
    t = terminal()
    t.send("Go")
    t.expect("4. No").press("4")
    t.expect("What should be done instead?").press("half a tho")
    t.expect("half a tho").press(ESC)
    t.expect("Stopped")
    assert len(server.requests) == 1


@pytest.mark.parametrize("rows", [12, 16, 24])
def test_a_short_window_shows_the_question_and_every_choice(terminal, server, rows):
    server.play(shell(" && ".join(f"touch file_number_{n}" for n in range(8))))
    t = terminal(columns=60, rows=rows)
    t.send("Go")
    t.expect("Esc cancels")
    for text in ("Run this command?", "1. Yes, once", "2. Yes", "3. Yes", "4. No"):
        assert text in t.text
    assert b"it runs `touch file_number_7`" in t.raw and b"Bash(=touch file_number_7)" in t.raw


def test_a_long_rule_is_wrapped_and_never_cut(terminal, server):
    line = f"touch {'宽' * 40} {'x' * 70} last"
    server.play(shell(line))
    t = terminal(columns=60)
    t.send("Go")
    rows = t.expect("4. No").text.partition("in this project:")[2].partition("4. No")[0]
    assert "".join(rows.split()) == f"Bash(={line})".replace(" ", "")
    assert all(row.startswith("     ") for row in rows.strip("\n ").split("\n")[1:])


def test_a_rule_that_cannot_be_saved_says_so_and_holds_for_the_run(terminal, server, project):
    file = personal_settings(project)
    write(file.parent, {file.name: (text := "// mine\n{}")})
    server.play(shell("mkdir one"), shell("mkdir two"), say("Done"))
    t = terminal()
    t.send("Go")
    t.expect("4. No").press("3")
    t.expect("Done")
    assert "was not saved. It is allowed for this run only." in flat(t)
    assert (project / "two").exists() and file.read_text() == text


def test_a_read_is_asked_about_in_its_own_words(terminal, server, project):
    write(project, {".env": "A=1"})
    server.play(call("read_file", file_path=".env"))
    t = terminal()
    t.send("Go")
    t.expect("Read .env?").expect("• it reads .env, which may hold secrets")
