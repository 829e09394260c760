"""A resumed conversation is drawn as it was, and a subagent's work can be opened."""

import json
import re
import shutil
import threading

import pytest

from vivace.store import qwen_chats
from vivace.store.transcript import chats_folder

from support.files import write
from support.released import FIXTURES
from support.server import CUT, Status, call, calls, chunk, ending, say, shell
from support.terminal import ESC, ctrl

TAX = "".join(f"# line {n}\n" for n in range(1, 41)) + "def tax(a, r):\n    return a * r\n"
FIX = {"file_path": "tax.py", "old_string": "a * r", "new_string": "round(a * r, 2)"}
CLOSING = r"\d s · \d+ rounds?"
FULL_VIEW = ctrl("o")


def turn(screen, server, prompt, *replies):
    before = len(re.findall(CLOSING, screen.text))
    server.play(*replies)
    screen.send(prompt)
    return screen.until(lambda: len(re.findall(CLOSING, screen.text)) > before)


def picture(screen, first):
    """The rows from the first prompt to the last closing line."""
    rows = screen.text[screen.text.rindex(f"> {first}") :].split("\n")
    last = max(at for at, row in enumerate(rows) if re.search(CLOSING, row))
    # The stored time is rounded once more.
    return re.sub(r"\d\.\d s", "0.0 s", "\n".join(rows[: last + 1]))


def leave(screen):
    screen.send("/quit")
    assert screen.exit_code() == 0


def assert_resumes_alike(start, screen, first, *flags):
    before = picture(screen, first)
    leave(screen)
    again = start("-c", *flags).expect(f"> {first}")
    assert picture(again, first) == before
    return again


def transcripts(home):
    return [*home.glob(".vivace/projects/*/chats/*.jsonl")]


def test_a_turn_with_an_edit_and_a_command_looks_as_it_did(styled_terminal, server, project):
    write(project, {"tax.py": TAX, "cart.py": "import tax\n"})
    screen = styled_terminal("--yolo")
    part = {"file_path": "tax.py", "offset": 30, "limit": 12}
    reads = calls(("read_file", part), ("read_file", {"file_path": "cart.py"}))
    thought = [chunk(reasoning_content="Rounding, then."), *call("edit", **FIX)]
    replies = [reads, thought, shell("seq 20000; touch x"), shell("echo no; exit 3")]
    turn(screen, server, "Fix the cent", *replies, say("It **rounds** now."))
    again = assert_resumes_alike(styled_terminal, screen, "Fix the cent")
    for text in ("tax.py:31-42", "+1 -1", "42 +", "19,995 earlier lines", "exit code 3"):
        assert text in again.text


def test_every_kind_of_turn_looks_as_it_did(terminal, server, project, home):
    write(project, {"a.txt": "alpha\n"})
    write(home, {".vivace/commands/greet.md": "EXPANDED {{args}}"})
    settings = {"modelPricing": {"m": {"inputPerMillionTokens": 9, "outputPerMillionTokens": 9}}}
    write(home, {".vivace/settings.json": json.dumps(settings)})
    screen = terminal("--approval-mode", "default")
    turn(screen, server, "!echo by hand")
    turn(screen, server, "/greet Ada", say("Hello."))
    turn(screen, server, "Read @a.txt", [CUT], call("nothing"), say("Read."))
    turn(screen, server, "git status", shell("git status"), say("No repository."))
    server.replies.clear()
    turn(screen, server, "Fail", Status(400, {"error": {"message": "Bad."}}))

    gate = threading.Event()
    server.play([gate, *call("read_file", file_path="a.txt")])
    screen.send("Slowly")
    screen.until(lambda: not server.replies).send("and steer")
    screen.expect("Waiting")
    gate.set()
    server.play(say("Steered."))
    screen.expect("Steered.").expect_gone("Working")

    server.play(shell("touch refused"))
    screen.send("Touch it")
    screen.expect("Yes").wait(0.7).press(ESC)
    screen.expect("Stopped")
    again = assert_resumes_alike(terminal, screen, "!echo by hand")
    for text in (
        "  by hand",
        "> /greet Ada",
        "Trying again",
        "> and steer",
        "touch refused",
        "$0.",
    ):
        assert text in again.text
    assert "EXPANDED" not in again.text


