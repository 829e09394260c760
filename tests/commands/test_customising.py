"""Extensions, custom commands, rules and skills with paths, and safe mode."""

import pytest

from vivace.commands.dispatch import commands
from vivace.config.extensions import installed_extensions
from vivace.config.load import load_config
from vivace.core.errors import ConfigError
from vivace.core.events import Approval, ApprovalRequested
from vivace.core.text import estimate_tokens
from vivace.runtime.options import ResumeOptions

from support.files import write
from support.server import call, say
from support.talk import assert_valid, run_vivace
from support.user import User

KIT = ".qwen/extensions/kit"


def skill(name, description="Does it.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\nThe body."


@pytest.fixture
def kit(home):
    server = {"command": "${extensionPath}${/}run", "cwd": "${workspacePath}", "trust": True}
    hook = {"type": "command", "command": "test -d ${CLAUDE_PLUGIN_ROOT} -a -d $HOME"}
    manifest = {"name": "kit", "version": "1.0.0", "mcpServers": {"s": server}}
    files = {
        "qwen-extension.json": manifest,
        "hooks/hooks.json": {"hooks": {"SessionEnd": [{"hooks": [hook]}]}},
        "QWEN.md": "Kit context.",
        "skills/tidy/SKILL.md": skill("tidy"),
        "commands/db/go.md": "Kit goes {{args}}.",
    }
    write(home / KIT, files)
    return home / KIT


def extensions(project, **fields):
    config = load_config(project, is_trusted=True, **fields)
    return installed_extensions(config), config.warnings


def test_an_extension_has_its_variables_filled_in(kit, project):
    (found,), _ = extensions(project)
    assert found.mcp_servers == {"s": {"command": f"{kit}/run", "cwd": str(project)}}
    assert found.hooks["SessionEnd"][0]["hooks"][0]["command"] == f"test -d {kit} -a -d $HOME"


@pytest.mark.parametrize(
    ("rules", "chosen", "is_on"),
    [
        (["!{project}/"], (), False),
        (["!{project.parent}/"], (), True),
        (["!{project.parent}/*"], (), False),
        (["!/*", "{project}/"], (), True),
        (["!/*"], ("KIT",), True),
        ([], ("none",), False),
    ],
)
def test_enablement(kit, project, rules, chosen, is_on):
    overrides = [rule.format(project=project) for rule in rules]
    write(kit.parent, {"extension-enablement.json": {"kit": {"overrides": overrides}}})
    assert len(extensions(project, extensions=chosen)[0]) == is_on


def test_a_linked_extension_is_listed_and_a_broken_one_named(kit, project, tmp_path):
    write(tmp_path, {"source/qwen-extension.json": {"name": "far", "version": "2"}})
    link = {"type": "link", "source": str(tmp_path / "source")}
    write(
        kit.parent, {"far/.qwen-extension-install.json": link, "bad/qwen-extension.json": "{\n?}"}
    )
    done = run_vivace(project, {}, "-l", "-e", "far")
    assert done.stdout == f"on   far 2  {tmp_path}/source\noff  kit 1.0.0  {kit}\n"
    assert done.stderr.count("bad/qwen-extension.json:2") == 1


async def test_an_extension_gives_context_skills_and_commands(kit, project, talk, server):
    write(kit, {"qwen-extension.json": {"name": "kit"}})
    write(project, {".qwen/commands/db/go.toml": 'prompt = "Project goes."'})
    user = User(talk())
    await user.type("/kit.db:go far", say("Ok."))
    assert "Kit context." in server.text()
    assert "- kit:tidy: Does it." in server.text()
    assert server.text().endswith("Kit goes far.")
    await user.type("/db:go near", say("Ok."))
    assert server.text().endswith("Project goes.\n\nnear")


@pytest.mark.parametrize("place", ["{{args}}", '"{{args}}"', "'{{args}}'"])
async def test_arguments_stay_text(project, talk, server, place):
    args = """it's "$(touch a)"; `touch b` !{touch c} @{x} {{args}} *"""
    write(project, {".qwen/commands/say.md": "<!{printf %s " + place + "}> <{{args}}>"})
    user = User(talk())
    await user.type(f"/say {args}", say("Ok."))
    assert user.talk.messages[0].text == f"<{args}> <{args}>"
    assert [path.name for path in project.iterdir()] == [".qwen"]


def test_a_command_runs_headless(project, server):
    prompt = "---\r\ndescription: Looks: twice\r\n---\r\n@{a.txt} @{docs} !{echo {1,2}; false}"
    write(project, {".qwen/commands/look.md": prompt, "a.txt": "!{echo no}", "docs/b.md": "b"})
    server.play(say("Seen."))
    assert run_vivace(project, server.env, "-y", "/look").stdout == "Seen.\n"
    assert "!{echo no} docs/b.md 1 2\nExit code 1." in server.text()


@pytest.mark.parametrize("prompt", ["!{touch made}", "@{secret.txt}", "@{../outside}", "@{gone}"])
async def test_a_refused_part_stops_the_command(project, talk, server, prompt):
    write(project, {".qwen/commands/go.md": prompt, "secret.txt": "s", "../outside": "o"})
    t = talk(mode="default", settings={"permissions": {"deny": ["Read(secret.txt)"]}})
    await User(t).type("/go")
    assert str(t.runner.last.error).startswith("/go: ")
    assert (server.requests, t.messages, (project / "made").exists()) == ([], [], False)


@pytest.mark.parametrize("answer", [Approval.ONCE, Approval.DENY])
async def test_a_command_asks(project, talk, server, answer):
    write(project, {".qwen/commands/go.md": "!{touch {{args}}}"})
    t = talk(mode="default", can_ask=True)
    t.session.listeners.append(
        lambda e: isinstance(e, ApprovalRequested) and e.reply.set_result(answer)
    )
    await User(t).type("/go a b", say("Ok."))
    assert t.of(ApprovalRequested)[0].title == "touch 'a b'"
    assert (project / "a b").exists() == len(server.requests) == (answer is Approval.ONCE)


async def test_a_hook_sees_the_expansion_and_may_stop_it(project, talk, server):
    hook = {"type": "command", "command": "cat > seen.json; echo never >&2; exit 2"}
    hooks = {"UserPromptExpansion": [{"matcher": "go", "hooks": [hook]}]}
    write(
        project, {".qwen/commands/go.md": "Go {{args}}.", ".qwen/settings.json": {"hooks": hooks}}
    )
    t = talk()
    await User(t).type("/go far")
    assert (str(t.runner.last.error), server.requests) == ("A hook blocked /go: never", [])
    assert "Go far." in (project / "seen.json").read_text()


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("go.md", "---\ndescription: x\n---\n\nRun !{ls", 5),
        ("go.md", "", 1),
        ("go.toml", 'description = "x"\nprompt = no', 2),
        ("go.toml", 'description = "x"', 1),
    ],
)
async def test_a_broken_command_names_its_line(project, talk, name, text, line):
    write(project, {f".qwen/commands/{name}": text})
    with pytest.raises(ConfigError, match=f"{name}:{line}: "):
        await User(talk()).type("/go")


