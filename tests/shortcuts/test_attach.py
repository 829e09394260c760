import asyncio
import random
import time

import pytest

from vivace.core.events import ShortcutDecided
from vivace.core.text import estimate_tokens
from vivace.shortcuts.outbox.excerpts import enclosing
from vivace.shortcuts.outbox.lookups import MATCHES_FRESH_S, Lookups

from support.files import commit_all, write
from support.server import call, say, shell
from support.talk import Talk

OK = say("ok")
SECRET = "hunter2"


def long_module(functions=400):
    return "".join(
        f"def step_{n}(x):\n    y = x + {n}\n    return y\n\n\n" for n in range(functions)
    )


async def first_request(talk, server, prompt, **fields):
    await talk(**fields).turn(prompt, OK)
    return server.requests[0]["messages"][1]["content"].partition(prompt)[2]


@pytest.mark.parametrize(
    "prompt", ["Fix src/pay.go", "Fix pay.go.", "修复pay.go的问题", "Corrige ./src/pay.go:1"]
)
async def test_a_named_file_follows_the_prompt_and_counts_as_read(talk, server, project, prompt):
    write(project, {"src/pay.go": "package pay\n"})
    t = talk()
    await t.turn(
        prompt, call("edit", file_path="src/pay.go", old_string="pay", new_string="paid"), OK
    )
    attached = server.text(0).partition(prompt)[2]
    assert "package pay" in attached
    assert attached.endswith("call no tool to read: src/pay.go.")
    assert t.of(ShortcutDecided)[0].subjects == ("src/pay.go",)
    assert (project / "src/pay.go").read_text() == "package paid\n"


async def test_a_base_name_that_two_files_share_is_left(talk, server, project):
    write(project, {"a/util.py": "a", "b/util.py": "b"})
    assert await first_request(talk, server, "Fix util.py") == ""


async def test_a_file_is_attached_again_only_when_it_has_changed(talk, server, project):
    write(project, {"a.py": "first = 1\n"})
    t = talk()
    await t.turn("Explain a.py", OK)
    await t.turn("Explain a.py again", OK)
    write(project, {"a.py": "second = 2\n"})
    await t.turn("Explain a.py now", OK)
    assert (server.text().count("first = 1"), server.text().count("second = 2")) == (1, 1)


async def test_of_a_large_file_only_the_named_block_goes_and_says_so(talk, server, project):
    write(project, {"big.py": long_module()})
    attached = await first_request(talk, server, "Explain big.py:502")
    assert "def step_100(x)" in attached
    assert "step_110" not in attached
    assert 'name="big.py, lines 501-503 of 2000"' in attached and "Complete" not in attached


async def test_an_identifier_brings_its_matches_and_their_code(talk, server, project):
    write(
        project,
        {"big.py": long_module(), "use.py": "import big\nbig.step_7(1)\n", "other.py": "nothing"},
    )
    attached = await first_request(talk, server, "Who calls step_7?")
    assert "use.py:2:big.step_7(1)" in attached
    assert "import big" in attached
    assert "y = x + 7" in attached
    assert "step_70" not in attached
    assert "nothing" not in attached


async def test_a_word_with_too_many_matches_brings_none(talk, server, project):
    write(project, {"a.py": "a_b\n" * 99})
    assert "matches of a_b" not in await first_request(talk, server, "Explain a_b")


async def test_what_is_not_found_in_time_is_left_out(talk, server, project):
    write(project, {"deep/a.py": "some_name = 1\n"})
    settings = {"speed": {"lookMs": 0}}
    assert await first_request(talk, server, "Explain some_name in a.py", settings=settings) == ""


async def test_a_first_import_does_not_use_up_the_time_for_looking():
    async def importing():
        time.sleep(0.3)
        await asyncio.sleep(0.01)
        return "found"

    assert await Lookups(None, 0.2).in_time(importing()) == "found"


async def test_a_slow_hook_does_not_use_up_the_time_for_looking(talk, server, project):
    write(project, {"deep/a.py": "some_name = 1\n"})
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "sleep 1.1"}]}]}
    settings = {"speed": {"lookMs": 1000}, "hooks": hooks}
    sent = await first_request(talk, server, "Explain some_name", settings=settings)
    assert "some_name = 1" in sent


@pytest.mark.parametrize(
    ("field", "prompt", "is_attached"),
    [
        ("", "Which Releases are out?", True),
        ("", "Which prereleases are out?", False),
        ("run: ./list", "Which releases are out?", False),
        ("allowedTools: [Bash]", "Which releases are out?", False),
        ("model: other", "Which releases are out?", False),
        ("disable-model-invocation: true", "Which releases are out?", False),
    ],
)
async def test_a_plain_skill_that_the_prompt_names_is_attached(
    talk, server, project, field, prompt, is_attached
):
    text = f"---\nname: releases\ndescription: Lists.\n{field}\n---\nAsk the registry.\n"
    write(project, {".qwen/skills/releases/SKILL.md": text})
    assert ("Ask the registry." in await first_request(talk, server, prompt)) is is_attached