def test_a_skipped_round_can_still_be_summarized(terminal, server, project):
    write(project, {"a.txt": "alpha\n"})
    screen = terminal()
    turn(screen, server, "show a.txt", call("read_file", file_path="a.txt"))
    server.replies.clear()
    screen.expect("Enter for a summary")
    again = assert_resumes_alike(terminal, screen, "show a.txt")
    turn(again, server, "", say("It says alpha.")).expect("It says alpha.")


def test_resume_rewind_a_fork_and_a_compaction_draw_alike(terminal, server, project):
    screen = terminal("--yolo")
    turn(
        screen, server, "First", call("write_file", file_path="n.py", content="n = 1\n"), say("A.")
    )
    first = picture(screen, "First")
    turn(screen, server, "Second", say("long " * 500))
    both = picture(screen, "First")
    server.play(say("GIST"))
    screen.send("/compress")
    screen.expect("Compacted")
    screen.send("/clear")
    chat = re.search(r"/resume \w{8}", screen.expect("brings the last").text)[0]
    screen.send(chat)
    assert picture(screen.expect("> First", 2), "First") == both
    leave(screen)

    fork = terminal("-c", "--fork-session").expect("> Second")
    assert picture(fork, "First") == both
    fork.send("/rewind")
    fork.expect("which prompt").wait(0.7).press("\r")
    fork.expect("Rewind what").wait(0.7).press("\r")
    assert picture(fork.expect("> First", 2), "First") == first


def test_a_prompt_that_a_hook_blocked_is_not_saved(terminal, server, home):
    hook = {"type": "command", "command": "grep -q hunter2 && exit 2; true"}
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    write(home, {".vivace/settings.json": json.dumps(settings), ".vivace/commands/pw.md": "Go"})
    screen = turn(terminal(), server, "Hello", say("Hi."))
    for prompt in ("It is hunter2", "/pw hunter2"):
        turn(screen, server, prompt)
    leave(screen)
    terminal("-c").expect("A hook blocked the prompt", 2)
    assert "hunter2" not in transcripts(home)[0].read_text()


def test_a_killed_turn_says_so(terminal, server):
    screen = terminal("--yolo")
    server.play(call("agent", description="dig", prompt="DIG"), shell("echo one"), shell("sleep 5"))
    screen.send("Go")
    screen.expect("sleep 5").child.kill()
    screen.exit_code()
    again = terminal("-c").expect("interrupted before it ended").expect("✗ Agent dig")
    turn(again, server, "Next", say("Fine."))
    leave(again)
    last = terminal("-c").expect("Fine.")
    assert last.text.count("interrupted before it ended") == last.text.count("> Next") == 1
    last.press(FULL_VIEW)
    last.expect("✓ Shell echo one").expect("✗ Shell sleep 5")


def test_only_the_latest_turns_are_drawn_and_the_full_view_has_all(terminal, server, project, home):
    screen = terminal("--yolo")
    leave(turn(screen, server, "Turn 0", shell("touch x; echo OUT0"), say("Done.")))
    (path,) = transcripts(home)
    start, system, *rest = path.read_text().splitlines(keepends=True)
    turns = (
        "".join(rest).replace("Turn 0", f"Turn {n}").replace("OUT0", f"OUT{n}") for n in range(1000)
    )
    path.write_text(start + system + "".join(turns))
    again = terminal("-c", columns=100).expect("OUT999").expect("990 earlier turns")
    assert b"Turn 989" not in again.raw
    again.press(FULL_VIEW)
    again.expect("prompt 1,000 of 1,000").expect("Turn 989").press("g")
    again.expect("> Turn 0").expect("  OUT0")


