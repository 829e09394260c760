import os
import random
import subprocess

import pytest

from vivace.permissions.shell.git import git_is_inert
from vivace.permissions.shell.parsing import analyse
from vivace.permissions.shell.read_only import is_read_only

from support.files import commit_all, git, write

READS = r"""
cat a.txt
ls -la
grep -rn x . | head
grep -rnE "^a$|b" --include=*.py -A3 src 2>/dev/null | head -20
grep -e -x a.txt
sed -n 10,20p a.txt
sed -n '/^def [a-z]*/,$p' a.txt
sed -E 's/a(.*)/\1/g' a.txt
cd src && git status
git -C src --no-pager log --oneline -n 5 -- .
git diff HEAD~1 --stat; git branch -a || git remote -v
wc -l src/*.py 2>&1
wc -l *.txt
find . -name '*.py' -not -path './.git/*' -type f | sort -u | uniq -c
rg -n -g '*.py' x
[ -f a.txt ] && tail -n +2 a.txt
timeout 5 cat < a.txt >&2
echo "$(pwd)" >/dev/null
command -v git
printf '%-5s\n' a
LC_ALL=C sort a.txt
cat a.txt | jq -r --arg k v '.env[$k] | length'
awk -F: 'NR > 1 && /a|b/ { n += $2; print $1 " > " n } END { print n / NR }' a.txt
find . -name '*.py' 2>/dev/null | sort | xargs wc -l | tail -1
cd src && find . \( -name '*.py' -o -name '*.go' \) -print0 | xargs -0 grep -n x 2>/dev/null
find src -type f -exec head -5 {} \;
git ls-files | grep py | xargs -I{} wc -l {}
grep -rl x src | xargs cat
wc -l $(find . -name '*.py')
for f in *.txt src/m.py; do echo "== $f"; sed -n 1,5p "$f"; done
for f in $(git ls-files '*.py'); do n=$(wc -l < $f); echo "$f: $n"; done
for d in src .; do for f in $d/*.py; do head -1 ${f}; done; done
find . -name '*.py' | while read -r f; do awk 'END { print NR }' "$f"; done
d=src; ls $d && cat "$d/m.py"
cd "$(git rev-parse --show-toplevel)" && git diff $(git merge-base HEAD HEAD)..HEAD --stat
[[ -f a.txt ]] && cat "$PWD/a.txt" 2>/dev/null || echo none
git cat-file -p HEAD:a.txt; git config --get user.name; git for-each-ref refs/heads
diff <(sort a.txt) <(git show HEAD:c.txt); ls {a,c}.txt
[ -n "$(git status --porcelain)" ] && git diff HEAD --name-only | xargs wc -l
for c in $(git log --format=%h -3); do git show --stat $c; done
go version; go env GOPATH; python3 --version; node -v
"""
OTHERS = r"""
touch x
cat a.txt > b
cat a.txt >> b
cat a.txt >& b
cat a.txt &> b
cat < $f
cat < /dev/tcp/localhost/1
cat a.txt &
./cat a.txt
PATH=. cat a.txt
PATH=.; cat a.txt
for PATH in .; do cat a.txt; done
cat() { ls; }; cat
echo ${PATH:=.}
echo $((x))
echo {PATH}>/dev/null
echo $(touch x)
cat <(touch x)
sudo cat a.txt
sort -o b a.txt
sort -ro b a.txt
sort --out=b a.txt
sort a.txt 2>/dev/null -o b
sort --compress-program=x a.txt
sort $x a.txt
sort {-o,b} a.txt
find . -delete
find . -exec touch {} \;
find . -fprint b
sed -i s/a/b/ a.txt
sed -ni p a.txt
sed --in s/a/b/ a.txt
sed 'w b' a.txt
sed 's/a/b/w b' a.txt
sed 's/a/b/e' a.txt
sed '1e touch x' a.txt
sed 's/[/]/p/w b/p' a.txt
sed -f script a.txt
uniq a.txt b
uniq a.txt -c
uniq *.txt
rg --pre=sh x
rg -z x
tree -Lo 1 b
tail -f a.txt
date 01010000
printf -v PATH .
printf %n PATH
test -v 'a[$(touch x)]'
git -c core.pager=x log
git diff --output=b
git diff --outp=b
git diff --ext-diff
git log --format=%G?
git grep -O x
git branch x
git branch -D main
git tag x
git stash
git reflog expire
git remote show origin
git status --help
cd $x && git status
awk '{ print > "b" }' a.txt
awk '{ print ";" > "b" }' a.txt
awk '{ print /;/ > "b" }' a.txt
awk '{ printf "x" | "sh" }' a.txt
awk 'BEGIN { system("touch x") }'
awk -f a.txt
jq -n env
xxd a.txt b
git config user.name x
git config edit
git symbolic-ref HEAD refs/heads/x
go env -w GOFLAGS=x
go list ./...
yarn --version
PAGER=sh git log
cat a.txt | xargs sort
find . | xargs rm
find . | xargs uniq
find . -printf '-ob ' | xargs rg x
find . | sed s/a/-/ | xargs rg x
find . | xargs rg x < a.txt
find . -exec cat {} \; -exec rm {} \;
find . -delete -exec cat {} +
for o in -r -ob; do sort $o a.txt; done
for o in '-r -ob'; do sort $o a.txt; done
for f in a.txt; do f=-ob; sort $f; done
for f in $(cat a.txt); do sort $f; done
for f in *.txt; do cat $f > b; done
o=-ob; false && o=-r; sort $o a.txt
o=-r | cat; sort $o a.txt
RANDOM='a[$(touch x)]'; echo $x
[[ 'a[$(touch x)]' -eq 1 ]]
while true; do ls; done
diff <(touch x) a.txt
find . | while read f; do head -c 3; sort $f; done
"""


