import pytest

from vivace.core.events import HeldBack, Notice
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import call, calls, say, shell
from support.talk import assert_valid, run_vivace

RULE = "Indent with three spaces."
READ = ("read_file", {"file_path": "packages/web/src/a.js"})


@pytest.fixture(autouse=True)
def packages(project):
    files = {"web/AGENTS.md": RULE, "web/src/a.js": "let a\n", "api/QWEN.md": "Not this."}
    write(project / "packages", files)


@pytest.mark.parametrize(
    "one",
    [
        READ,
        ("write_file", {"file_path": "packages/web/new/b.js", "content": "b"}),
        ("grep_search", {"pattern": "let a"}),
        ("glob", {"pattern": "**/*.js"}),
        ("run_shell_command", {"command": "true", "directory": "packages/web"}),
        ("run_shell_command", {"command": "cd 'packages/web' && true"}),
    ],
)
async def test_they_come_once_with_the_first_result(talk, server, one):
    await talk().turn("Go", calls(one), calls(READ), say("ok"))
    assert [server.text(n).count(RULE) for n in range(3)] == [0, 1, 1]
    assert "Not this." not in server.text()
    assert_valid(server.requests)


@pytest.mark.parametrize(
    "flags",
    [["Explain packages/web/src/a.js"], ["--no-shortcuts", "Explain @packages/web/src/a.js"]],
)
def test_they_come_with_an_attachment(server, project, flags):
    server.play(say("ok"))
    run_vivace(project, server.env, *flags)
    assert RULE in server.text()


async def test_outer_folders_come_first_and_imports_are_followed(talk, server, project):
    write(
        project, {"packages/QWEN.md": "\ufeffOuter.\r\n@style.md\r\n", "packages/style.md": "Lean."}
    )
    await talk().turn("Go", calls(READ), say("ok"))
    assert server.text().index("Outer.") < server.text().index("Lean.") < server.text().index(RULE)


async def test_an_early_answer_is_dropped_for_them(talk):
    edit = ("write_file", {"file_path": "packages/web/b.js", "content": "b"})
    batch = calls(
        edit, ("run_shell_command", {"command": "touch ok"}), ("finish", {"answer": "Early"})
    )
    assert (await talk().turn("Go", batch, say("Late"))).answer == "Late"


@pytest.mark.parametrize(
    ("files", "fields", "prompt"),
    [
        ({".qwenignore": "AGENTS.md"}, {}, "Go"),
        ({}, {"settings": {"permissions": {"deny": ["Read(**/AGENTS.md)"]}}}, "Go"),
        ({"packages/web/AGENTS.md": f"{RULE} Use ghp_{'a1B2' * 9}."}, {}, "Go"),
        ({}, {}, "Do not open packages/web/AGENTS.md"),
    ],
)
async def test_private_ones_are_held_back(talk, server, project, files, fields, prompt):
    write(project, files)
    t = talk(**fields)
    await t.turn(prompt, calls(READ), say("ok"))
    assert RULE not in server.text()
    assert "packages/web/AGENTS.md" in t.of(HeldBack)[0].names


async def test_nothing_comes_from_outside_a_dependency_or_in_safe_mode(talk, server, project):
    write(project, {"../far.md": RULE, "node_modules/x/AGENTS.md": RULE})
    (project / "packages/api/AGENTS.md").symlink_to(project.parent / "far.md")
    await talk().turn("Go", shell("ls node_modules/x packages/api"), say("ok"))
    assert RULE not in server.text() and "Not this." in server.text()
    await talk(is_safe_mode=True).turn("Go", calls(READ), say("ok"))
    assert RULE not in server.text()


async def test_one_that_cannot_be_read_is_reported_once(talk, project):
    (project / "packages/web/AGENTS.md").write_text("Too long.\n" * 110_000)
    t = talk()
    await t.turn("Go", calls(READ), shell("ls packages/web"), say("ok"))
    assert ["AGENTS.md" in notice.text for notice in t.of(Notice)] == [True]


async def test_a_subagent_gets_them(talk, server):
    ask = call("agent", description="look", prompt="Look", run_in_background=False)
    await talk().turn("Go", ask, calls(READ), say("Seen"), say("ok"))
    assert RULE in server.text(2)


async def test_a_resumed_conversation_is_not_told_twice(talk, server):
    first = talk()
    await first.turn("Go", calls(READ), say("ok"))
    await first.session.close()
    await talk(opening=ResumeOptions()).turn("More", calls(READ), say("ok"))
    assert server.text().count(RULE) == 1