def test_the_first_releases_calls_are_drawn(terminal, project):
    edit = {"id": "c2", "name": "edit", "arguments": json.dumps(FIX)}
    run = {"id": "c3", "name": "run_shell_command", "arguments": '{"command": "pytest"}'}
    messages = [
        {"type": "user", "text": "!ls", "attachments": "The user ran.\n<output>\nLS\n</output>"},
        None,
        {"type": "user", "text": "Fix"},
        {"type": "assistant", "calls": [edit, run]},
        {"type": "tool", "call_id": "c2", "content": "Updated tax.py."},
        {"type": "tool", "call_id": "c3", "content": "1 failed\nExit code 1.", "is_error": True},
    ]
    end = {"type": "turn", "outcome": "answered", "rounds": 0, "seconds": 1.5}
    more = (json.dumps({"type": "message", "message": m} if m else end) + "\n" for m in messages)
    text = (FIXTURES / "transcript.jsonl").read_text() + "".join(more)
    write(chats_folder(project), {"old.jsonl": text})
    screen = terminal("-c").expect("interrupted")
    for row in (
        "✓ Read a.txt",
        "0.1 s · 2 rounds",
        "  LS",
        "✓ Edit tax.py  +1 -1",
        "    +  round(a * r, 2)",
    ):
        assert row in screen.text
    assert "✗ Shell pytest  exit code 1\n    1 failed" in screen.text


def test_qwen_codes_calls_are_drawn(terminal, project):
    text = (FIXTURES.parent / "qwen-chat-0.24.jsonl").read_text().replace("/app", str(project))
    diff = "Index: a.txt\n===\n--- a.txt\tCurrent\n+++ a.txt\tProposed\n@@ -7,1 +7,1 @@\n-a\n+b\n"
    edit = {"id": "e", "name": "edit", "args": {"file_path": f"{project}/a.txt"}}
    response = {"id": "e", "name": "edit", "response": {"output": "Updated."}}
    outcome = {"callId": "e", "resultDisplay": {"fileDiff": diff, "fileName": "a.txt"}}
    for number, (kind, role, part, rest) in enumerate(
        [
            ("user", "user", {"text": "Edit it"}, {}),
            ("assistant", "model", {"functionCall": edit}, {}),
            ("tool_result", "user", {"functionResponse": response}, {"toolCallResult": outcome}),
            ("assistant", "model", {"text": "Edited."}, {}),
        ]
    ):
        record = {"uuid": str(number), "parentUuid": "lost", "type": kind} | rest
        text += json.dumps(record | {"message": {"role": role, "parts": [part]}}) + "\n"
    write(qwen_chats.chats_folder(project), {"q.jsonl": text})
    screen = terminal("-c").expect("Edited.")
    for row in ("✓ Read a.txt\n", "> Go on.", "✓ Edit a.txt  +1 -1", "7 +  b"):
        assert row in screen.text
    assert "interrupted" not in screen.text


def test_the_stored_format_is_drawn(terminal, project):
    chats_folder(project).mkdir(parents=True)
    shutil.copy(FIXTURES.parent / "transcript-v1-shown.jsonl", chats_folder(project) / "a.jsonl")
    screen = terminal("-c").expect("6.4 s · 3 rounds · $0.0400")
    for text in ("> /fix tax", "Thought for 2.5 s", "✓ Edit tax.py  +1 -1", "pytest  1.2 s"):
        assert text in screen.text


def test_a_screen_reader_hears_the_calls_again(terminal, server):
    leave(turn(terminal("--yolo"), server, "Go", shell("touch x; echo hi"), say("Done.")))
    terminal("-c", "--screen-reader", ready="Type a message").expect("✓ Shell touch x; echo hi")


def delegation(**more):
    start = call("agent", description="look", prompt="SUB PROMPT", **more)
    return [
        start,
        call("read_file", file_path="a.txt"),
        shell("touch x; echo SUB OUT"),
        say("Rep."),
    ]


def assert_opens(screen):
    screen.press(FULL_VIEW)
    for text in ("SUB PROMPT", "Read a.txt", "SUB FILE", "Shell touch x; echo SUB OUT"):
        screen.expect(text)
    screen.press(FULL_VIEW)
    screen.expect(" · m")


