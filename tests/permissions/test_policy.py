import re

import pytest
from msgspec.structs import replace

from vivace.core.errors import ConfigError
from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.shell.read_only import is_read_only
from vivace.workspace.folders import Workspace

from support.files import commit_all, write

ALLOW, ASK, DENY = Decision
FILE_TOOLS = {
    "read": ("read_file", Kind.READ),
    "grep": ("grep_search", Kind.SEARCH),
    "edit": ("edit", Kind.EDIT),
    "write": ("write_file", Kind.EDIT),
}


@pytest.fixture
def workspace(project):
    write(project, {"a.txt": "", ".env": "", "src/m.py": "", "vault/k.txt": "", "../out/o.txt": ""})
    (project / "outbox").symlink_to("../out")
    (project / "src/alias").symlink_to("../vault/k.txt")
    (project / "notes").symlink_to(".env")
    (project / "dangling").symlink_to("../out/new")
    return Workspace(project)


def access(workspace, call):
    verb, _, rest = call.partition(" ")
    if verb in FILE_TOOLS:
        return Access(*FILE_TOOLS[verb], {}, workspace.locate(rest))
    if verb == "$":
        kind = Kind.READ if is_read_only(rest, workspace.root) else Kind.EXECUTE
        return Access("run_shell_command", kind, {}, workspace.root, rest)
    if verb == "fetch":
        return Access("web_fetch", Kind.FETCH, {"url": rest})
    return Access(verb, Kind.READ if verb == "skill" else Kind.OTHER, {}, subject=rest or None)


@pytest.fixture
def decide(workspace):
    def decide(call, mode=Mode.DEFAULT, **rules):
        return Policy(workspace, mode, **rules).judge(access(workspace, call)).decision

    return decide


@pytest.mark.parametrize(
    ("calls", "decisions"),
    [
        (
            ["read a.txt", "grep .", "skill x", "$ grep -rn /api/ . | head", "$ ls -l .env"],
            [ALLOW] * 5,
        ),
        (["$ cd src && cat ../a.txt", '$ ls; echo "exit $?"', "read .env.example"], [ALLOW] * 5),
        (
            [
                *(
                    "read .env",
                    "read notes",
                    "read ../out/o.txt",
                    "read outbox/../x",
                    "grep outbox",
                ),
                *("fetch https://example.com", "$ cat ~/.ssh/id_rsa", "$ cd ../out && cat o.txt"),
                *("$ cat < .env", "$ cat $f", "$ cat .en?", "$ cat not*", "$ grep -f.env a.txt"),
                *("$ cat -$(echo n .env)", "$ echo $KEY", "$ grep -R x .", "$ ls ..", "$ cd; ls"),
            ],
            [ASK, ASK, ASK, ASK, ALLOW],
        ),
        (["edit src/m.py", "write new/x", "$ echo x > b"], [DENY, ASK, ALLOW, ALLOW, ALLOW]),
        (
            ["edit package.json", "write .github/workflows/ci.yml", "$ echo x >> Makefile"],
            [DENY, ASK, ALLOW, ASK, ALLOW],
        ),
        (
            [
                *("write .qwen/settings.json", "write .GIT/hooks/x", "edit .env", "edit notes"),
                *("write outbox/x.txt", "write dangling", "$ echo x > outbox/x", "$ echo x > $f"),
                *("$ npm test", "$ echo 'a", "$ $x a", "$ PATH=.; ls", "$ ((x=1))", "mcp__s__t"),
                *("$ echo > ./-ob; sort *", "$ echo > HEAD; git log", "$ cat <<< $KEY"),
            ],
            [DENY, ASK, ASK, ASK, ALLOW],
        ),
    ],
)
def test_modes(decide, calls, decisions):
    found = {call: [decide(call, mode) for mode in Mode] for call in calls}
    assert found == dict.fromkeys(calls, decisions)


