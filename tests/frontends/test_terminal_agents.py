import threading

from support.files import write
from support.server import Forever, call, calls, chunk, say, shell
from support.terminal import ESC

QUESTION = {
    "question": "Which?",
    "options": [{"label": "A", "description": "an a"}, {"label": "B"}],
}
SUGGESTS = {"fastModel": "m-fast", "ui": {"enableFollowupSuggestions": True}}


def test_a_subagent_and_the_todos_are_live(terminal, server, project):
    steps = [{"id": "1", "content": "Look around", "status": "in_progress"}]
    batch = calls(
        ("todo_write", {"todos": steps}), ("agent", {"description": "dig", "prompt": "Go"})
    )
    create = call("write_file", file_path="a", content="fresh\n")
    server.play(batch, create, shell("sleep 60"))
    t = terminal("--approval-mode", "auto-edit")
    t.send("Go")
    t.expect("1 +  fresh").expect("for general-purpose: dig").press("1")
    t.expect("2 calls · 220 tokens · Shell sleep 60").expect("▶ Look around").press(ESC)
    t.expect("Stopped").expect_gone("2 calls ·")


def test_the_picker_takes_several_answers_and_own_words(terminal, server):
    questions = [QUESTION | {"multiSelect": True}, QUESTION | {"question": "Then?"}]
    server.play(call("ask_user_question", questions=questions), say("Thanks."))
    t = terminal()
    t.send("Go")
    t.expect("1. [ ] A: an a").press("1")
    t.expect("[x] A").press("2")
    t.expect("[x] B").press("4")
    t.expect("Then?").press("3")
    t.expect_gone("Something else").send("neither")
    t.expect("Thanks.")
    assert "Which? → A; B\nThen? → neither" in server.text()


def test_a_suggestion_is_ghost_text_that_tab_accepts(terminal, server, home):
    write(home, {".qwen/settings.json": SUGGESTS})
    server.play(say("Fixed."), say("Run the tests"), say("They pass."), [Forever()])
    t = terminal()
    t.send("Go")
    t.expect("> Run the tests").press("\t\r")
    t.expect("They pass.").until(lambda: len(server.requests) == 4)
    assert [r["model"] for r in server.requests] == ["m", "m-fast"] * 2
    assert "tools" not in server.requests[1]
    assert server.requests[2]["messages"][-1]["content"] == "Run the tests"
    assert not server.hung_up.is_set()
    t.press("x")
    t.until(server.hung_up.is_set)


def test_labels_wait_for_the_end_of_the_turn(terminal, server, home):
    settings = {"fastModel": "m-fast", "experimental": {"emitToolUseSummaries": True}}
    write(home, {".qwen/settings.json": settings})
    continue_turn = threading.Event()
    server.play(
        shell("ls"), [chunk(content="Half "), continue_turn, *say("done.")], say("Listed files")
    )
    t = terminal()
    t.send("Go")
    t.expect("Half")
    assert len(server.requests) == 2
    continue_turn.set()
    t.expect("Listed files")
    assert "run_shell_command ls" in server.text()


def test_a_table_wraps_between_words_and_keeps_its_column(terminal):
    t = terminal(columns=60)
    t.send("/tools")
    t.expect(f"Get the schemas of deferred tools, by\n{' ' * 19}names or keywords")


def test_an_approved_diff_is_not_counted_as_the_files_lines(terminal, server):
    server.play(call("write_file", file_path="a", content="one\n"), say("Written."))
    t = terminal("--approval-mode", "default")
    t.send("Go")
    t.expect("Create a?").press("1")
    assert "4 lines" not in t.expect("✓ Write a").expect("Written.").text
