"""Skills, commands and agent files of Claude Code and Codex."""

import pytest

from vivace.commands.foreign_report import foreign_report
from vivace.core.errors import InputError
from vivace.foreign.consent import remember_answer

from support.files import write
from support.server import call, say, shell
from support.user import User


def file(body="Body", **keys):
    lines = (f"{key.replace('_', '-')}: {value}" for key, value in keys.items())
    return "\n".join(["---", *lines, "---", body])


@pytest.fixture
def agreed(project):
    for key in "claude", "codex", "project":
        remember_answer(project, key, True)


async def prompt_for(one, line):
    await User(one).type(line, say("ok"))
    return [message.text for message in one.messages][-2]


@pytest.mark.parametrize(
    ("body", "args", "expected"),
    [
        ("Fix $ARGUMENTS.", '12 "a b"', 'Fix 12 "a b".'),
        ("$2 then $1", '12 "a b"', "a b then 12"),
        ("$1 then $0, $ARGUMENTS[1]", "a b", "b then a, b"),
        ("$1 and $2", "it's C:\\x", "it's and C:\\x"),
        ("Pay $1.50 or \\$1 to $HOME", "now", "Pay $1.50 or $1 to $HOME\n\nnow"),
        ("$1/$2", "'$2' !`date`", "$2/!`date`"),
        ("{{args}} !{date} `a!` and `b`", "", "{{args}} !{date} `a!` and `b`"),
        ("---\narguments: [who, what]\n---\n$what for $who", "Ann tea", "tea for Ann"),
        ("Is !`echo hi`.\n```!\necho a\necho b\n```", "", "Is hi.\na\nb"),
        ("!`printf '<%s>' $ARGUMENTS`", "a 'b c' *", "<a><b c><*>"),
        ("!`printf '<%s>' \"$ARGUMENTS\" '$1' $3`", "a b", "<a b><a>"),
        ("!`echo x y | awk '{print $2}'`", "", "y"),
    ],
)
async def test_placeholders(talk, project, agreed, body, args, expected):
    write(project, {".claude/commands/git/go.md": body})
    assert await prompt_for(talk(), f"/git:go {args}") == expected


@pytest.mark.parametrize("line", ["$ARGUMENTS", '"$ARGUMENTS"', "'$ARGUMENTS'", "x$1y", '"a $1"'])
async def test_arguments_never_run(talk, project, agreed, line):
    write(project, {".claude/commands/go.md": f"!`echo {line}`"})
    one = talk()
    for args in "$(touch${IFS}x)", "`touch x`", "a;touch x", "';touch x;'", '";touch x;"':
        assert "touch" in await prompt_for(one, f"/go {args}")
    assert not (project / "x").exists()


async def test_our_own_commands_are_not_filled_in(talk, project, agreed):
    write(project, {".vivace/commands/go.md": "$1 !`echo hi`", ".claude/commands/go.md": "Theirs"})
    one = talk()
    assert await prompt_for(one, "/go") == "$1 !`echo hi`"
    assert "/go is .vivace/commands/go.md" in "\n".join(foreign_report(one.session.config))


async def test_a_codex_prompt_has_its_own_rules(talk, home, agreed):
    write(home, {".codex/prompts/pr.md": "$TITLE for $$1, $2$9 !`date`"})
    for name in "prompts:pr", "pr":
        assert await prompt_for(talk(), f'/{name} TITLE="a b" c') == "a b for $1, c !`date`"


async def test_named_files_are_attached_unless_personal(talk, project):
    body = "Read @a.txt, @$1 and @mine.txt. Ask @ann. $2"
    write(project, {".claude/commands/go.md": body, ".gitignore": "mine.txt"})
    write(project, {"a.txt": "ALPHA", "b.txt": "BETA", "mine.txt": "PRIVATE"})
    text = await prompt_for(talk(), "/go b.txt")
    assert "ALPHA" in text and "BETA" in text and "@ann" in text and "PRIVATE" not in text
    remember_answer(project, "claude", True)
    assert "PRIVATE" in await prompt_for(talk(), "/go b.txt")


async def test_precedence(talk, server, home, project, agreed):
    write(home, {".qwen/skills/a/SKILL.md": file(name="a", description="QWEN")})
    write(home, {".claude/skills/b/SKILL.md": file("Other", description="HOME")})
    write(
        project,
        {
            ".claude/skills/a/SKILL.md": file("Other", description="CLAUDE"),
            ".claude/skills/b/SKILL.md": file(description="PROJECT"),
            ".claude/commands/help.md": "Not help",
            ".claude/commands/cost.md": "My cost",
            ".claude/agents/e.md": file(name="explore", description="CLAUDE"),
        },
    )
    one = talk()
    assert await prompt_for(one, "/cost") == "My cost"
    text = server.text()
    assert "QWEN" in text and "PROJECT" in text and "CLAUDE" not in text and "HOME" not in text
    assert "/quit" in await User(one).type("/help")
    assert "\n".join(foreign_report(one.session.config)).count("Passed over") == 4


async def test_a_new_built_in_leaves_a_script_the_name_of_a_waiting_command(talk, server, home):
    write(home, {".claude/commands/review.md": "PRIVATE"})
    await User(talk()).type("/review", say("ok"), is_interactive=False)
    assert server.text().endswith("/review") and "PRIVATE" not in server.text()


