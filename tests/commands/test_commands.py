import json
import re
import subprocess
import sys
import threading

import pytest

from vivace.commands.dispatch import commands, submit
from vivace.core.errors import ConfigError, InputError, VivaceError
from vivace.core.events import Approval, ApprovalRequested, RoundStarted, SummaryStarted
from vivace.permissions.trust import trust_of

from support.files import commit_all, write
from support.server import call, say, shell
from support.talk import assert_valid, run_vivace
from support.user import User


def skill(name, fields="", body="Do the steps."):
    text = f"---\nname: {name}\ndescription: About {name}.\n{fields}\n---\n{body}\n"
    return {f".vivace/skills/{name}/SKILL.md": text}


def saved(folder):
    return json.loads((folder / ".vivace/settings.json").read_text())


SKIPS = "postExecution: {skipLlmRound: true}"


async def test_an_unknown_command_names_the_nearest_and_loses_nothing(talk):
    user = User(talk())
    with pytest.raises(InputError, match="Did you mean /context"):
        await user.type("/contxet and a long text")
    assert user.input == "/contxet and a long text"


@pytest.mark.parametrize("text", ["/etc/hosts is odd", "// a comment", "/* so */", "![a](b)"])
async def test_text_that_only_looks_like_a_prefix_is_sent(talk, server, text):
    await User(talk()).type(text, say("ok"))
    assert server.text().endswith(text)


async def test_disabled_commands_are_gone_with_their_aliases(talk, monkeypatch):
    monkeypatch.setenv("QWEN_DISABLED_SLASH_COMMANDS", " Diff ,/copy")
    user = User(talk(settings={"slashCommands": {"disabled": ["status"]}}))
    listed = await user.type("/help")
    assert "/context" in listed
    assert not any(name in listed for name in ("/diff", "/copy", "/status"))
    with pytest.raises(InputError, match="switched off"):
        await user.type("/about")


async def test_a_command_that_has_to_wait_is_given_back(talk):
    user, go = User(one := talk()), threading.Event()
    one.send("Hello", [go, *say("ok")])
    with pytest.raises(InputError, match="has to wait"):
        await submit(one.session, user, "/model other")
    go.set()
    assert user.input == "/model other"


async def test_model_and_effort_reach_the_request(talk, server):
    listed = {"openai": [{"id": "big", "baseUrl": server.url}]}
    user = User(talk(settings={"modelProviders": listed}), ["big"])
    await user.type("/model")
    await user.type("/model --fast small")
    await user.type("/effort HIGH")
    await user.type("Hello", say("ok"))
    assert user.options == [["m (now)", "big", "Another"]]
    assert (server.requests[0]["model"], server.requests[0]["reasoning_effort"]) == ("big", "high")
    assert server.headers[0]["Authorization"] == "Bearer test-key"
    status = await user.type("/status")
    assert "small" in status and "test-key" not in status
    with pytest.raises(InputError, match="Choose from"):
        await user.type("/effort extreme")


async def test_a_change_of_mode_is_appended(talk, server):
    user = User(one := talk(mode="auto-edit"))
    await user.type("Hello", say("ok"))
    await user.type("/plan Think it over", say("A plan."))
    assert server.text().endswith("end with a plan.\n\nThink it over")
    await user.type("/plan")
    assert one.session.policy.mode == "auto-edit"
    await user.type("/approval-mode YOLO")
    await user.type("Go", say("ok"))
    assert one.session.policy.mode == "yolo"
    assert_valid(server.requests)


async def test_rules_hold_at_once_and_are_saved(talk, home, project):
    user = User(one := talk())
    await user.type("/permissions deny Bash(touch *)")
    await user.type("/permissions add allow --project Bash(npm test)")
    await user.type("Go", shell("touch a"), say("ok"))
    assert one.results[-1].error.code == "denied"
    assert saved(home)["permissions"] == {"deny": ["Bash(touch *)"]}
    assert saved(project)["permissions"] == {"allow": ["Bash(npm test)"]}
    assert (await user.type("/permissions")).splitlines() == [
        f"From {project}/.vivace/settings.json:",
        "  allow  Bash(npm test)",
        f"From {home}/.vivace/settings.json:",
        "  deny  Bash(touch *)",
    ]
    await user.type("/permissions remove Bash(touch *)")
    await user.type("Go", shell("touch a"), say("ok"))
    assert (project / "a").exists()
    assert saved(home)["permissions"] == {"deny": []}


async def test_a_bad_rule_is_not_saved_and_anothers_rule_stays(talk, home):
    write(home, {".qwen/settings.json": {"permissions": {"deny": ["Bash(rm *)"]}}})
    user = User(talk())
    with pytest.raises(ConfigError, match="closing bracket"):
        await user.type("/permissions allow Bash(ls")
    with pytest.raises(InputError, match="stays"):
        await user.type("/permissions remove Bash(rm *)")
    assert not (home / ".vivace/settings.json").exists()
    assert "Bash(rm *)" in await user.type("/permissions")


async def test_trust_is_remembered(talk, project):
    assert "next starts" in await User(talk(trust=False), ["Yes"]).type("/trust")
    assert trust_of(project) is True


async def test_reports(talk, server, project):
    write(project, {"a.txt": "old\n", **skill("tidy")})
    user = User(talk())
    with pytest.raises(VivaceError, match="no git repository"):
        await user.type("/diff")
    commit_all(project)
    write(project, {"a.txt": "new\n", "b c.txt": ""})
    assert (await user.type("/diff")).endswith("-old\n+new\nUntracked: b c.txt")
    assert await user.type("/skills") == "/tidy  About tidy"
    assert "read_file" in await user.type("/tools")
    await user.type("x" * 4000, say("The answer."))
    assert "1,000" in (await user.type("/context")).partition("Your messages")[2].split("\n")[0]
    await user.type("/copy")
    assert (user.clipboard, len(server.requests)) == ("The answer.", 1)