@pytest.fixture
def repository(project):
    write(project, {"a.txt": "b\na\n", "c.txt": "c\n", "src/m.py": "x = 1\n"})
    commit_all(project)
    return project


@pytest.mark.parametrize(("lines", "expected"), [(READS, True), (OTHERS, False)], ids=["yes", "no"])
def test_what_is_read_only(repository, lines, expected):
    wrong = [x for x in lines.strip().split("\n") if is_read_only(x, repository) is not expected]
    assert wrong == []


def test_a_glob_that_matches_an_option_is_not_proven(project):
    write(project, {"a": ""})
    assert is_read_only("sort *", project)
    write(project, {"-ob": ""})
    assert not is_read_only("sort *", project)
    assert is_read_only("sort ./*", project)


@pytest.mark.parametrize(
    "key",
    [
        *("core.fsmonitor", "core.pager", "pager.log", "diff.external", "diff.X.textconv"),
        *("diff.x.command", "filter.x.clean", "gpg.program", "gpg.ssh.program", "include.path"),
        "includeIf.onbranch:main.path",
    ],
)
def test_a_repository_that_names_a_program_is_not_inert(repository, key):
    assert git_is_inert(repository / "src")
    git(repository, "config", key, "touch marker")
    assert not git_is_inert(repository / "src")
    assert not is_read_only("git status", repository)
    assert not list(repository.rglob("marker"))


def test_the_users_own_config_is_trusted(repository):
    git(repository, "config", "--global", "core.pager", "less")
    git(repository, "config", "core.fsmonitor", "false")
    assert git_is_inert(repository)


def test_the_hook_that_a_status_runs_counts(repository):
    git(repository, "config", "core.hooksPath", "hooks")
    write(repository, {"hooks/pre-commit": ""})
    assert git_is_inert(repository / "src")
    write(repository, {"hooks/post-index-change": ""})
    assert not git_is_inert(repository / "src")


def test_inner_repositories_count(repository):
    write(repository, {"inner/f": ""})
    commit_all(repository / "inner")
    git(repository, "add", "inner")
    assert git_is_inert(repository)
    git(repository / "inner", "config", "core.fsmonitor", "x")
    assert not git_is_inert(repository)


def test_git_is_judged_where_it_runs(repository):
    git(repository, "init", "--bare", "bare")
    git(repository / "bare", "config", "core.pager", "x")
    assert is_read_only("git log", repository)
    for line in ("cd bare && git log", "git -C bare log", "ls; cd bare; git log"):
        assert not is_read_only(line, repository)


def test_a_work_tree_elsewhere_is_not_inert(repository):
    git(repository, "config", "core.worktree", str(repository.parent))
    assert not git_is_inert(repository)


# No piece names a path outside the scratch folder, so that no line can reach one.
ARGUMENTS = {
    "cat": "-n a.txt *.txt",
    "echo": "-n a $u",
    "sort": "-r -o -ro --out=new -k 1 -t a.txt new -- *",
    "uniq": "-c -f 1 a.txt new *.txt -- -",
    "sed": "-n -i -ni --in -e p 1d s,a,b, s,a,b,wnew wnew 'etouch\tnew' a.txt",
    "find .": "-name a.txt -delete -fprint new -o -print -type f",
    "grep": "-r -e a -c a.txt *",
    "git": "log diff branch tag stash list --list new -a -m --output=new -n 1 -- --format",
    "awk": """-F: 1 '{print>"new"}' '{print";">"new"}' '{print|"tee\tnew"}' 'NR>1' a.txt a.txt""",
    "xxd": "-l 1 a.txt new",
    "[": "a = > new ]",
}
DISGUISES = [
    *["{}"] * 12,
    *("({})", "{{ {}; }}", "echo $({})", "echo `{}`", 'echo "$({})"', "cat <({})", "! {}"),
    *("echo ${{u:-`{}`}}", "echo ${{u#$({})}}", "echo '{}'", "echo #{}", "echo a#;{}", "\\{}"),
    *("cat <<E\n$({})\nE\n:", "cat <<E\n`{}`\nE\n:", "cat <<'E'\n{}\nE\n:", "timeout 5 {}"),
    *("cat <<-E\n\t$({})\n\tE\n:", "echo \\ #;{}", "echo \\\n{}", "echo a\r{}", "time {}"),
]
NOISE = ["2>&1", "2>/dev/null", ">new", ">&new", "<a.txt", "''", "\\\n", "{-o,new}", "$u", "#"]