async def test_the_changes_are_attached_without_secret_files(talk, server, project):
    write(project, {"a.py": "old\n", ".env": "KEY=1\n"})
    commit_all(project)
    write(project, {"a.py": "new\n", ".env": f"KEY={SECRET}\n", "b.py": ""})
    attached = await first_request(talk, server, "Review my changes")
    assert "-old\n+new" in attached
    assert "?? b.py" in attached
    assert SECRET not in attached
    assert "Complete" not in attached


FORBIDDEN = {
    "dotenv": (".env", {}, {}),
    "key": ("certs/server.pem", {}, {}),
    "git-ignored": ("out/a.txt", {".gitignore": "out/\n"}, {}),
    "qwen-ignored": ("a.txt", {".qwenignore": "a.txt\n"}, {}),
    "denied": ("a.txt", {}, {"permissions": {"deny": ["Read(a.txt)"]}}),
    "asked": ("a.txt", {}, {"permissions": {"ask": ["Read(*.txt)"]}}),
    "reading denied": ("a.txt", {}, {"permissions": {"deny": ["Read"]}}),
    "outside": ("../a.txt", {}, {}),
    "binary": ("a.txt", {"a.txt": f"\0db_token {SECRET}"}, {}),
}


@pytest.mark.parametrize("through_link", [False, True])
@pytest.mark.parametrize("kind", FORBIDDEN)
async def test_a_forbidden_file_is_sent_at_no_moment(talk, server, project, kind, through_link):
    name, files, settings = FORBIDDEN[kind]
    write(project, {name: f"db_token {SECRET}\n"} | files)
    if through_link:
        (project / "link.md").symlink_to(name)
        name = "link.md"
    t = talk(settings=settings)
    await t.turn(f"Explain {name} and db_token", OK)
    await t.turn(f"Show me {name}", OK)
    failure = shell(f"echo '  File \"{name}\", line 1'; false")
    await t.turn(
        "Go", failure, call("edit", file_path=name, old_string="db_tokn", new_string=""), OK
    )
    assert len(server.requests) == 5
    assert SECRET not in server.text()


@pytest.mark.parametrize("seed", range(6))
async def test_attachments_stay_within_the_budget(talk, server, project, seed):
    rng = random.Random(seed)
    names = [f"f{n}.py" for n in range(10)]
    write(
        project,
        {name: long_module(rng.choice([1, 2, 10, 30, 300])) for name in names} | {"z.py": "z = 1"},
    )
    window = rng.choice([2_000, 4_000, 200_000])
    settings = {"model": {"generationConfig": {"contextWindowSize": window}}}
    attached = await first_request(
        talk, server, f"Fix z.py {' '.join(names)} and step_1", settings=settings
    )
    # On loopback and unmeasured: a round of 1.35 s is worth 675 tokens at 500 a second.
    assert 0 < estimate_tokens(attached) <= min(window // 10, 675)


@pytest.mark.parametrize(
    "line",
    [
        '  File "{root}/src/a.py", line 2, in f',
        "src/a.py:2:5: error: no",
        "\\033[1m  --> src/a.py\\033[0m:2:5",
        "    at f (file://{root}/src/a.py:2:9)",
        "src/a.py(2,5): error TS1",
        "    a.py:2: got 1",
    ],
)
async def test_a_failure_brings_the_code_that_it_points_at(talk, server, project, line):
    write(project, {"src/a.py": "one = 1\ntwo = 2\n"})
    command = f"printf '{line.format(root=project)}\\n'"
    await talk().turn("Go", shell(command), shell(f"{command}; false"), OK)
    assert "two = 2" not in server.text(1)
    assert "two = 2" in server.requests[2]["messages"][-1]["content"]


async def test_a_search_brings_small_files_whole(talk, server, project):
    write(project, {"a.py": "needle = 1\nthread = 2\n"})
    await talk().turn("Go", call("grep_search", pattern="needle"), OK)
    assert "thread = 2" in server.requests[1]["messages"][-1]["content"]


async def test_an_exact_edit_brings_nothing_and_a_miss_the_closest_lines(talk, server, project):
    write(project, {"big.py": long_module()})
    await talk().turn(
        "Go",
        call("read_file", file_path="big.py", limit=1),
        call("edit", file_path="big.py", old_string="def step_250(x, z):", new_string=""),
        call("edit", file_path="big.py", old_string="x + 250\n", new_string="x - 250\n"),
        OK,
    )
    miss, edit = (request["messages"][-1]["content"] for request in server.requests[2:])
    assert "def step_250(x):\n    y = x + 250" in miss
    assert "y = x - 250" not in edit


async def test_the_switch_turns_it_off(talk, server, project):
    write(project, {"a.py": "a = 1"})
    assert (
        await first_request(talk, server, "Show me a.py", settings={"speed": {"attach": False}})
        == ""
    )


def test_the_enclosing_block_is_found_in_a_language_with_braces():
    lines = ["int a;", *[""] * 9, "int f(int x)", "{", *["    x++;"] * 20, "}", *[""] * 9, "int b;"]
    assert enclosing(lines, 25)[0] <= 12
    assert enclosing(lines, 25)[1] == 33
    assert enclosing(lines, 11)[1] == 33


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ('Fix "my notes.txt"', "my notes.txt"),
        ("Fix my notes.txt, please", "my notes.txt"),
        ("Fix my\\ notes.txt", "my notes.txt"),
        ("Explain `User Guide.md`", "docs/User Guide.md"),
        ("解释一下说明.md的内容", "docs/说明.md"),
        ("修复 数据/报表2024.csv", "数据/报表2024.csv"),
        ("Объясни заметки.md", "заметки.md"),
        ("Explain main.hx.", "src/main.hx"),
        ("Explain (app/(auth)/[id]/page.tsx)", "app/(auth)/[id]/page.tsx"),
        ("修复.prettierrc", ".prettierrc"),
        ('Fix ".prettierrc"', ".prettierrc"),
        ("Explain R&D.md", "R&D.md"),
        ("Explain the README", "README.md"),
    ],
)
async def test_a_file_is_found_whatever_its_name(talk, server, project, prompt, name):
    write(project, {name: "wanted", "notes.txt": "other", "page.tsx": "other", "D.md": "other"})
    attached = await first_request(talk, server, prompt)
    assert attached.endswith(f"call no tool to read: {name}.")
    assert "other" not in attached


