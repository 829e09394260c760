"""The table in docs/limits.md is true, and the real command refuses quickly what is past it."""

import os
import re
import resource
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import pytest
from prompt_toolkit.keys import Keys

from vivace.frontends.terminal.input.editor import MAX_PASTE_CHARS
from vivace.frontends.terminal.input.pasting import END, _Parser
from vivace.shortcuts.intent import END_CHARS, classify
from vivace.store.files import project_home

from support.server import Forever, call, calls, chunk, ending, say, shell
from support.talk import VIVACE

MEMORY_BYTES, CPU_SECONDS = 1 << 30, 15
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "MB": 1_000_000, "": 1}
# By the start of a row: a module, and the constants that its figures stand for.
ROWS = {
    "Piped input": "cli.piped MAX_BYTES",
    "A line of stream-json": "frontends.headless.incoming MAX_LINE_BYTES",
    "A paste": "frontends.terminal.input.editor MAX_PASTE_CHARS",
    "`@` mentions": "commands.input.paths MAX_MENTIONS",
    "Text that mentions": "commands.input.mentions MAX_TOKENS",
    "Images in": "tools.images MAX_IMAGES",
    "What [intent]": "shortcuts.intent END_CHARS",
    "An event": "models.sse MAX_EVENT_BYTES",
    "A reply": "models.assembly MAX_REPLY_CHARS",
    "Calls in": "models.assembly MAX_CALLS",
    "Rounds in": "core.limits MAX_ROUNDS",
    "The same batch": "core.limits MAX_REPEATS MAX_POLLS",
    "Replies in a row": "core.cut_replies MAX_CONTINUATIONS",
    "A wait": "models.client MAX_WAIT_S",
    "A file to": "workspace.text_file MAX_FILE_BYTES",
    "An image": "tools.images MAX_IMAGE_BYTES",
    "A side of": "models.images MAX_SIDE",
    "A PDF": "tools.read_file MAX_PDF_BYTES",
    "Pages of": "tools.pdfs MAX_PAGES",
    "Text from `read_file`": "tools.read_file DEFAULT_LINES MAX_FILE_CHARS MAX_CALL_CHARS",
    "Further paths": "tools.read_file MAX_FURTHER_PATHS",
    "Further edits": "tools.edit MAX_FURTHER_EDITS",
    "A notebook": "tools.notebook MAX_OUTPUT_CHARS",
    "Matches": "tools.grep_search DEFAULT_MATCHES MAX_MATCHES tools.search MAX_LINE_CHARS",
    "Time for `grep": "tools.search MAX_SECONDS",
    "Files that it decodes": "tools.search MAX_DECODED_FILES",
    "Names from": "tools.listings MAX_NAMES",
    "Patterns": "workspace.globs MAX_ALTERNATIVES",
    "Lines of `/diff`": "commands.reports MAX_DIFF_LINES "
    "frontends.terminal.transcript.items DIFF_ROWS",
    "Untracked files": "tools.printed MAX_FILES commands.reports MAX_NEW_FILE_LINES",
    "Rows of a diff": "frontends.terminal.diffs.drawing MAX_STYLED_ROWS MAX_STYLED_CHARS",
    "A command's output in": "process.output KEPT_CHARS",
    "All outputs": "frontends.terminal.transcript.item_log MAX_OUTPUT_CHARS",
    "A file in the [def": "shortcuts.index.sources MAX_FILE_BYTES",
    "Files in that index": "shortcuts.index.builder MAX_FILES MAX_ENTRIES",
    "What the index": "shortcuts.index.words MAX_PROMPT_CHARS MAX_TERMS",
    "A shell line": "tools.shell MAX_COMMAND_BYTES",
    "Nesting in a shell": "permissions.shell.parsing MAX_NESTING",
    "A command's `timeout`": "tools.shell MAX_TIMEOUT_MS",
    "A result of a command": "core.tool MAX_RESULT_CHARS",
    "A result of any other": "core.tool MAX_PAGED_CHARS",
    "A result of a library": "core.tool MAX_PAGED_CHARS",
    "That file": "process.output MAX_SAVED_CHARS",
    "A background command's log": "process.output MAX_LOG_CHARS",
    "A background command's output": "process.shell_run BACKGROUND_BYTES_PER_S",
    "Notifications": "process.notifications MAX_WAITING",
    "An event of a monitor": "features.background.monitor EVENT_BYTES",
    "Background tasks": "process.tasks MAX_RUNNING",
    "Scheduled": "features.background.schedule MAX_JOBS MAX_PROMPT_CHARS",
    "Steps in": "features.planning.todo MAX_TODOS",
    "A hook's": "features.hooks.command MAX_OUTPUT_BYTES",
    "A page for": "models.pages MAX_PAGE_BYTES tools.web_fetch.tool MAX_SECONDS MAX_REDIRECTS",
    "A result of `web_search`": "features.web_search.tool MAX_HITS MAX_CHARS",
    "The diffs of": "commands.review.files MAX_FILES commands.review.request MAX_TOKENS",
    "Text from `web_fetch`": "tools.web_fetch.tool MAX_CHARS",
    "A message from": "features.mcp.stdio MAX_MESSAGE_BYTES",
    "Lines in a row": "features.mcp.stdio MAX_STRAY_LINES",
    "Its tools": "features.mcp.connection MAX_LISTED",
    "A tool result": "frontends.wire.messages MAX_RESULT_BYTES",
    "What a reader": "frontends.dual.event_writer MAX_WAITING_BYTES",
    "A settings": "workspace.reading MAX_FILE_BYTES",
    "A `.gitignore`": "workspace.reading MAX_FILE_BYTES",
    "Nesting in a setting": "config.layers MAX_DEPTH",
    "Front matter": "config.front_matter MAX_HEADER_SIZE MAX_DEPTH",
    "Context files": "context.files MAX_CONTEXT_CHARS",
    "Imports": "context.files MAX_IMPORT_DEPTH",
    "Memory": "context.memory MAX_FACT_CHARS MAX_FILE_CHARS",
    "Saved output": "store.pruning OUTPUT_DAYS",
    "Snapshots": "store.pruning SNAPSHOT_DAYS",
    "An unused def": "shortcuts.index.cache UNUSED_DAYS",
}


