"""Naming a conversation, finding it again, and the command that is printed on exit."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from vivace.core.text import new_id
from vivace.store.files import project_home
from vivace.store.listing import outlined_chats
from vivace.store.transcript import transcript_path
from vivace.store.transcript_reading import Saved, saved_chats
from vivace.store.transcript_records import Outline

from support.files import write
from support.server import say
from support.talk import run_vivace
from support.terminal import DOWN, ESC, ctrl
from support.user import User

FIXTURES = Path(__file__).parents[2] / "fixtures"
NAMED = FIXTURES / "transcript-v1-named.jsonl"
OUTLINE = Outline("tax rounding", "fix-tax", ["The tax test fails by a cent."])


def save(project, *prompts, days=0):
    records = [{"type": "start", "version": 1, "title": prompts[0]}]
    for number, text in enumerate(prompts, 1):
        records += [
            {"type": "message", "message": {"type": "user", "text": text}, "prompt": number},
            {"type": "message", "message": {"type": "assistant", "text": f"Did: {text}"}},
        ]
    path = transcript_path(project, new_id())
    write(path.parent, {path.name: "".join(f"{json.dumps(record)}\n" for record in records)})
    os.utime(path, (time.time() - days * 86_400 - 1,) * 2)
    return path


@pytest.fixture(autouse=True)
def vivace_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def printed_command(t):
    assert t.exit_code() == 0
    (line,) = re.findall(r"To resume[^:]*: vivace (.*)\r\n", t.raw.decode())
    return shlex.split(line)


def test_a_name_is_saved_listed_and_resumed(styled_terminal, server, project):
    subprocess.run(["git", "init", "-qb", "fix-tax"], cwd=project, check=True)
    server.play(say("It now rounds."))
    t = styled_terminal("-i", "Fix the cent")
    t.expect("1 round").send("/rename tax rounding")
    t.expect("now named tax rounding").send("/quit")
    assert printed_command(t)[0] == "--resume"
    assert t.text.splitlines()[-1].startswith("110 tokens · To resume: vivace --resume ")
    t = styled_terminal("--resume", ready="❯ tax rounding  just now · fix-tax · 1 prompt")
    styled_terminal("--resume", "Tax Rounding").expect("It now rounds.").expect(
        "Resumed tax rounding in"
    )


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ([], ctrl("d") * 2),
        ([], ctrl("c") * 2),
        (["--worktree"], "/quit\r"),
        (["-m", "my model"], "/quit\r"),
    ],
)
def test_the_printed_command_resumes(terminal, server, project, flags, keys):
    for words in (["init", "-q"], ["commit", "-qm", "Begin", "--allow-empty"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    server.play(say("First."), say("Second."), say("Third."))
    t = terminal(*flags, "-i", "the old one")
    t.expect("1 round").send("/clear")
    t.expect("New conversation").send("the new one")
    t.expect("1 round", 2).press(keys)
    assert run_vivace(project, server.env, *printed_command(t), "-p", "more").stdout == "Third.\n"
    assert "the new one" in server.text() and "the old one" not in server.text()
    assert server.requests[-1]["model"] == server.requests[0]["model"]


def test_the_printed_command_has_the_server_but_not_its_key(terminal, server):
    server.play(say("Hello."))
    t = terminal("--openai-base-url", server.url, "--openai-api-key", "secret", "-i", "Hi")
    t.expect("1 round").send("/quit")
    assert printed_command(t)[:4] == ["--openai-base-url", server.url, "--openai-api-key", "KEY"]
    assert "To resume, fill in KEY:" in t.text


def test_the_command_is_printed_when_output_is_piped(terminal, server):
    server.play(say("Hello."))
    t = terminal(program=["sh", "-c", "vivace -i Hi | cat"], ready="1 round")
    t.send("/quit")
    assert printed_command(t)[0] == "--resume"


def test_the_pasted_command_runs_off_the_path_and_keeps_the_limits(
    terminal, server, project, monkeypatch
):
    monkeypatch.setenv("PATH", os.defpath)
    server.play(say("Hello."), say("Again."))
    t = terminal("-y", "--exclude-tools", "write_file,Bash(echo a, b)", "--insecure", "-i", "Hi")
    t.expect("1 round").send("/quit")
    assert t.exit_code() == 0
    (line,) = re.findall(r"To resume: (.*)\r\n", t.raw.decode())
    assert "--insecure" in line and "Bash(echo a, b)" in line and " -y" not in line
    pasted = ["sh", "-c", f"{line} -p more"]
    env = os.environ | server.env
    assert subprocess.check_output(pasted, cwd=project, env=env, input=b"") == b"Again.\n"
    assert "write_file" not in [tool["function"]["name"] for tool in server.requests[-1]["tools"]]


@pytest.mark.parametrize("flags", [[], ["--no-chat-recording", "-i", "Hi"]])
def test_with_nothing_saved_no_command_is_printed(terminal, server, project, flags):
    server.play(say("Hello."))
    t = terminal(*flags).expect("1 round" if flags else ">")
    t.send("/rename unsaved")
    t.expect("now named").send("/quit")
    assert (t.exit_code(), "--resume" in t.text, saved_chats(project)) == (0, False, [])


def test_the_picker_searches_names_and_every_prompt(styled_terminal, project):
    for number in range(1000):
        save(project, f"Chore {number}", days=3)
    save(project, "Speed up the cart", "Now cache the Freight table", days=40)
    t = styled_terminal()
    t.send("/resume")
    t.expect("1 of 1,001").expect("3 days ago · 1 prompt").press("nothing like it")
    t.expect("No match").press("\x7f" * 15 + "table freight")
    t.expect("❯ Speed up the cart  1 month ago · 2 prompts").expect("Now cache the Freight table")
    t.send("")
    t.expect("Did: Speed up the cart")


def test_a_short_list_is_searched_too(terminal, project):
    for days, prompt in enumerate(["Fix 2 tests", "Write docs", "Fix 1 test"]):
        save(project, prompt, days=days)
    t = terminal("-r", ready="1 of 3")
    t.press("1 fix" + "\x7f" * 5 + "fix" + DOWN)
    t.expect("2 of 2").expect("❯ Fix 1 test").press(ESC)
    assert "Did:" not in t.expect(" · m").text


def test_a_screen_reader_can_search_and_gets_the_command(terminal, project):
    for number in range(30):
        save(project, f"Chore {number}")
    path = save(project, "Speed up the cart", days=2)
    t = terminal("--screen-reader", "-r", ready="10 of 31 are listed")
    t.wait(1.2).send("cart")
    t.expect("1. Speed up the cart (2 days ago · 1 prompt)").wait(1.2).send("1")
    t.expect("Did: Speed up the cart").press(ctrl("d"))
    assert printed_command(t) == ["--screen-reader", "--resume", path.stem[:8]]


async def test_a_name_given_first_is_kept_and_a_copy_gets_its_own(talk, server, project):
    t = talk()
    await User(t).type("/rename  'tax\n rounding'")
    await t.turn("Fix it", say("Done."))
    await t.session.close()
    assert "tax" not in json.dumps(server.requests).replace("syntax", "")
    server.play(say("Forked."))
    run_vivace(project, server.env, "-r", "tax rounding", "--fork-session", "-p", "More")
    names = [outline.name for _, outline in outlined_chats(project)]
    assert names == ["tax rounding (copy)", "tax rounding"]


def test_a_name_that_is_unknown_or_shared_is_explained(server, project):
    first = shutil.copy(NAMED, save(project, "x"))
    assert 'mean "tax rounding"?' in run_vivace(project, server.env, "-r", "tax", "Hi").stderr
    shutil.copy(NAMED, save(project, "x"))
    said = run_vivace(project, server.env, "-r", "tax rounding", "Hi").stderr
    assert "2 conversations are named" in said and first.stem in said
    assert server.requests == []


def test_the_stored_name_needs_no_new_kind_of_record():
    saved = Saved("id", NAMED, 0)
    loaded = saved.load()
    assert (saved.outline(), loaded.chat.name, loaded.warnings) == (OUTLINE, "tax rounding", [])
    kinds = [
        {json.loads(line)["type"] for line in file.read_text().splitlines()}
        for file in (NAMED, FIXTURES / "transcript-v1.jsonl")
    ]
    assert kinds[0] <= kinds[1]


def test_the_listing_is_cached_until_a_file_changes(project):
    path = transcript_path(project, "0b9f6a52-1c3d-4e5f-8a7b-9c0d1e2f3a4b")
    write(path.parent, {path.name: "{}\n"})
    os.utime(path, (1767225600, 1767225600))
    cache = shutil.copy(FIXTURES / "listing-v1.json", project_home(project) / "listing.json")
    assert outlined_chats(project)[0][1] == OUTLINE
    path.write_text(NAMED.read_text().replace("tax rounding", "cents"))
    assert outlined_chats(project)[0][1].name == "cents"
    cache.write_text("{damaged")
    assert outlined_chats(project)[0][1].name == "cents"