@pytest.mark.parametrize(
    "prompt", ["Explain the Parser class", "where is Parser defined", "解释Parser类"]
)
async def test_a_plain_word_is_an_identifier_if_the_prompt_says_so(talk, server, project, prompt):
    write(project, {"a.rb": "class Parser\n  wanted\nend\n"})
    assert "wanted" in await first_request(talk, server, prompt)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("    at f ({root}/src/a.js:2:9)", "src/a.js"),
        ("    at f ({root}/my src/a.js:2:9)", "my src/a.js"),
        ("    at f ({uri}/src/a.js:2:9)", "src/a.js"),
        ("app/(shop)/[id]/page.tsx(2,5): error TS2322", "app/(shop)/[id]/page.tsx"),
        ("./main.go:2:1: undefined: x", "cmd/main.go"),
        ("../src/a.c:2:1: error: expected", "src/a.c"),
        ("[ERROR] {root}/src/A.java:[2,5] cannot find symbol", "src/A.java"),
        ("\tat com.shop.A.run(A.java:2)", "src/com/shop/A.java"),
    ],
)
async def test_a_failure_is_traced_in_any_folder(server, tmp_path, line, name):
    root = tmp_path.resolve() / "My Work"
    output = line.format(root=root, uri=root.as_uri())
    write(root, {name: "one\nwanted\n", "out": output})
    t = Talk(server, root)
    await t.turn("Go", shell("cat out; false"), OK)
    await t.session.close()
    assert "wanted" in server.text()


async def test_matches_from_a_while_before_enter_are_not_sent(talk, server, project):
    write(project, {"a.py": "old_name = 1\n"})
    t = talk()
    t.runner.typed("Explain old_name")
    await asyncio.sleep(MATCHES_FRESH_S + 0.1)
    write(project, {"b.py": "print(old_name)\n"})
    await t.turn("Explain old_name", OK)
    assert "b.py:1:" in server.text()


async def test_a_diff_goes_again_only_if_the_latest_differs(talk, server, project):
    write(project, {"a.txt": "base\n"})
    commit_all(project)
    t = talk()
    for text in ("one", "one", "two", "one"):
        write(project, {"a.txt": f"{text}\n"})
        await t.turn("what's changed?", OK)
    assert (server.text().count("+one"), server.text().count("+two")) == (2, 1)


async def test_a_fault_in_a_shortcut_falls_back_to_the_plain_loop(talk, project, monkeypatch):
    monkeypatch.setattr("vivace.shortcuts.attach.plugin.classify", lambda _: 1 / 0)
    t = talk()
    t.runner.typed("Fix a.py")
    assert (await t.turn("Fix a.py", OK)).outcome == "answered"
    assert "ZeroDivisionError" in t.of(ShortcutDecided)[0].reason
