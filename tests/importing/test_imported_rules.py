"""Imported rules, judged by the real policy in an untrusted folder."""

import pytest

from vivace.config.load import load_config, workspace_of
from vivace.core.tool import Access, Kind
from vivace.importing.notices import rule_warning
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy

from support.files import write

SETTINGS, RULES = ".claude/settings.json", ".codex/rules/default.rules"


def decide(folder, call):
    """`call` is a command, or a verb and a path, URL or name."""
    config = load_config(folder, is_trusted=False)
    rules = config.settings.permissions
    policy = Policy(
        workspace_of(config), Mode.DEFAULT, allow=rules.allow, ask=rules.ask, deny=rules.deny
    )
    verb, _, what = call.partition(" ")
    path = (
        (folder / what).expanduser()
        if not what.startswith("~")
        else type(folder)(what).expanduser()
    )
    access = {
        "READ": Access("read_file", Kind.READ, {}, path),
        "EDIT": Access("edit", Kind.EDIT, {}, path),
        "WRITE": Access("write_file", Kind.EDIT, {}, path),
        "FETCH": Access("web_fetch", Kind.FETCH, {"url": f"https://{what}/a"}),
        "CALL": Access(what, Kind.OTHER, {}),
        "AGENT": Access("agent", Kind.AGENT, {}, subject=what),
        "SKILL": Access("skill", Kind.READ, {}, subject=what),
    }.get(verb, Access("run_shell_command", Kind.EXECUTE, {}, folder, call))
    return policy.judge(access).decision.name.lower()


def warning(folder):
    return rule_warning(load_config(folder, is_trusted=False))