def constants(words):
    for word in words.split():
        if word.islower():
            module = import_module(f"vivace.{word}")
        else:
            yield getattr(module, word)


def test_the_table_matches_the_constants():
    page = (Path(__file__).parent.parent / "docs/limits.md").read_text()
    rows = re.findall(r"(?m)^\| (.+) \| (\d.*) \| .+ \|$", page)
    for (what, limit), (start, words) in zip(rows, ROWS.items(), strict=True):
        figures = re.findall(r"(\d[\d,]*) ?(KiB|MiB|MB|)", limit)
        stated = [int(number.replace(",", "")) * UNITS[unit] for number, unit in figures]
        assert what.startswith(start) and stated == list(constants(words)), what


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


@pytest.fixture
def capped(server, project):
    """Runs the command with little memory and time."""

    def run(*words, stdin=os.devnull):
        with open(stdin) as source:
            done = subprocess.run(
                [*VIVACE, "-y", *words],
                cwd=project,
                env=os.environ | server.env,
                stdin=source,
                capture_output=True,
                text=True,
                preexec_fn=cap,
                timeout=60,
            )
        assert done.returncode >= 0 and "Traceback" not in done.stderr
        return done

    return run


def huge(path, text_bytes=0):
    """Ten gigabytes, of which only the text takes room."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("text\n" * (text_bytes // 5))
    os.truncate(path, 10**10)


@pytest.mark.parametrize(
    ("flags", "said"),
    [("-p Go", "8 MiB"), ("--input-format stream-json --output-format stream-json", "32 MiB")],
)
def test_endless_input(capped, flags, said):
    done = capped(*flags.split(), stdin="/dev/zero")
    assert done.returncode == 42 and said in done.stderr


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ([b"data: ", Forever(b"a" * (4 << 20))], "16 MiB"),
        ([chunk(content="a" * (1 << 20))] * 17, "16,777,216 characters"),
        (calls(*[("glob", {"pattern": f"{n}"}) for n in range(129)]), "128 calls"),
    ],
    ids=["event", "reply", "batch"],
)
def test_a_reply_past_a_limit(capped, server, reply, said):
    server.play(reply)
    done = capped("-p", "Go")
    assert done.returncode == 1 and said in done.stderr and len(server.requests) == 1


def test_calls_past_a_limit(capped, server, project):
    for name in ("a.txt", "a.png", "a.pdf", "a.ipynb"):
        huge(project / name, 21_000_000 if name in ("a.txt", "a.ipynb") else 0)
    edit = {"file_path": "a.txt", "old_string": "a", "new_string": "b"}
    cases = [
        ("read_file", {"file_path": "a.txt"}, "For more, use offset 2000"),
        ("read_file", {"file_path": "a.ipynb"}, "For more, use offset 2000"),
        ("read_file", {"file_path": "a.png"}, "5,000,000"),
        ("read_file", {"file_path": "a.pdf"}, "100,000,000"),
        ("read_file", {"file_path": "/dev/zero"}, "not a file"),
        ("read_file", {"file_path": "a", "more_paths": ["b"] * 51}, "at most 50"),
        ("read_file", '{"file_path": ' + "[" * 100_000 + "]" * 100_000 + "}", "depth"),
        ("edit", edit, "20,000,000"),
        ("edit", edit | {"more_edits": [edit] * 201}, "at most 200"),
        ("glob", {"pattern": "{a,b}" * 40}, "256"),
        ("run_shell_command", {"command": "true " * 40_000}, "131,000 bytes"),
        ("run_shell_command", {"command": "true " + "a" * 130_995}, "(no output)"),
        ("run_shell_command", {"command": "head -c 10000000 /dev/zero | tr '\\0' a"}, "/output/"),
    ]
    server.play(calls(*[case[:2] for case in cases]), say("Done."))
    assert capped("-p", "Go @a.txt @a.png").stdout == "Done.\n"
    results = server.requests[-1]["messages"][3:]
    for (*_, said), result in zip(cases, results, strict=True):
        assert said in result["content"] and len(result["content"]) < 30_000


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (".qwen/settings.json", None, "1,000,000 bytes"),
        (".qwen/settings.json", '{"env": ' + "[" * 100_000, "deeply nested"),
        (".qwen/settings.json", '{"env": ' + "[" * 50 + "]" * 50 + "}", "40 deep"),
        (
            ".qwen/skills/a/SKILL.md",
            "---\nname: a\nx: " + "[" * 35 + "]" * 35 + "\n---\n",
            "30 levels",
        ),
        ("QWEN.md", None, "1,000,000 bytes"),
        (".env", None, "1,000,000 bytes"),
    ],
    ids=["size", "depth", "value", "skill", "context", "dotenv"],
)
def test_configuration_past_a_limit(capped, server, project, name, text, said):
    huge(project / name)
    if text:
        (project / name).write_text(text)
    server.play(say("Done."))
    complaint = capped("-p", "Go").stderr
    assert name in complaint and said in complaint


def test_a_huge_ignore_file(capped, server, project):
    huge(project / ".gitignore")
    (project / "a.txt").write_text("words")
    server.play(say("Done."))
    assert capped("-p", "Fix a.txt").stdout == "Done.\n"


def test_the_longest_prompt_is_sent_whole(capped, server, home, tmp_path):
    (home / ".qwen").mkdir()
    window = '{"model": {"generationConfig": {"contextWindowSize": 10000000}}}'
    (home / ".qwen/settings.json").write_text(window)
    (file := tmp_path / "prompt").write_text(prompt := "`a` " * (2 << 20))
    server.play([chunk(content="Done."), *ending()])
    assert capped(stdin=file).stdout == "Done.\n" and prompt.strip() in server.text()


def test_the_unread_middle_of_a_prompt_may_ask_for_an_action():
    assert not classify("so " * (END_CHARS // 3)).has_action_word
    assert classify("so " * END_CHARS).has_action_word


def test_a_paste_past_the_limit(terminal):
    screen = terminal()
    screen.press(f"kept\x1b[200~{'a' * (MAX_PASTE_CHARS + 1)}{END}")
    screen.expect("at most 8,388,608 characters").expect("> kept")


@pytest.mark.parametrize("size", range(1, 9))
def test_pastes_are_whole_wherever_the_reads_end(size):
    typed, keys = f"a\x1b[200~b\x1b[20c{END}d\x1b[200~e{END}", []
    parser = _Parser(keys.append)
    for at in range(0, len(typed), size):
        parser.feed(typed[at : at + size])
    assert [key.data for key in keys] == ["a", "b\x1b[20c", "d", "e"]
    assert keys[1].key is Keys.BracketedPaste


def aged(path, days):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("old")
    os.utime(path, (then := time.time() - days * 86_400, then))
    return path


def test_old_copies_go_once_a_new_one_is_made(capped, server, project, home):
    output, data = home / ".vivace/output", project_home(project)
    old = [aged(output / "a/1.txt", 8).parent, aged(data / "snapshots/1", 31)]
    kept = [aged(output / "b/1.txt", 6), aged(data / "snapshots/2", 29)]
    kept += [aged(data / "chats/1.jsonl", 999), aged(project / "a.txt", 999)]
    (output / "link").symlink_to(project)
    server.play(say("Hello."))
    capped("-p", "Hello")
    assert all(path.exists() for path in old)
    wait = shell(f"while test -e {old[0]} -o -e {old[1]}; do sleep 0.01; done")
    edit = call("edit", file_path="b.txt", old_string="old", new_string="new")
    aged(project / "b.txt", 0)
    server.play(shell("seq 20000"), shell("cat b.txt"), edit, wait, say("Done."))
    assert capped("-p", "Go").stdout == "Done.\n"
    assert not any(path.exists() for path in old) and all(path.exists() for path in kept)