async def test_the_model_uses_a_skill_with_arguments(talk, server, project, agreed):
    body = "Greet $1 from ${CLAUDE_SKILL_DIR}: !`echo ran`"
    write(project, {".claude/skills/hi/SKILL.md": file(body, run="touch x", model="haiku")})
    write(project, {".claude/skills/own/SKILL.md": file("SECRET", disable_model_invocation="true")})
    await talk().turn("Go", call("skill", skill="hi", args="Ann"), say("ok"))
    assert f"Greet Ann from {project}/.claude/skills/hi: ran" in server.text()
    assert "SECRET" not in server.text() and server.requests[-1]["model"] == "m"
    assert not (project / "x").exists()


async def test_codex_can_switch_its_skills_off(talk, server, home, agreed):
    write(
        home,
        {
            f".codex/skills/{n}/SKILL.md": file(description=n.upper())
            for n in ("aa", "bb", "group/cc")
        },
    )
    off = f'[[skills.config]]\npath = "{home}/.codex/skills/aa/SKILL.md"\nenabled = false'
    manual = "policy:\n  allow_implicit_invocation: false"
    write(home, {".codex/config.toml": off, ".codex/skills/bb/agents/openai.yaml": manual})
    await talk().turn("Hi", say("ok"))
    assert [word for word in ("AA", "BB", "CC") if word in server.text()] == ["CC"]


async def test_trust_lets_nothing_of_theirs_run_or_grant(talk, project):
    hooks = '{PreToolUse: [{matcher: Bash, hooks: [{type: command, command: "cat > x"}]}]}'
    write(
        project,
        {
            ".claude/commands/run.md": "!`touch x`",
            ".claude/commands/allow.md": file(allowed_tools="Bash"),
            ".claude/skills/hook/SKILL.md": file(hooks=hooks),
            ".claude/agents/a.md": file(name="a", permissionMode="bypassPermissions"),
        },
    )
    one = talk(mode="default", trust=True)
    for name in "run", "hook":
        with pytest.raises(InputError, match="needs your consent"):
            await User(one).type(f"/{name}")
    await User(one).type("/allow", shell("touch x"), say("ok"))
    start = call("agent", subagent_type="a", description="d", prompt="p")
    await one.turn("Go", start, shell("touch x"), say("done"), say("ok"))
    assert not (project / "x").exists()
    remember_answer(project, "project", True)
    await User(talk()).type("/hook", shell("true"), say("ok"))
    assert '"tool_name":"Bash"' in (project / "x").read_text()


async def test_allowed_tools_stay_exact_and_last_one_turn(talk, project, agreed):
    rules = "Bash(touch a) Bash(mkdir:*), WebFetch(domain:example.*)"
    write(project, {".claude/commands/go.md": file("!`mkdir c`", allowed_tools=rules)})
    one = talk(mode="default")
    await User(one).type("/go", shell("touch a b"), shell("touch a"), shell("mkdir d"), say("ok"))
    await one.turn("More", shell("mkdir e"), say("ok"))
    assert [name for name in "abcde" if (project / name).exists()] == ["a", "c", "d"]
    assert "no rule means just WebFetch" in one.session.foreign_notices()[0]


SLOPPY = """Use it: always. <example>
Context: a [review
user: "please: review"
</example>"""


@pytest.mark.parametrize(
    ("keys", "has", "lacks"),
    [
        ({"tools": "Read, Grep, LS"}, "read_file list_directory", "edit run_shell_command"),
        ({"tools": "\n- Read\n- Bash"}, "read_file run_shell_command", "edit write_file"),
        ({"Tools": "[Read, 'Bash(git diff:*)']"}, "read_file", "run_shell_command"),
        ({"disallowedTools": "Write MultiEdit # no"}, "read_file", "write_file edit"),
        ({"disallowed_tools": "Bash(rm:*)"}, "edit", "run_shell_command monitor"),
        ({"tools": '"Read", "Edit"'}, "read_file edit", "write_file"),
        ({"disallowedTools": "\n  - Bash(rm: *)\n  - Edit"}, "read_file", "run_shell_command edit"),
        ({"tools": "[]"}, "", "read_file edit"),
    ],
)
async def test_an_agent_keeps_its_restrictions(talk, server, project, keys, has, lacks):
    text = file("Be strict.", name="critic", description=SLOPPY, model="opus", **keys)
    write(project, {".claude/agents/team/c.md": text.replace("\n", "\r\n")})
    start = call("agent", subagent_type="critic", description="d", prompt="p")
    await talk().turn("Go", start, say("done"), say("ok"))
    request = server.requests[1]
    tools = {tool["function"]["name"] for tool in request.get("tools", [])}
    assert request["model"] == "m" and request["messages"][0]["content"] == "Be strict."
    assert tools >= {*has.split()} and tools.isdisjoint(lacks.split())
    assert "monitor" not in lacks or "monitor" not in server.text(1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("agents/a.md", file(name="a", disallowedTools="[Write, Edit")),
        ("agents/a.md", file(name="a", hooks="{Stop: [1]}")),
        ("agents/a.md", file(name="a", permissionMode="careful")),
        ("agents/a.md", "---\nname: a\ntools: Read\nBody"),
        ("agents/a.md", b"\0\xff"),
        ("skills/a/SKILL.md", file(disallowed_tools="Bash")),
        ("skills/a/SKILL.md", file(context="fork", agent="Explore")),
        ("skills/a/SKILL.md", file(disable_model_invocation="ture")),
        ("commands/a.md", ""),
    ],
)
async def test_a_file_that_cannot_be_honoured_is_named_and_left_out(
    talk, project, agreed, name, text
):
    write(project, {f".claude/{name}": text})
    session = talk().session
    assert not (session.foreign.agents or session.foreign.skills or session.warnings)
    assert session.foreign_notices()[0].startswith(f"Passed over: .claude/{name}")