@pytest.mark.parametrize("is_in_project", [False, True])
@pytest.mark.parametrize(
    ("kind", "rule", "covered", "not_covered"),
    [
        ("allow", "Bash(npm test)", ["npm test"], ["npm test --watch", "npm test; rm a"]),
        ("deny", "Bash(npm publish)", ["cd a && npm publish"], ["npm publish --dry-run"]),
        ("allow", "Bash(npm run:*)", ["npm run", "npm run a b"], ["npm runx", "npm i"]),
        ("deny", "Bash(touch:*)", ["touch a", "A=1 touch a", "/bin/touch a"], ["touchy"]),
        ("allow", "Bash(make*)", ["make", "makeself x"], ["cmake"]),
        ("allow", "Bash(git * main)", ["git merge main"], ["git merge main x"]),
        ("allow", "Bash(* --help *)", ["npm --help x"], ["npm --help"]),
        ("allow", r"Bash(python -c 'f\(1\)')", ["python -c 'f(1)'"], ["python -c 'f(2)'"]),
        ("allow", r"Bash(rm '\*.o')", ["rm '*.o'"], ["rm 'a.o'"]),
        ("deny", "Bash(rm -rf $HOME)", ["rm -rf $HOME"], ["rm -rf a"]),
        ("deny", "Bash(timeout:*)", ["timeout 1 ls"], ["ls"]),
        ("deny", "Bash", ["ls"], ["READ a"]),
        ("ask", "Bash(git log *)", ["git log"], ["git status"]),
        ("deny", "Read(*.pem)", ["READ a.pem", "cat b/a.pem", "WRITE b/a.pem"], ["READ a.py"]),
        ("deny", "Read(./a.txt)", ["READ a.txt"], ["READ b/a.txt"]),
        ("deny", "Read(data/**)", ["READ data/a", "READ b/data/a"], ["READ b/a"]),
        ("deny", "Read(data/)", ["READ b/data/a"], ["READ b/a"]),
        ("deny", "Read(a/data/**)", ["READ a/data/b"], ["READ c/a/data/b"]),
        ("deny", "Read(~/notes/**)", ["READ ~/notes/a"], ["READ notes/a"]),
        ("deny", "Read(//srv/**)", ["READ /srv/a"], ["READ srv/a"]),
        ("deny", "Write(*.lock)", ["WRITE a/b.lock"], ["READ a/b.lock"]),
        ("allow", "Edit(src/**)", ["EDIT src/a/b", "WRITE src/a"], ["EDIT b/src/a"]),
        ("allow", "Edit(*.md)", ["EDIT a/b.md"], ["EDIT a.py", "EDIT ../a.md"]),
        ("allow", "Edit(./{a,b}.py)", ["EDIT {a,b}.py"], ["EDIT a.py"]),
        ("allow", r"Edit(./app/\[id\]/**)", ["EDIT app/[id]/a"], ["EDIT app/i/a"]),
        ("allow", "Edit", ["EDIT a"], ["EDIT .git/config", "EDIT ~/.vivace/settings.json"]),
        (
            "allow",
            "Edit(*.json)",
            ["EDIT a.json"],
            ["EDIT .vivace/settings.json", "EDIT .mcp.json"],
        ),
        ("allow", "Edit(**)", ["EDIT a/b"], ["EDIT .vivace/settings.json"]),
        ("allow", "WebFetch(domain:A.test)", ["FETCH a.test"], ["FETCH b.a.test"]),
        ("allow", "WebFetch(domain:*.a.test)", ["FETCH c.b.a.test"], ["FETCH a.test"]),
        ("deny", "WebFetch(domain:a.*)", ["FETCH a.test"], ["FETCH b.test"]),
        ("allow", "mcp__db", ["CALL mcp__db__get"], ["CALL mcp__dbx__get"]),
        ("allow", "mcp__db__get_*", ["CALL mcp__db__get_a"], ["CALL mcp__db__put"]),
        ("deny", "mcp__*", ["CALL mcp__db__get"], ["ls"]),
        ("deny", "Web*", ["FETCH a.test", "CALL web_search"], ["ls"]),
        ("deny", "Task(Explore)", ["AGENT Explore"], ["AGENT fork"]),
        ("deny", "Skill(deploy *)", ["SKILL deploy"], ["SKILL lint"]),
        ("deny", "KillShell", ["CALL task_stop"], ["ls"]),
    ],
)
def test_a_rule_of_claude_code_keeps_its_meaning(
    home, project, import_all, is_in_project, kind, rule, covered, not_covered
):
    write(project if is_in_project else home, {SETTINGS: {"permissions": {kind: [rule]}}})
    assert bool(warning(project)) == (kind != "allow")
    assert "Cannot" not in import_all()
    assert {call: decide(project, call) for call in covered} == dict.fromkeys(covered, kind)
    assert [call for call in not_covered if decide(project, call) == kind] == []
    assert not warning(project)
    assert "Nothing to import" in import_all()


def test_one_slash_starts_at_the_project_or_at_the_users_settings(home, project, import_all):
    write(home, {SETTINGS: {"permissions": {"deny": ["Read(/a)"]}}})
    write(project, {SETTINGS: {"permissions": {"deny": ["Read(/b)"]}}})
    import_all()
    calls = ("READ ~/.claude/a", "READ a", "READ b", "READ c/b")
    assert [decide(project, call) for call in calls] == ["deny", "allow", "deny", "allow"]


@pytest.mark.parametrize(
    "rule",
    [
        *("*", "mcp__*", "Write(src/**)", "MultiEdit", "WebFetch(domain:a.*)", "WebFetch(a.test)"),
        *("PowerShell(dir)", "Bash(make", "mcp__db(x)", "Bash(make a && make b)", r"Bash(rm \* *)"),
    ],
)
def test_an_allow_rule_that_would_change_is_refused_by_name(home, import_all, rule):
    write(home, {SETTINGS: {"permissions": {"allow": [rule]}}})
    shown = import_all()
    assert "Cannot be imported" in shown and f"allow {rule}\n      (" in shown
    assert not (home / ".vivace/settings.json").exists()


