import asyncio
import fcntl
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from vivace.core.events import ShortcutDecided
from vivace.providers import meter
from vivace.shortcuts.index import upkeep
from vivace.shortcuts.index.cache import Cache
from vivace.shortcuts.index.sections import MAX_LINES, sections
from vivace.shortcuts.index.words import stem, terms
from vivace.workspace.text_file import TextFile

from support.server import call, say
from support.talk import run_vivace

PROMPT = "Retrying waits too long between attempts, cap the delay"
TARGET = "def retry_delay(attempt):\n    return _doubled(attempt)\n"
HELPER = "def _doubled(n):\n    return 2**n\n"
ONLY_INDEX = {"speed": {"index": True, "attach": False, "briefing": False}}
FIXTURE = Path(__file__).parent.parent / "fixtures/index-v1.sql"


def filler(name, count=150):
    return "".join(
        f"def {name}_{n}(value):\n    return value + {n} * 1000\n\n\n" for n in range(count)
    )


def write(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


@pytest.fixture(autouse=True)
def hosted(monkeypatch):
    """A model so slow that every build is worth waiting for, even on a busy machine."""
    monkeypatch.setattr(meter.Meter, "speed", meter.Speed(90, 25_000, 85))
    monkeypatch.setattr(upkeep, "SMALL_FRESH_S", 0)


@pytest.fixture
def code(project):
    """A project too large to be indexed in memory."""
    net = f"import socket\n\n\n{filler('alpha')}{TARGET}\n\n{filler('beta')}{HELPER}"
    test = "def test_delay_of_retry():\n    assert retry_delay(1) == 2\n\n\n"
    write(
        project,
        {
            "app/net.py": net,
            "app/paint.py": filler("paint", 300),
            "tests/test_net.py": f"import pytest\n\n\n{test}{filler('test_gamma')}",
            "docs/net.md": "# Retry delay\n\nEach attempt waits longer.\n",
        },
    )
    return project


@pytest.fixture
def ask(talk, server):
    """Sends a prompt in a new conversation, with no typing. Returns the message as it was sent."""

    async def ask(prompt=PROMPT, settings=None):
        one = talk(settings=ONLY_INDEX | (settings or {}))
        assert (await one.turn(prompt, say("Done."))).outcome == "answered"
        assert not [event for event in one.of(ShortcutDecided) if "fault" in event.reason]
        return server.requests[-1]["messages"][-1]["content"]

    return ask


async def until(condition):
    async with asyncio.timeout(40):
        while not condition():
            await asyncio.sleep(0.02)


def stored(project):
    return b"".join(file.read_bytes() for file in Cache.of(project).folder.iterdir())


def test_the_forms_of_a_word_meet():
    for forms in (
        "parse parses parsing parsed parser",
        "retry retries",
        "stop stopped",
    ):
        assert len(set(map(stem, forms.split()))) == 1, forms
    assert set(terms("the HTTP dates")) < set(terms("parseHTTPDate"))
    assert terms('"; DROP * (NEAR') == ["drop", "near"]


def test_what_looks_like_a_key_gives_no_words():
    assert terms("sha256_digest " + "Qw3rt" * 4) == ["sha", "256", "digest", "sha256digest"]


def test_sections_cover_all_code_once_and_none_is_long():
    text = "LIMIT = 3\n\n\ndef long():\n" + "    step()\n" * 400
    file = TextFile(Path("a.py"), f"{text}\nTABLE = {{\n    1: 2,\n}}\n".encode())
    found = sections(file)
    numbers = [n for one in found for n in range(one.first, one.last + 1)]
    assert len(numbers) == len(set(numbers))
    assert {file.lines[n - 1] for n in set(range(1, len(file.lines))) - set(numbers)} == {""}
    assert max(one.last - one.first for one in found) < MAX_LINES
    assert list(dict.fromkeys(one.name for one in found)) == ["LIMIT", "long", "TABLE"]


async def test_described_code_comes_with_its_helper_imports_outline_and_test(code, ask):
    sent = await ask()
    assert '"app/net.py, lines 604-605 of 1209">\n' + TARGET in sent
    assert HELPER in sent
    assert "import socket" in sent
    assert "other definitions in app/net.py" in sent
    assert "import pytest" in sent
    assert "def test_delay_of_retry" in sent
    assert "def test_gamma_149" in sent  # where a new test would go
    assert "paint" not in sent
    assert "docs/net.md" not in sent


async def test_docs_come_when_asked_for_and_tests_not_for_a_question(code, ask):
    assert "Each attempt waits longer." in await ask("Document the retry delay in the docs")
    sent = await ask("Why does the retry delay grow with each attempt?")
    assert TARGET in sent
    assert "import pytest" not in sent


@pytest.mark.parametrize(
    "prompt",
    [
        "hello",
        "thanks, looks good",
        "commit this",
        "Commit the retry work and push",
        "run the tests and fix whatever fails",
        "try again",
        "show app/net.py",
        "list my workspaces",
        "What is a retry?",
    ],
)
async def test_chat_and_chores_start_nothing(code, ask, prompt):
    assert "<attachment" not in await ask(prompt)
    assert not Cache.of(code).folder.exists()


async def test_an_unrelated_prompt_gets_nothing(code, ask):
    assert "<attachment" not in await ask("Write a long poem about autumn rain and its delay")
    assert "<attachment" not in await ask("Which socket has my lamp?")


def test_a_greeting_imports_nothing_heavy(code, server):
    server.play(say("Hi."))
    done = run_vivace(code, server.env | {"PYTHONPROFILEIMPORTTIME": "1"}, "-p", "hello")
    assert "vivace.shortcuts.index.prompts" in done.stderr
    assert "sqlite" not in done.stderr
    assert "ast_grep" not in done.stderr


async def test_a_follow_up_about_the_same_code_gets_nothing(code, talk, server):
    one = talk(settings=ONLY_INDEX)
    await one.turn(PROMPT, say("Done."))
    for prompt in ("Also add jitter to the retry delay", "Now paint it", "is this paint slow?"):
        await one.turn(prompt, say("Done."))
        assert "<attachment" not in server.requests[-1]["messages"][-1]["content"]


async def test_a_tiny_project_needs_no_cache_and_sends_a_small_file_whole(project, ask):
    write(project, {"net.py": TARGET + HELPER, "paint.py": filler("paint", 3)})
    assert f'<attachment name="net.py">\n{TARGET}{HELPER}</attachment>' in await ask()
    assert not Cache.of(project).folder.exists()


async def test_tests_inside_a_source_file_rank_as_tests(project, ask):
    def functions(name, body, count=200):
        return "".join(f"fn {name}_{n}() {{\n    {body};\n}}\n\n" for n in range(count))

    target = "fn retry_delay(attempt: u32) -> u32 {\n    2 << attempt\n}"
    tests = functions("caps_retry_delay", "retry_delay(attempt)", 8) + functions("c", "d()")
    write(project, {"net.rs": f"{target}\n\n{functions('a', 'b()')}mod tests {{\n{tests}}}\n"})
    sent = await ask()
    assert target in sent
    assert 1 <= sent.count("fn caps_retry_delay") <= 3


async def test_in_another_language_the_first_search_is_the_query(code, talk, server):
    one = talk(settings=ONLY_INDEX)
    search = call("grep_search", pattern=r"retry\w*|backoff")
    await one.turn("修复重试等待太久的问题", search, say("好。"))
    assert "<attachment" not in str(server.requests[0])
    assert HELPER in server.requests[1]["messages"][-1]["content"]


async def test_it_is_built_while_the_user_types(code, terminal, server, home):
    write(home, {".vivace/settings.json": '{"speed": {"lookMs": 10000, "briefing": false}}'})
    server.play(say("Capped it."))
    screen = terminal()
    screen.press(PROMPT)
    await until(Cache.of(code).complete_ns)
    screen.press("\r")
    screen.expect("Capped it.")
    assert TARGET in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("is_tiny", [True, False])
async def test_what_is_private_or_not_handwritten_is_neither_stored_nor_sent(code, ask, is_tiny):
    if is_tiny:
        shutil.rmtree(code / "app")
        write(code, {"net.py": TARGET})
    text = "def retry_delay_attempt_cap():\n    return zebra\n"
    names = (
        "ignored.py",
        "hidden.py",
        "denied.py",
        "id_rsa.py",
        "vendor/a.py",
        "a.min.js",
        "a.svg",
    )
    write(code, dict.fromkeys(names, text))
    write(code, {"made.py": f"# Code generated by x. DO NOT EDIT.\n{text}"})
    write(code, {".gitignore": "ignored.py", ".vivaceignore": "hidden.py", "../outside.py": text})
    (code / "link.py").symlink_to(code.parent / "outside.py")
    sent = await ask(settings={"permissions": {"deny": ["Read(denied.py)"]}})
    assert TARGET in sent
    assert "zebra" not in sent
    assert is_tiny or (b"zebra" not in stored(code) and b"return value" not in stored(code))


async def test_a_file_ignored_after_indexing_is_not_sent(code, ask):
    await ask()
    write(code, {".gitignore": "net.py"})
    assert TARGET not in await ask()


async def test_a_stale_locked_index_gives_the_lines_as_they_are_now(code, ask):
    await ask()
    cache, net = Cache.of(code), code / "app/net.py"
    await until(cache.complete_ns)
    net.write_bytes(b"\xef\xbb\xbf" + (b"# new\n\n" * 5 + net.read_bytes()).replace(b"\n", b"\r\n"))
    (code / "tests/test_net.py").unlink()
    with cache.lock.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert '"app/net.py, lines 614-615 of 1219">\n' + TARGET in await ask()


async def test_changed_files_are_indexed_again(code, ask):
    await ask()
    (code / "app/net.py").rename(code / "app/wire.py")
    assert "app/wire.py, lines 604-605" in await ask()


@pytest.mark.parametrize(("start", "filler"), [(0, b"\xff"), (5_000, b"\xff"), (0, b"")])
async def test_a_damaged_index_is_built_again(code, ask, start, filler):
    await ask()
    database = Cache.of(code).database
    data = database.read_bytes()
    database.write_bytes(data[:start] + filler * (len(data) - start))
    await ask()
    assert TARGET in await ask()


async def test_a_locked_database_costs_only_the_attachment(code, ask):
    await ask()
    with closing(sqlite3.connect(Cache.of(code).database)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;")
        assert "<attachment" not in await ask()
    assert TARGET in await ask()


async def test_a_cache_that_cannot_be_written_costs_only_the_attachment(code, ask, home):
    write(home, {".vivace/index": "a file, which even root cannot make a folder in"})
    assert "<attachment" not in await ask()


async def test_two_conversations_build_one_sound_index(code, ask):
    await asyncio.gather(ask(), ask())
    assert TARGET in await ask()


async def test_a_build_that_is_cut_short_keeps_its_progress_but_is_not_used(code, talk, ask):
    write(code, {f"more/m{n}.py": filler(f"m{n}", 300) for n in range(300)})
    cache = Cache.of(code)

    def indexed():
        try:
            with closing(sqlite3.connect(f"{cache.database.as_uri()}?mode=rw", uri=True)) as db:
                return db.execute("SELECT count(*) FROM files").fetchone()[0]
        except sqlite3.OperationalError:
            return 0

    one = talk(settings=ONLY_INDEX)
    one.runner.typed(PROMPT)
    await until(indexed)
    await one.session.close()
    assert indexed()
    assert not cache.complete_ns()
    with cache.lock.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # so the builder has gone
        assert "<attachment" not in await ask()


async def test_the_home_folder_is_never_walked(code, ask, monkeypatch):
    monkeypatch.setenv("HOME", str(code))
    assert "<attachment" not in await ask()
    assert not Cache.of(code).folder.exists()


async def test_the_builder_imports_nothing_from_the_project(code, ask, monkeypatch):
    write(code, {"msgspec.py": "raise SystemExit"})
    monkeypatch.chdir(code)
    monkeypatch.setenv("PYTHONPATH", ".")
    assert TARGET in await ask()


async def test_an_unused_index_is_pruned(code, ask):
    old = Cache.of(code / "other").folder
    old.mkdir(parents=True)
    os.utime(old, (0, time.time() - 40 * 86_400))
    await ask()
    await until(lambda: not old.exists())


async def test_the_stored_format_still_opens(code, ask):
    write(code, {"net.py": TARGET})
    cache = Cache.of(code)
    cache.folder.mkdir(parents=True)
    cache.stamp.touch()
    with closing(sqlite3.connect(cache.database)) as database:
        database.executescript(FIXTURE.read_text())
    with cache.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that nothing else is indexed
        assert f'<attachment name="net.py">\n{TARGET}' in await ask("Cap the retry delay")
