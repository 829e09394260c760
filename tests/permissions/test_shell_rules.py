"""How far deny rules reach into shell lines, and how little an offered rule covers."""

import random
import shlex

import pytest

from vivace.core.gate import Decision
from vivace.core.tool import Tool
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.permissions.shell import walking
from vivace.tools.shell import command_access
from vivace.workspace.folders import Workspace

from support.files import commit_all, git, write

ALLOW, ASK, DENY = Decision


@pytest.fixture
def judge(project):
    names = ("a.py", "src/m.py", "secrets/k.txt", "migrations/a.sql", "build/x")
    write(project, dict.fromkeys(names, "a\n"))
    commit_all(project)

    def judge(line, mode=Mode.YOLO, **rules):
        access = command_access({"command": line}, project)
        return Policy(Workspace(project), mode, **rules).judge(access)

    return judge


def assert_all(judge, lines, decision, *mode, **rules):
    assert [line for line in lines if judge(line, *mode, **rules).decision is not decision] == []


def test_git_is_judged_by_the_files_that_it_would_print(judge, project):
    deny = ["Read(**/*.{pem,key})"]
    lines = ["git diff", "git -C src diff HEAD", "git show", "git log -p", "git grep a"]
    narrow = ["git diff -- a.py", "git diff --stat", "git show HEAD:a.py", "git grep -A 1 a src"]
    write(project, {"a.py": "b\n"})
    assert_all(judge, [*lines, *narrow, "grep -r a .", "make && git diff"], ALLOW, deny=deny)
    write(project, {"tls.key": "one\n"})
    assert_all(judge, ["git add . && git diff --cached", "grep -r a ."], ASK, deny=deny)
    commit_all(project)
    write(project, {"tls.key": "two\n"})
    assert_all(judge, [*lines, "git grep -A 1 src"], ASK, deny=deny)
    assert_all(judge, narrow, ALLOW, deny=deny)
    assert "tls.key" in judge("git diff", deny=deny).reason
    git(project, "mv", "tls.key", "plain.txt")
    assert_all(judge, ["git diff HEAD", "git diff --cached", "git show"], ASK, deny=deny)


def test_a_large_ignored_folder_does_not_stop_a_diff(judge, project, monkeypatch):
    monkeypatch.setattr(walking, "MAX_ENTRIES", 3)
    write(project, {".qwenignore": "secrets/\n", ".gitignore": "node_modules\n", "a.py": "b\n"})
    write(project, {f"node_modules/{n}.js": "" for n in range(5)})
    assert judge("git diff").decision is ALLOW
    write(project, {"secrets/k.txt": "b\n"})
    assert judge("git diff").decision is ASK


def test_a_word_that_names_a_covered_path_is_bound(judge, project):
    reads = [
        *("git cat-file -p HEAD:secrets/k.txt", "cd src && git show HEAD:secrets/k.txt"),
        *("git archive HEAD secrets", "openssl enc -in secrets/k.txt", "x --conf=secrets/k.txt"),
        *("x -fsecrets/k.txt", "x @secrets/k.txt", "K=secrets/k.txt x", "x {a,secrets}/k.txt"),
        *('x "$PWD/secrets/k.txt"', "cd src && x ../sec*/k.txt", "uv run cat secrets/k.txt"),
        *("python -c \"print(open('secrets/k.txt').read())\"", "sudo x secrets"),
        *("python - <<E\nopen('secrets/k.txt')\nE", "for f in secrets/*; do cat $f; done"),
    ]
    assert_all(judge, reads, DENY, deny=["Read(./secrets/**)"])
    writes = [
        *("perl -pi -e s/a/b/ migrations/a.sql", "git checkout -- migrations", "black migrations"),
        *("x -o migrations/new.sql", "git -C migrations rm a.sql", "npx x migrations/a.sql"),
        *("find migrations -exec perl -pi {} +", "gawk -i inplace 1 migrations/a.sql"),
    ]
    assert_all(judge, writes, DENY, deny=["Edit(/migrations/**)"])
    write(project, {".qwenignore": "secrets/\n"})
    assert judge("perl -pe1 secrets/k.txt").decision is DENY


def test_words_that_name_no_path_and_plain_reads_are_not_bound(judge):
    lines = [
        *("npm run build", "go build", "git commit -m secrets", "x 'see secrets/k.txt'"),
        *("cat migrations/a.sql", "uv run pytest migrations", "git add migrations/a.sql"),
        *("find migrations -name '*.sql' | xargs wc -l", "python -c 'print(a.key)'"),
    ]
    deny = ["Edit(/migrations/**)", "Edit(build/**)", "Read(secrets/**)", "Read(*.key)"]
    assert_all(judge, lines, ALLOW, deny=deny)
    assert_all(judge, ["python a.py"], ALLOW, deny=["Edit", "Read"])


