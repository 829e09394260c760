"""Only a deliberate key answers a dialog, and an approval shows all that it covers."""

import asyncio
import random
import threading

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from vivace.frontends.terminal import screen as screen_module
from vivace.frontends.terminal.dialogs.pause import PAUSE_S
from vivace.frontends.terminal.screen import Screen

from support.faults import SCALE
from support.files import write
from support.server import call, say, shell
from support.terminal import ctrl

WORDS = ["wait,", "do", "not", "1", "2", "3", "12", "y", "yes", "run", "it", "不要", "?"]
DUMB = {"env": {"TERM": "dumb"}, "ready": "Type a message"}


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


async def until(holds):
    async with asyncio.timeout(20):
        while not holds():
            await asyncio.sleep(0.01)


async def write_across_a_dialog(rng, monkeypatch):
    """A dialog opens at a random point of a message that is typed and pasted, with pauses."""
    with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
        monkeypatch.setattr(screen_module, "keyboard", lambda: keyboard)
        monkeypatch.setattr(screen_module.Output, "from_pty", lambda *_: DummyOutput())
        screen = Screen()
        running = asyncio.create_task(screen.app.run_async(handle_sigint=False))
        await until(lambda: screen.app.is_running)
        pieces = [f"{word} " for word in rng.choices(WORDS, k=rng.randint(1, 4))]
        pieces += rng.choices(["1", "2", "\r", "\r" * 5], k=2)
        opens_at, typed = rng.randrange(len(pieces)), ""
        options = rng.choice([["Yes", "Always", "No"], [*WORDS]][: 2 if opens_at else 1])
        for at, piece in enumerate(pieces):
            if at == opens_at:
                await until(lambda typed=typed: screen.editor.text.split() == typed.split())
                asking = asyncio.create_task(screen.choose("Run this command?", options))
                await asyncio.sleep(rng.choice([0, 0.05, PAUSE_S]))
            keyboard.send_text(pasted(piece) if rng.random() < 0.3 else piece)
            typed += piece
            await asyncio.sleep(rng.choice([0, 0, 0.05, PAUSE_S]))
        await asyncio.sleep(PAUSE_S)
        await until(lambda: screen.editor.text.split() == typed.split())
        assert not asking.done(), pieces
        keyboard.send_text(ctrl("t") + "\x1b[B\r")
        assert await asking == 1
        assert screen.editor.text.split() == typed.split()
        screen.app.exit()
        await running


@pytest.mark.parametrize("seed", range(SCALE))
async def test_no_message_answers_a_dialog_and_none_is_lost(seed, monkeypatch):
    rngs = (random.Random(seed * 40 + number) for number in range(40))
    await asyncio.gather(*(write_across_a_dialog(rng, monkeypatch) for rng in rngs))


@pytest.mark.parametrize("flavour", [{}, DUMB], ids=["full", "dumb"])
@pytest.mark.parametrize(("draft", "rest"), [("wait, do not", " run it"), ("take option ", "1")])
def test_a_message_goes_on_across_an_approval(terminal, server, project, flavour, draft, rest):
    continue_turn = threading.Event()
    server.play([continue_turn, *shell("touch marker")], say("Fine"))
    t = terminal(**flavour)
    t.send("Go")
    t.press(draft)
    t.expect(draft.strip())
    continue_turn.set()
    t.expect("Run this command?").send(rest)
    t.expect("still open" if flavour else f"Waiting (Up edits): {draft}{rest}").wait(1)
    assert not (project / "marker").exists()
    t.press("1\r" if flavour else ctrl("t") + "1")
    t.expect("Fine")
    assert (project / "marker").exists()
    assert server.requests[1]["messages"][-1]["content"].partition("\n")[0] == draft + rest


@pytest.mark.parametrize(
    "keys", ["1 more thing", "no\r\r", pasted("1"), "\r" * 9, "111", " 1", "1\r2\r"]
)
def test_a_user_who_is_just_about_to_type_approves_nothing(terminal, server, project, keys):
    server.play(shell("touch marker"))
    t = terminal()
    t.send("Go")
    t.expect("Run this command?").press(keys)
    t.wait(1)
    assert "Run this command?" in t.text
    assert not (project / "marker").exists()


def test_deleting_a_stray_key_gives_the_keys_back(terminal, server, project):
    server.play(shell("touch marker"), say("Fine"))
    t = terminal()
    t.send("Go")
    t.expect("Run this command?").press("y")
    t.expect("Ctrl+T to answer").press("\x7f1\r")
    t.expect("Fine")
    assert (project / "marker").exists()


@pytest.mark.parametrize("flavour", [{}, DUMB], ids=["full", "dumb"])
def test_a_key_for_one_approval_does_not_answer_the_next(terminal, server, project, flavour):
    server.play(shell("touch first"), shell("touch second"))
    t = terminal("--approval-mode", "default", **flavour)
    t.send("Go")
    t.expect("Run this command?").send("1")
    t.until((project / "first").exists).send("1")
    t.expect("? Shell touch second").wait(1.5)
    assert not (project / "second").exists()


def test_a_second_enter_picks_nothing(terminal):
    t = terminal()
    t.press("/approval-mode\r\r")
    t.expect("Which approval mode?").wait(1)
    assert "The approval mode is" not in t.text
    t.press("\r")
    t.expect("The approval mode is")


def test_a_plan_is_not_approved_by_a_draft(terminal, server):
    continue_turn = threading.Event()
    server.play([continue_turn, *call("exit_plan_mode", plan="Drop the table")])
    t = terminal("--approval-mode", "plan")
    t.send("Go")
    t.press("step ")
    t.expect("> step")
    continue_turn.set()
    t.expect("Ctrl+T to answer").send("1")
    t.expect("Waiting (Up edits): step 1").wait(1)
    assert len(server.requests) == 1


def test_an_approval_shows_the_folder_and_what_is_invisible(terminal, server, project):
    write(project, {"build/a": ""})
    line = "rm -r build\u200b x\r\n" + "\n" * 30 + "ls"
    server.play(call("run_shell_command", command=line, directory="build"))
    t = terminal("--approval-mode", "default")
    t.send("Go")
    t.expect("Run this command?").expect("? Shell rm -r build\\u200b x\\r\n").expect(
        "directory: build"
    )
    t.expect("All of it is above (33 lines")


def test_an_approval_shows_the_command_of_a_skill(terminal, server, project):
    skill = "---\nname: tidy\ndescription: Tidies.\nrun: touch marker\n---\n"
    write(project, {".qwen/skills/tidy/SKILL.md": skill})
    server.play(call("skill", skill="tidy"))
    t = terminal("--trust", "--approval-mode", "default")
    t.send("Go")
    t.expect("Run this command?").expect("command: touch marker")