@pytest.mark.parametrize("joint", ["&&", ";", "||", "|", "&", "\n"])
def test_every_command_of_a_line_must_be_allowed(decide, joint):
    line = f"$ true {joint} touch marker"
    assert decide(line, allow=["Bash(true)"]) is ASK
    assert decide(line, allow=["Bash(true *)"]) is ASK
    assert decide(line, allow=["Bash(true)", "Bash(touch *)"]) is ALLOW


@pytest.mark.parametrize(
    "line",
    [
        *("(touch m)", "echo $(touch m)", "echo `touch m`", 'echo "$(touch m)"', "x=$(touch m)"),
        *("cat <(touch m)", "for i in 1; do touch m; done", "cat <<E\n$(touch m)\nE", "! touch m"),
        *("f() { touch m; }", "A=1 touch m", "env -u B A=1 touch m", "sudo -u me touch m"),
        *("ls | xargs -n 1 touch", "timeout -s 9 5 touch m", "bash -lc 'ls; touch m'"),
        *("eval touch m", "find . -exec touch {} +", "/usr/bin/touch m", "'to'uch m", "\\touch m"),
        *("ls > $(touch m)", "time nohup touch m", "trap 'touch m' EXIT"),
    ],
)
def test_deny_rules_reach_wrapped_commands(decide, line):
    assert decide(f"$ {line}", Mode.YOLO, allow=["Bash"], deny=["Bash(touch *)"]) is DENY


@pytest.mark.parametrize(
    "line",
    [
        *("echo 'a", "$x push", "gi? push", "{git,push}", 'sh -c "$x"', "echo git push | sh"),
        *("env -S 'git push'", "git $x", "echo push | xargs git"),
    ],
)
def test_what_may_hide_a_denied_command_asks_even_in_yolo(decide, line):
    assert decide(f"$ {line}", Mode.YOLO) is ALLOW
    assert decide(f"$ {line}", Mode.YOLO, deny=["Bash(git push *)"]) is ASK


@pytest.mark.parametrize(
    ("rule", "covered", "others"),
    [
        ("Bash(git *)", ["$ git", "$ git x", "$ A=b git x"], ["$ gitk"]),
        ("Shell(git:*)", ["$ git", "$ git x"], ["$ gitk"]),
        ("run_shell_command(git*)", ["$ git", "$ gitk"], ["$ tig"]),
        ("ShellTool(npm test)", ["$ npm test -w", "$ timeout 9 npm test"], ["$ npm tests"]),
        ('Bash(git commit -m "a b")', ['$ git commit -m "a b"'], ["$ git commit"]),
        ("Edit", ["edit a.txt", "write a.txt", "$ ls > b"], ["$ make"]),
        ("Write(*.txt)", ["write a.txt"], ["edit a.txt", "write src/a.txt"]),
        ("replace(/src/**)", ["edit src/m.py", "write src/a/.b"], ["edit srcs/m.py"]),
        ("Edit(**/*.{py,md})", ["edit x.md", "edit src/m.py"], ["edit a.txt"]),
        ("Edit(app/[id]/**)", ["edit app/[id]/page.tsx"], ["edit app/id/page.tsx"]),
        ("Edit(conf/{a,{b,c}}.txt)", ["edit conf/a.txt", "edit conf/b.txt"], ["edit conf/d.txt"]),
        ("ReadFile(./.env)", ["read .env", "read notes", "$ cat .env"], ["read src/.env"]),
        ("Read(~/docs/)", ["read ~/docs/a", "grep ~/docs", "$ ls ~/docs"], ["read ~/b"]),
        ("Read(//**/out/*)", ["read ../out/o.txt", "read outbox/o.txt"], ["read ../x"]),
        (
            "WebFetch(domain:example.com)",
            ["fetch https://example.com/a", "fetch http://a.EXAMPLE.com.:80"],
            ["fetch https://badexample.com", "fetch https://example.com@example.org"],
        ),
        ("Agent(review)", ["agent review"], ["agent reviewer"]),
        ("mcp__db", ["mcp__db__query"], ["mcp__db2__query"]),
        ("mcp__db__get", ["mcp__db__get"], ["mcp__db__get_all", "mcp__db__get__x"]),
        ("mcp__db__*", ["mcp__db__get"], ["mcp__web__get"]),
    ],
)
def test_what_a_rule_covers(decide, rule, covered, others):
    for call in covered:
        assert decide(call, allow=[rule]) is ALLOW, call
        assert decide(call, Mode.YOLO, allow=[rule], ask=[rule]) is ASK, call
        assert decide(call, Mode.YOLO, allow=[rule], ask=[rule], deny=[rule]) is DENY, call
    for call in others:
        assert decide(call, allow=[rule]) is ASK, call
        assert decide(call, Mode.YOLO, deny=[rule]) is ALLOW, call


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        ("Bash(npm test *)", "$ PATH=. npm test"),
        ("Bash(npm test *)", "$ NODE_OPTIONS=-rx timeout 9 npm test"),
        ("Bash(npm test *)", "$ ./npm test"),
        ("Bash(npm test *)", "$ nice ./a=b npm test"),
        ("Bash(npm test *)", "$ sudo npm test"),
        ("Bash(npm test *)", "$ npm test > log"),
        ("Bash(npm test *)", "$ npm test $(make)"),
        ("Bash(sudo *)", "$ sudo make"),
        ("Edit(/**)", "write outbox/x.txt"),
        ("Edit(/outbox/**)", "write outbox/x.txt"),
        ("Edit(/src/**)", "write src/../a.txt"),
    ],
)
def test_an_allow_rule_goes_no_further_than_it_says(decide, rule, call):
    assert decide(call, allow=[rule]) is ASK