def random_line(rng):
    def command():
        if rng.random() < 0.15:
            return "touch new"
        name = rng.choice(list(ARGUMENTS))
        pool = ARGUMENTS[name].split(" ")
        words = (rng.choice(NOISE if rng.random() < 0.1 else pool) for _ in range(rng.randrange(5)))
        return " ".join([name, *words])

    line = rng.choice(DISGUISES).format(command())
    for _ in range(rng.randrange(3)):
        line += rng.choice([";", "\n", " && ", " || ", "|"])
        line += rng.choice(DISGUISES).format(command())
    return line


FEEDS = [
    *("for u in {words}; do {name} $u a.txt; done", 'for u in {words}; do {name} "$u" a.txt; done'),
    *("u={word}; {name} $u a.txt", "u='{words}'; {name} $u", "u=-n; {name} a.txt; u={word}; ls $u"),
    *("u={word}; false && u=-n; {name} ${{u}} a.txt", "u=$(echo {word}); {name} $u a.txt"),
    *("{lister} | xargs {name} {word}", "{lister} | head -3 | xargs -I{{}} {name} {word} {{}}"),
    *("{name} {word} $({lister})", "for u in $({lister}); do {name} {word} $u; done"),
    *("{lister} | while read u; do {name} $u; done", "find . -name '*.txt' -exec {name} {{}} +"),
]
LISTERS = ["find . -name '*.txt'", "find src", "git ls-files", "grep -rl a src", "echo -onew"]


def random_feed(rng):
    name = rng.choice(["cat", "wc", "grep a", "sort", "uniq", "sed p", "sed", "git branch", "rm"])
    pool = ["-n", "-r", "-i", "-onew", "wnew", "new", "a.txt", "*.txt", "src/*", "--list"]
    words = " ".join(rng.sample(pool, 2))
    lister = rng.choice(LISTERS)
    line = rng.choice(FEEDS).format(name=name, word=rng.choice(pool), words=words, lister=lister)
    return rng.choice(DISGUISES).format(line)


def run(line, folder):
    subprocess.run(
        ["bash", "-c", line], cwd=folder, input=b"", capture_output=True, timeout=10, check=False
    )


def snapshot(folder):
    """Leaves out git's index, a cache that a diff may refresh."""
    paths = (path for path in folder.rglob("*") if path.name != "index")
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize(("seed", "make"), [(0, random_line), (1, random_line), (2, random_feed)])
def test_lines_judged_read_only_change_no_file(repository, seed, make):
    rng = random.Random(seed)
    lines = [x for x in (make(rng) for _ in range(700)) if is_read_only(x, repository)]
    assert len(lines) > 80
    before = snapshot(repository)
    for line in lines:
        run(line, repository)
        assert snapshot(repository) == before, line


def test_every_command_that_runs_was_found(project):
    rng, checked = random.Random(0), 0
    for _ in range(400):
        line = "touch new"
        for _ in range(3):
            line = rng.choice(DISGUISES[10:]).format(line)
        found = analyse(line)
        is_seen = any(c.words[:1] == ("touch",) or c.has_computed_name for c in found.commands)
        if found.is_parsed and not is_seen:
            run(line, project)
            checked += 1
            assert not list(project.iterdir()), line
    assert checked > 20


@pytest.mark.parametrize("is_linked", [False, True])
def test_asking_again_starts_no_git_until_a_config_changes(repository, monkeypatch, is_linked):
    folder = repository.parent / "linked" if is_linked else repository
    if is_linked:
        git(repository, "worktree", "add", str(folder))
    git(repository, "config", "core.pagex", "x")
    assert git_is_inert(folder)
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "run")
        assert git_is_inert(folder)
    config = repository / ".git/config"
    before = config.stat()
    config.write_text(config.read_text().replace("pagex", "pager"))
    os.utime(config, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not git_is_inert(folder)


def test_a_repository_made_since_the_last_answer_counts(repository):
    assert git_is_inert(repository / "src")
    git(repository / "src", "init", "--bare")
    git(repository / "src", "config", "core.pager", "x")
    assert not git_is_inert(repository / "src")