def test_deny_rules_see_through_launchers_and_allow_rules_do_not(judge):
    launchers = [
        *("python -m", ".venv/bin/python3.12 -u -W ignore -m", "npx -y", "npx -p pg", "uvx"),
        *("uv run --with x", "uv --directory src run", "poetry run", "bundle exec", "pnpm dlx"),
        *("npm exec --", "conda run -n db", "mise x pg@16 --", "docker compose exec -T db"),
        *("sudo uv run python -m", "uv run env A=1"),
    ]
    lines = [f"{launcher} dropdb prod" for launcher in launchers]
    others = ["npx dropdb@2 prod", "npx -c 'ls; dropdb prod'", "uv run sh -c 'dropdb prod'"]
    assert_all(judge, lines + others, DENY, deny=["Bash(dropdb *)"])
    assert_all(judge, [*lines, "npx $x"], ASK, ask=["Bash(dropdb *)"])
    assert_all(judge, lines, ASK, Mode.DEFAULT, allow=["Bash(dropdb *)"])
    assert_all(judge, ["uv run x"], ALLOW, Mode.DEFAULT, allow=["Bash(uv run *)"])
    unrelated = ["uv run pytest dropdb", "python a.py -m dropdb", "npm install dropdb"]
    assert_all(judge, unrelated, ALLOW, deny=["Bash(dropdb *)"])


def test_loops_and_xargs_reach_no_secret_and_no_link_unasked(judge, project):
    write(project, {".env": "", "../outside.md": ""})
    (project / "src/link.md").symlink_to("../../outside.md")
    free = ["find . -name '*.py' | xargs cat", "for f in *.py; do echo $f; cat $f; done"]
    assert_all(judge, free, ALLOW, Mode.DEFAULT)
    lines = [
        *("find . -name '.e*' | xargs cat", "find . -name '*.md' -exec cat {} +", "f=.env; cat $f"),
        *("find . -name '*.py' -o -type f | xargs cat", "find . ! -name '*.py' | xargs cat"),
        *("for f in a.py .en?; do cat $f; done", "cat $(find .. -name '*.md')", "cat $HOME/x"),
        "cd src; for f in .en?; do cat ../$f; done",
        *("echo .env | xargs cat", "f=$KEY; echo $f", "for f in a; do echo $KEY; done"),
    ]
    assert_all(judge, lines, ASK, Mode.DEFAULT)
    assert judge("find . -name '*.sql' | xargs cat", deny=["Read(migrations)"]).decision is ASK
    assert judge(free[0], deny=["Bash(xargs *)"]).decision is DENY


def test_an_exact_rule_covers_one_command(judge):
    rules = ["Bash(=make build)"]
    assert_all(judge, ["make build", "make 'build' | tail"], ALLOW, Mode.DEFAULT, allow=rules)
    more = ["make build deploy", "PUSH=1 make build", "make", "cat a.py | make build"]
    assert_all(judge, more, ASK, Mode.DEFAULT, allow=rules)
    assert_all(judge, ["make build", "A=1 sudo make build"], DENY, deny=rules)
    assert_all(judge, ["make build x"], ALLOW, deny=rules)


def test_an_offered_rule_covers_no_other_command(judge):
    rng, offers = random.Random(0), 0
    pool = ["a", "a b", "*", "x:*", "-f", "--", "=", "(", ")", "it's", "[a]", "?", "", " ", "\\"]
    for _ in range(150):
        words = [
            rng.choice(["rm", "make", "./run", "psql"]),
            *rng.choices(pool, k=rng.randrange(4)),
        ]
        line = shlex.join(words)
        rules = judge(line, Mode.DEFAULT).rules
        offers += bool(rules)
        assert judge(line, Mode.DEFAULT, allow=rules).decision is (ALLOW if rules else ASK), line
        changed = list(words)
        changed[rng.randrange(len(words))] += rng.choice(["x", " x"])
        others = [
            *(f"{line} {shlex.quote(rng.choice(pool))}", f"A=1 {line}", shlex.join(changed)),
            *(f"echo x | {line}", f"{line} <<E\nx\nE", f"{line} $x", f"{line} > f"),
            *(f"{line} 2>/dev/null x", f"ls | xargs {line}", f"{{ {line}; }} < a.py"),
        ]
        assert_all(judge, others, ASK, Mode.DEFAULT, allow=rules)
    assert offers > 100


def test_brackets_in_an_allow_rule_mean_the_folder_of_that_name(judge, project):
    write(project, {"app/[id]/page.tsx": ""})
    allow = ["Edit(app/[id]/**)", "Edit(log[12].txt)"]
    assert_all(judge, ["ls > 'app/[id]/a'", "ls > log1.txt"], ALLOW, Mode.DEFAULT, allow=allow)
    assert_all(judge, ["ls > app/i/a", "ls > app/d"], ASK, Mode.DEFAULT, allow=allow)


def test_a_path_rule_for_a_new_read_tool_hides_from_searches(project):
    class Peek(Tool):
        name, rule_group = "peek", "read"

    policy = Policy(Workspace(project), Mode.YOLO, deny=["peek(vault/**)", "Skill(src)"])
    policy.tools = {"peek": Peek()}
    assert policy.hides(project / "vault/k") and not policy.hides(project / "src/a")