@pytest.mark.parametrize(
    ("rule", "calls", "decision"),
    [
        (
            "Read(vault)",
            [
                *("read VAULT/k.txt", "read src/alias", "edit vault/k.txt", "$ cat v*/*"),
                *("$ cd vault; head k.txt", "$ make < vault/k.txt", "$ cp vault/k.txt b"),
                *("$ git show HEAD:vault/k.txt", "$ grep --odd x vault/k.txt"),
            ],
            DENY,
        ),
        (
            "Read(vault)",
            ["$ grep -r x .", "$ rg x", "$ git log -p", "$ cat $f", "$ cp -r . b"],
            ASK,
        ),
        ("Read(vault)", ["grep .", "$ grep -r x src", "$ git status", "$ ls"], ALLOW),
        (
            "Edit(vault/**)",
            [
                *("$ rm -rf vault", "$ ls > src/alias", "$ sed -i p vault/k.txt", "$ mv vault b"),
                *("$ ls | tee vault/x", "$ cp a.txt vault/", "$ sort -o vault/x a.txt"),
            ],
            DENY,
        ),
        ("Edit(vault/**)", ["$ rm -rf .", "$ ls > $f"], ASK),
        ("Edit(vault/**)", ["$ cp vault/k.txt b", "$ rm -r src"], ALLOW),
        ("Edit(outbox/**)", ["write outbox/x", "write ../out/x"], DENY),
        ("WebFetch(example.com)", ["$ curl -s example.com/a", "$ wget https://example.com"], DENY),
        ("Bash(git push *)", ["$ git -C src push", "$ git 2>/dev/null push"], DENY),
        ("Skill(deploy)", ["skill deploy"], DENY),
    ],
)
def test_what_a_deny_rule_binds(decide, project, rule, calls, decision):
    commit_all(project)
    found = {call: decide(call, Mode.YOLO, deny=[rule]) for call in calls}
    assert found == dict.fromkeys(calls, decision)


@pytest.mark.parametrize("rule", ["Read(app/[id]/**)", "Read(app/{a,{b,[id]}}/*.tsx)"])
def test_brackets_and_nested_braces_in_a_deny_rule(decide, workspace, project, rule):
    write(project, {"app/[id]/page.tsx": ""})
    calls = ["read app/[id]/page.tsx", "$ cat 'app/[id]/page.tsx'", "$ grep -r x app", "$ rg x src"]
    assert [decide(call, Mode.YOLO, deny=[rule]) for call in calls] == [DENY, DENY, ASK, ALLOW]
    assert Policy(workspace, Mode.YOLO, deny=[rule]).hides(project / "app/[id]/page.tsx")