@pytest.mark.parametrize(
    "limit",
    [
        {"permissions": {"deny": ["Bash(run_in_background:true)"]}},
        {"permissions": {"ask": ["Bash(make deploy"]}},
        {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "agent"}]}]}},
    ],
)
def test_an_allow_does_not_come_without_what_limited_it(home, project, import_all, limit):
    write(home, {SETTINGS: {"permissions": {"allow": ["Bash(make *)", "Edit(src/**)"]}}})
    write(project, {SETTINGS: limit})
    assert "must not come without" in import_all()
    assert [decide(project, call) for call in ("make a", "EDIT src/a")] == ["ask", "allow"]
    assert ("To see why" in warning(project)) == ("permissions" in limit)


def test_a_rule_that_limits_nothing_here_gives_no_lasting_warning(home, project, import_all):
    deny = ["PowerShell", "Read(*.env)", "Read(!sample.env)"]
    write(home, {SETTINGS: {"permissions": {"deny": deny, "allow": ["Read(//srv/**)"]}}})
    assert "no exceptions" in import_all()
    assert not warning(project) and decide(project, "READ /srv/a") == "allow"


@pytest.mark.parametrize(
    ("own", "holds"),
    [
        ({"deny": ["Bash(git push:*)", "Bash(rm a)"]}, True),
        ({"deny": ["Bash(git *)"], "ask": ["Bash(rm *)"]}, True),
        ({"deny": ["Shell"]}, True),
        ({"ask": ["Bash"]}, False),
        ({"deny": ["Bash(=git push)", "Bash(rm a)"]}, False),
        ({"deny": ["Bash(git push origin *)", "Bash(rm a)"]}, False),
    ],
)
def test_the_users_own_rules_may_cover_theirs(home, project, own, holds):
    theirs = {"deny": ["Bash(git push:*)"], "ask": ["Bash(rm a)"]}
    write(home, {SETTINGS: {"permissions": theirs}, ".vivace/settings.json": {"permissions": own}})
    assert bool(warning(project)) != holds


def test_a_malformed_deny_rule_warns_and_stops_no_start(home, project):
    write(home, {SETTINGS: {"permissions": {"deny": ["mcp__a b"]}}})
    assert "To see why" in warning(project)


def test_the_rules_of_codex_keep_their_meaning(home, project, import_all):
    rules = """# Comments, a variable, and arguments by position.
GIT = ["git"]
prefix_rule(pattern=GIT + [["push", "log"]], decision="prompt", match=["git push"])
prefix_rule(["rm", "-rf"], "forbidden")
prefix_rule(pattern=["say", "a b"], decision="forbidden")
prefix_rule(pattern=["npm", "run", "a b"])
prefix_rule(pattern=["make", "$HOME"], decision="allow")
prefix_rule(pattern=["rm"], decision="allow")
prefix_rule(pattern=["find", "*"], decision="allow")
network_rule(host="a.test", protocol="https", decision="deny")
"""
    write(home, {RULES: rules})
    assert "~/.codex/rules/default.rules" in warning(project)
    assert "allow find '*'\n      (" in import_all()
    expected = {
        **dict.fromkeys(
            ("git log -1", "git push", "npm run a b", "make $HOME", "find a -delete"), "ask"
        ),
        **dict.fromkeys(("rm -rf a", 'say "a b" c', "curl https://a.test"), "deny"),
        **dict.fromkeys(("rm a", 'npm run "a b" c', "make '$HOME'", "git status"), "allow"),
    }
    assert {call: decide(project, call) for call in expected} == expected
    assert not warning(project)


@pytest.mark.parametrize(
    ("code", "make"),
    [
        ('[prefix_rule([n, "a"], decision="forbidden") for n in ["make"]]', "ask"),
        ('prefix_rule(open("ran", "w").name, decision="forbidden")', "ask"),
        ('for n in ["ls"]:\n    prefix_rule([n], decision="allow")', "allow"),
        ("prefix_rule(", "ask"),
    ],
)
def test_code_in_a_rules_file_is_named_and_never_run(home, project, import_all, code, make):
    write(home, {RULES: f'prefix_rule(["make"])\n{code}\n'})
    assert "line 2" in import_all()
    assert decide(project, "make a") == make and not (project / "ran").exists()