async def test_init_asks_for_agents_md(talk, server):
    await User(talk()).type("/init", say("ok"))
    assert "wants an AGENTS.md" in server.text()
    assert "where the main parts live" in server.text()


async def test_a_plain_skill_goes_with_the_message(talk, server, project):
    fields = "disable-model-invocation: true\nargument-hint: '[file]'"
    write(project, {"a.py": "x = 1", **skill("tidy", fields), **skill("help")})
    write(project, skill("inner", "user-invocable: false"))
    user = User(one := talk())
    await user.type("/tidy @a.py", say("ok"))
    assert [m["role"] for m in server.requests[0]["messages"]] == ["system", "user"]
    assert "Do the steps." in server.text() and "x = 1" in server.text()
    assert "/tidy [file]" in await user.type("/help")
    assert "inner" not in [command.name for command in commands(one.session)]


async def test_a_skill_that_answers_needs_no_round(talk, server, project):
    write(project, skill("greet", f"run: echo hello\n{SKIPS}"))
    user = User(one := talk())
    await user.type("/greet '$(touch x)'")
    end = one.runner.last
    assert (end.outcome, end.answer, server.requests) == ("skipped", "hello $(touch x)", [])
    await user.type("And?", say("ok"))
    assert "hello $(touch x)" in server.text()
    assert not any(m.get("tool_calls") for m in server.requests[0]["messages"])
    assert_valid(server.requests)


@pytest.mark.parametrize(
    ("fields", "settings", "is_summary"),
    [
        (f"run: exit 3\n{SKIPS}", {}, False),
        (f"run: echo hi\n{SKIPS}", {"alwaysSummarize": True}, False),
        ("run: echo hi\npostExecution: {resultIsTerminal: true}", {}, True),
    ],
)
async def test_a_skill_that_does_not_answer_gets_one_round(
    talk, project, fields, settings, is_summary
):
    write(project, skill("go", fields))
    await User(one := talk(settings=settings)).type("/go", say("ok"))
    assert (len(one.of(RoundStarted)), bool(one.of(SummaryStarted))) == (1, is_summary)


@pytest.mark.parametrize("approval", [Approval.ONCE, Approval.DENY])
async def test_a_skills_command_needs_approval(talk, server, project, approval):
    write(project, skill("make", f"run: touch made\n{SKIPS}"))
    one = talk(mode="default", can_ask=True)
    await submit(one.session, User(), "/make")
    (await one.until(ApprovalRequested)).answer(approval)
    await one.runner.idle()
    assert (project / "made").exists() is (approval is Approval.ONCE)
    assert not server.requests


async def test_a_denied_skill_fails_the_turn(talk, server, project):
    write(project, skill("tidy"))
    await User(one := talk(settings={"permissions": {"deny": ["Skill(tidy)"]}})).type("/tidy")
    assert "denies" in str(one.runner.last.error)
    assert "Do the steps" not in one.messages[0].content


def test_commands_and_skills_run_headless(server, project, home):
    write(home, skill("greet", f"run: echo hello\n{SKIPS}") | skill("review"))
    assert run_vivace(project, server.env, "-p", "/greet you").stdout == "hello you\n"
    assert server.url in run_vivace(project, server.env, "/status").stdout
    assert run_vivace(project, server.env, "/model").stdout == "The model is m.\n"
    server.play(say("ok"))
    assert run_vivace(project, server.env, "/review", stdin="the diff").stdout == "ok\n"
    assert "the diff\n\n/review" in server.text()


@pytest.mark.parametrize(
    ("words", "stdin"), [(["!touch a"], None), (["/nosuch"], None), ([], "/status")]
)
def test_headless_sends_the_rest_as_text(server, project, words, stdin):
    server.play(say("ok"))
    assert run_vivace(project, server.env, *words, stdin=stdin).stdout == "ok\n"
    assert server.text().endswith(stdin or words[0])
    assert not (project / "a").exists()


def test_a_plain_message_imports_no_command(server, project, monkeypatch):
    server.play(say("ok"))
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    code = "import sys, vivace.cli; vivace.cli.run_command(['hello']); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", code], cwd=project, input="", text=True)
    loaded = {name.rpartition(".")[2] for name in out.split() if "vivace.commands." in name}
    assert loaded == {"dispatch", "input", "sending"}
    assert not re.search(r"features\.\w+\.commands", out)


@pytest.mark.parametrize(
    ("allowed", "rules", "runs"),
    [
        ("Bash(touch *)", {}, True),
        ("Bash(mkdir *)", {}, False),
        ("Bash(touch *)", {"ask": ["Bash(touch *)"]}, False),
        ("Bash(touch *)", {"deny": ["Skill(make)"]}, False),
    ],
)
async def test_a_skills_rules_cover_its_own_command(talk, project, allowed, rules, runs):
    write(project, skill("make", f"run: touch made\nallowedTools: [{allowed}]\n"))
    t = talk(mode="default", settings={"permissions": rules})
    await t.turn("Go", call("skill", skill="make"), say("Done."))
    assert (project / "made").exists() == runs
    assert list(t.session.policy.rules.allow) == ([allowed] if runs else [])


async def test_trust_says_when_nothing_changed(talk):
    assert "It stays untrusted." in await User(talk(trust=False), ["No"]).type("/trust")