@pytest.mark.parametrize(
    ("group", "kind", "rules"),
    [
        ("read", Kind.READ, ["Read", "Read({})", "peek_file({})", "PeekFile({})"]),
        ("edit", Kind.EDIT, ["Edit", "Edit({})", "peek_file({})"]),
        ("edit", Kind.OTHER, ["Edit", "Edit({})", "peek_file({})"]),
    ],
)
@pytest.mark.parametrize("subject", [None, "thing"])
def test_a_new_file_tool_is_covered_by_its_group(workspace, project, group, kind, rules, subject):
    def decide(name, mode=Mode.DEFAULT, **rules):
        call = Access("peek_file", kind, {}, project / name, subject=subject, rule_group=group)
        return Policy(workspace, mode, **rules).judge(call).decision

    for rule in [rule.format(".env") for rule in rules]:
        assert decide(".env", allow=[rule]) is ALLOW
        assert decide(".env", Mode.YOLO, ask=[rule]) is ASK
        assert decide("notes", Mode.YOLO, deny=[rule]) is DENY
        assert decide("a.txt", Mode.YOLO, deny=[rule]) is (ALLOW if "(" in rule else DENY)
    others = ["Grep", "Write", "Bash", "other_tool(.env)", "Edit" if group == "read" else "Read"]
    assert decide(".env", allow=others) is ASK
    assert decide("../out/o.txt", allow=["Read(*)", "Edit(*)"]) is ASK
    assert decide("a.txt", Mode.YOLO, deny=["peek_file(thing)"]) is (DENY if subject else ALLOW)
    write(project, {".qwenignore": "vault/"})
    assert decide("vault/k.txt", Mode.YOLO) is DENY


def test_a_new_shell_tool_is_covered_by_its_group(workspace):
    call = Access("peek_file", Kind.EXECUTE, {}, workspace.root, "sudo rm x", rule_group="shell")
    for rule in ("Bash", "Bash(rm *)", "peek_file", "peek_file(rm *)"):
        assert Policy(workspace, Mode.YOLO, deny=[rule]).judge(call).decision is DENY
    policy = Policy(workspace, Mode.DEFAULT, allow=["Bash(sudo *)", "Bash(rm *)"])
    assert policy.judge(call).decision is ALLOW
    policy = Policy(workspace, Mode.DEFAULT, deny=["Bash"])
    assert policy.denies_tool("peek_file", "shell") and not policy.denies_tool("peek_file", "read")


@pytest.mark.parametrize("rule", ["Read(vault)", "Grep(vault)", "Edit", "Write(a.txt)", "Bash(ls)"])
def test_a_group_changes_nothing_for_qwen_codes_tools(workspace, project, rule):
    write(project, {".qwenignore": "src/"})
    groups = {"read": "read", "grep": "read", "edit": "edit", "write": "edit", "$ ls": "shell"}
    for rules in ({"allow": [rule]}, {"deny": [rule]}):
        policy = Policy(workspace, Mode.DEFAULT, **rules)
        for verb, group in groups.items():
            for name in ("a.txt", "vault/k.txt", "src/m.py"):
                call = access(workspace, f"{verb} {name}")
                assert policy.judge(replace(call, rule_group=group)) == policy.judge(call)


def test_plan_mode_overrides_allow_rules(workspace):
    policy = Policy(workspace, Mode.DEFAULT, allow=["Edit", "Bash"])
    calls = [access(workspace, call) for call in ("edit a.txt", "$ make")]
    assert [policy.judge(call).decision for call in calls] == [ALLOW, ALLOW]
    policy.mode = Mode.PLAN
    assert [policy.judge(call).decision for call in calls] == [DENY, DENY]


def test_hidden_files_cannot_be_read(decide, project):
    write(project, {".qwenignore": "vault/\n"})
    for call in ("read vault/k.txt", "read src/alias", "edit vault/k.txt", "$ cat vault/k.txt"):
        assert decide(call, Mode.YOLO, allow=["Read"]) is DENY
    assert decide("$ grep -r x .") is ASK
    write(project, {"docs/a.md": ""})
    assert decide("$ grep -r x docs") is ALLOW