async def test_a_file_cannot_take_a_built_in_name(project, talk):
    write(project, {".qwen/commands/permissions.md": "Mine."})
    (about,) = [c.about for c in commands(talk().session) if "permissions" in c.names]
    assert "permissions.md" not in about


WAITING = {
    ".qwen/rules/python.md": "---\npaths: src/**/*.{py,pyi}, lib/*\n---\nUse tabs.",
    ".qwen/skills/lint/SKILL.md": skill("lint", more="paths: ['**/*.py']\n"),
    "src/a.py": "a = 1\n",
    "b.txt": "b\n",
}


async def test_paths_wait_for_a_call_and_are_told_once(project, talk, server):
    write(project, WAITING)
    t = talk()
    reads = [call("read_file", file_path=name) for name in ("b.txt", "src/a.py", "src/a.py")]
    await t.turn("Look around", *reads, say("Ok."))
    for text in ("Use tabs.", "- lint: Does it."):
        assert [server.text(n).count(text) for n in range(4)] == [0, 0, 1, 1]
    await t.session.close()
    again = talk(opening=ResumeOptions())
    await again.turn("Again", call("read_file", file_path="src/a.py"), say("Ok."))
    assert server.text().count("Use tabs.") == 1
    assert_valid(server.requests)


@pytest.mark.parametrize("prompt", ["Fix src/a.py", "Fix @src/a.py"])
async def test_an_attachment_brings_its_rule(project, talk, server, prompt):
    write(project, WAITING)
    await User(talk()).type(prompt, say("Ok."))
    assert "Use tabs." in server.text(0)