def test_a_subagents_work_can_be_opened_afterwards(styled_terminal, server, project):
    write(project, {"a.txt": "SUB FILE\n"})
    screen = styled_terminal("--yolo")
    turn(screen, server, "Delegate", *delegation(), say("Done."))
    assert "2 calls (Ctrl+O)" in screen.text
    again = assert_resumes_alike(styled_terminal, screen, "Delegate")
    assert "SUB OUT" not in again.text
    assert_opens(again)
    turn(again, server, "More", say("Ok."))
    assert "SUB OUT" not in json.dumps(server.requests[-1])


def test_agents_and_tasks_lead_to_a_background_subagent(terminal, server, project):
    write(project, {"a.txt": "SUB FILE\n"})
    start, *work = delegation(run_in_background=True)

    def route(body):
        is_main = "Delegate" in json.dumps(body)
        return say("Noted.") if is_main else work.pop(0)

    screen = terminal("--yolo")
    turn(screen, server, "Delegate", start, *[route] * 6).expect("2 calls (Ctrl+O)")
    screen.until(lambda: "Rep." in server.text()).expect_gone("Working")
    screen.send("/tasks")
    leave(screen.expect("/agents opens"))
    again = terminal("-c").expect("2 calls (Ctrl+O)")
    assert_opens(again)
    again.send("/agents 2")
    again.expect("There is no subagent 2")
    again.send("/agents")
    again.expect("1  look · done · 2 calls").send("/agents 1")
    again.expect("> SUB PROMPT").expect("    SUB OUT").expect("Saved in")


def test_parallel_failed_and_stopped_subagents_are_kept_apart(terminal, server):
    def route(body):
        is_bad, is_first = "BAD" in json.dumps(body), body["messages"][-1]["role"] == "user"
        if is_first:
            return shell(f"touch x; echo {'bad' if is_bad else 'slow'} work")
        return Status(400, "No.") if is_bad else [chunk(content="Hm"), 10, *ending()]

    both = (("agent", {"description": name.lower(), "prompt": name}) for name in ("BAD", "SLOW"))
    server.play(calls(*both), *[route] * 20)
    screen = terminal("--yolo")
    screen.send("Both")
    screen.expect("✗ Agent").until(lambda: "slow work" in json.dumps(server.requests)).wait(0.5)
    screen.press(ESC)
    again = assert_resumes_alike(terminal, screen.expect("Stopped ·"), "Both")
    again.press(FULL_VIEW)
    again.expect("slow work")
    assert re.search(r"(?s)> BAD.*echo bad work.*> SLOW.*echo slow work", again.text)


@pytest.mark.parametrize("flags", [["--no-chat-recording"], []])
def test_a_subagent_is_saved_only_with_recording_on(terminal, server, project, home, flags):
    write(project, {"a.txt": "SUB FILE\n"})
    screen = terminal("--yolo", *flags)
    turn(screen, server, "Delegate", *delegation(), say("Done."))
    screen.send("/agents 1")
    screen.expect("    SUB OUT")
    saved = [path for path in home.rglob("*") if path.is_file() and b"SUB OUT" in path.read_bytes()]
    assert [(p.parent.name, p.stat().st_mode & 0o777) for p in saved] == (
        [] if flags else [("subagents", 0o600)]
    )


def test_an_export_has_diffs_shell_lines_and_subagents(terminal, server, project):
    write(project, {"a.txt": "SUB FILE\n"})
    screen = terminal("--yolo")
    turn(screen, server, "!echo $((6 * 7))")
    new = call("write_file", file_path="n.py", content="n = 1\n")
    turn(screen, server, "Delegate", *delegation(), new, say("Done.")).send("/export")
    screen.expect("Wrote")
    text = next(project.glob("*.md")).read_text()
    for part in ("Output\n\n```\n42", "Subagent: Result\n\n```\nSUB FILE", "+n = 1"):
        assert part in text