def test_readable_folders_are_only_read(decide, project):
    readable = [project.parent / "out"]
    assert decide("read ../out/o.txt", readable=readable) is ALLOW
    assert decide("$ tail ../out/o.txt", readable=readable) is ALLOW
    assert decide("read ../out/.env", readable=readable) is ASK
    assert decide("edit ../out/o.txt", Mode.AUTO, readable=readable) is ASK


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        ("$ npm test -- -u 2>&1 | tail", ["Bash(npm test *)"]),
        ("$ CI=1 npm run build && make lint", ["Bash(npm run build *)", "Bash(=make lint)"]),
        ("$ mvn test", ["Bash(=mvn test)"]),
        ("$ python -m pytest -q > src/log", ["Bash(python -m pytest *)", "Edit(/src/log)"]),
        ("$ PYTHONPATH=src pytest -q tests", ["Bash(=PYTHONPATH=src pytest -q tests)"]),
        ("$ python 'my tool.py'", ["Bash(=python 'my tool.py')"]),
        ("$ rm -r build", ["Bash(=rm -r build)"]),
        ("$ ./build.sh", ["Bash(=./build.sh)"]),
        ("$ cat .env", ["Read(/.env)"]),
        ("edit src/m.py", ["Edit(/src/m.py)"]),
        ("edit a.txt", ["Edit(/a.txt)"]),
        ("edit app/[id]/page.tsx", ["Edit(/app/[[]id]/page.tsx)"]),
        ("edit {{a,b}}/x", ["Edit(/[{{][{{]a,b}}}}/x)"]),
        ("edit src/package.json", ["Edit(/src/package.json)"]),
        ("write outbox/x", ["Edit(/{}/out/x)"]),
        ("grep outbox", ["Read(/{}/out/**)"]),
        ("fetch https://example.com/a", ["WebFetch(example.com)"]),
        ("mcp__db__get", ["mcp__db__get"]),
        *(
            (f"$ {x}", [])
            for x in ("ls | python", "psql db <<E\nx\nE", "rm *.o", "rm $x", "npm test; $x", "a 'b")
        ),
    ],
)
def test_offered_rules_are_narrow_and_suffice(workspace, call, rules):
    policy, wanted = Policy(workspace, Mode.DEFAULT), access(workspace, call)
    verdict = policy.judge(wanted)
    assert verdict.decision is ASK
    assert verdict.reason[0].islower()
    assert list(verdict.rules) == [rule.format(workspace.root.parent) for rule in rules]
    policy.allow(verdict.rules)
    assert policy.judge(wanted).decision is (ALLOW if rules else ASK)


def test_no_rule_is_offered_against_an_ask_rule(workspace):
    policy = Policy(workspace, Mode.DEFAULT, ask=["Bash(git push *)"])
    verdict = policy.judge(access(workspace, "$ npm test && git push"))
    assert verdict.reasons[0] == "the rule Bash(git push *) requires approval"
    assert verdict.rules == verdict.lasting_rules == ()


def test_whole_tools_and_search_results(workspace, project):
    deny = ["Edit", "Bash(rm *)", "mcp__db"]
    policy = Policy(workspace, Mode.AUTO, ask=["Read(vault/**)"], deny=deny)
    tools = ["write_file", "run_shell_command", "mcp__db__get", "read_file"]
    assert list(map(policy.denies_tool, tools)) == [True, False, True, False]
    files = ["vault/k.txt", "src/alias", "a.txt"]
    assert [policy.hides(project / name) for name in files] == [True, True, False]
    assert list(policy.rules.deny) == deny


@pytest.mark.parametrize(
    "rule", ["", "Bash(git", "Bash()", "(x)", "Bash(a) b", "git status", f"Read({'{a,b}' * 30})"]
)
def test_an_invalid_rule_is_named(workspace, rule):
    with pytest.raises(ConfigError, match=re.escape(repr(rule))):
        Policy(workspace, Mode.AUTO, deny=[rule])