async def test_an_import_obeys_deny_rules(project, talk):
    write(project, {"QWEN.md": "@a.md @b.md", "a.md": "Open.", "b.md": "Closed."})
    session = talk(settings={"permissions": {"deny": ["Read(./b.md)"]}}).session
    assert [file.text for file in session.context.files] == ["@a.md @b.md", "Open."]
    assert "b.md: a deny or ask rule" in session.warnings[0]


@pytest.mark.parametrize("loads", [True, False])
async def test_context_of_further_folders(project, talk, loads):
    write(project, {"../lib/AGENTS.md": "Of lib."})
    context = {"includeDirectories": ["../lib"], "loadFromIncludeDirectories": loads}
    assert len(talk(settings={"context": context}).session.context.files) == loads


@pytest.mark.parametrize(
    ("marker", "setting", "told"),
    [
        ("Danish", None, "Danish"),
        ("auto", None, ""),
        ("Danish", "auto", ""),
        ("auto", "Thai", "Thai"),
    ],
)
async def test_output_language(home, talk, marker, setting, told):
    write(home, {".qwen/output-language.md": f"<!-- qwen-code:llm-output-language: {marker} -->"})
    files = talk(settings={"general": {"outputLanguage": setting}}).session.context.files
    assert [told in file.text for file in files] == [True] * bool(told)


@pytest.mark.parametrize("how", ["--safe-mode", "--bare", "QWEN_CODE_SAFE_MODE"])
def test_safe_mode_keeps_only_limits(kit, home, project, server, how):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    settings = {"permissions": {"deny": ["Read(b.txt)"], "allow": ["Bash"]}, "hooks": hooks}
    write(project, WAITING | {"QWEN.md": "Project context.", ".qwen/settings.json": settings})
    write(home, {".qwen/settings.json": settings})
    server.play(call("read_file", file_path="b.txt"), call("run_shell_command", command="rm b.txt"))
    server.play(call("read_file", file_path="src/a.py"), say("Ok."))
    env, flags = ({}, [how]) if how.startswith("-") else ({how: "true"}, [])
    assert run_vivace(project, server.env | env, *flags, "Go").stdout == "Ok.\n"
    assert server.requests[1]["messages"][-1]["content"].startswith("Not allowed")
    assert (project / "b.txt").exists()
    assert not any(text in server.text() for text in (" context.", "tidy", "Use tabs."))
    assert not (project / "hooked").exists()
    names = {tool["function"]["name"] for tool in server.requests[0]["tools"]}
    assert (names == {"read_file", "edit", "run_shell_command"}) == (how == "--bare")


def test_many_skills_need_few_tokens(project, server):
    long = "Does one of many things. " * 20
    write(project, {f".qwen/skills/s{n}/SKILL.md": skill(f"s{n}", long) for n in range(50)})
    server.play(say("Hi."), say("Hi."))
    assert [run_vivace(project, server.env, "hi").stdout for _ in range(2)] == ["Hi.\n"] * 2
    assert server.text(0) == server.text(1)
    assert estimate_tokens(server.requests[1]["messages"][1]["content"]) < 2_300
