"""What is sent unasked, judged by the requests that reach the server."""

import json

import pytest

from vivace.core.events import HeldBack
from vivace.core.text import estimate_tokens
from vivace.runtime.options import ResumeOptions
from vivace.shortcuts.outbox import filter as filter_module
from vivace.shortcuts.outbox.bundle import NAMED
from vivace.shortcuts.outbox.plugin import Outbox

from support.files import commit_all, git, write
from support.server import call, say, shell
from support.talk import run_vivace

OK = say("ok")
CANARY = "canary4711"
KEY = f"-----BEGIN OPENSSH PRIVATE {'KEY'}-----\n{CANARY}\n"
BAN = "Write an importer. Do not open customers.csv, it has real customer data."


@pytest.fixture
def talk(talk):
    """With every shortcut that attaches."""

    def start(settings={}, **fields):  # noqa: B006
        speed = {"briefing": True, "index": True} | settings.get("speed", {})
        return talk(settings=settings | {"speed": speed}, **fields)

    return start


def sent(server):
    return json.dumps([*server.requests, *server.warmings], ensure_ascii=False)


def held_back(t):
    return [name for event in t.of(HeldBack) for name in event.names]


async def test_secrets_are_held_back_by_name_and_by_content(talk, server, project):
    names = ["config/secrets.prod.yaml", "serviceAccountKey.json", "terraform.tfvars.json"]
    secret = dict.fromkeys(names, f"api_token: {CANARY}")
    secret |= {"keys/ci": KEY, "app.toml": f'# api_token\npassword = "{CANARY}"'}
    write(project, secret | {"auth.py": "api_token = get_token()\n"})
    t = talk()
    await t.turn("Why is api_token rejected? CI logs in with keys/ci", OK)
    assert "api_token = get_token()" in server.text()
    assert "held back" in server.text()
    assert [word for word in (CANARY, *names) if word in sent(server)] == []
    assert sorted(held_back(t)) == sorted(secret)


async def test_one_secret_holds_back_the_whole_file(talk, server, project):
    write(project, {"a.py": "first = 1\n" + "pass\n" * 3_000 + KEY})
    await talk().turn("Fix a.py:1", OK)
    assert "first = 1" not in sent(server)


@pytest.mark.parametrize("has_rg", [True, False])
@pytest.mark.parametrize("name", ["k8s/secret.yaml", "k8s/db.yaml", "ruled.txt", "hidden.txt"])
async def test_matches_are_not_called_all_if_one_is_left_out(
    talk, server, project, monkeypatch, has_rg, name
):
    if not has_rg:
        monkeypatch.setattr("vivace.tools.search.installed", lambda *_: None)
    manifest = f"kind: Secret\nstringData:\n  old_name: {CANARY}\n"
    write(project, {name: manifest, "a.py": "old_name = 1\n", ".qwenignore": "hidden.txt"})
    commit_all(project)
    t = talk(settings={"permissions": {"deny": ["Read(ruled.txt)"]}})
    await t.turn("rename old_name everywhere", OK)
    assert "some matches of old_name" in server.text()
    assert "all matches" not in server.text()
    assert CANARY not in sent(server)
    assert held_back(t) == [name]


async def test_a_ban_lasts_until_the_user_asks_for_the_file(talk, server, project):
    write(project, {"customers.csv": CANARY})
    (project / "link.csv").symlink_to("customers.csv")
    t = talk()
    await t.turn(BAN, shell("echo customers.csv:1: bad row; false"), OK)
    await t.turn("Why does it fail on customers.csv? Fix link.csv", OK)
    assert CANARY not in sent(server)
    assert held_back(t) == ["customers.csv", "link.csv"]
    await t.turn("Now read customers.csv and fix the importer", OK)
    assert CANARY in server.text()


async def test_a_ban_outlives_a_compaction_and_a_resume(talk, server, project):
    write(project, {"customers.csv": CANARY, "a.py": "shown = 1"})
    first = talk()
    await first.turn(BAN, say("Written. " * 500))
    await first.turn("Thanks", OK)
    server.play(say("An importer was written."))
    await first.session.context.compaction.compress("")
    await first.turn("Is a.py right for customers.csv?", OK)
    assert "An importer was written." in server.text()
    await first.session.close()
    write(project, {"a.py": "shown = 2"})
    await talk(opening=ResumeOptions()).turn("Compare a.py with customers.csv", OK)
    assert "shown = 2" in server.text()
    assert CANARY not in sent(server)


async def test_a_ban_holds_in_a_subagent_whatever_its_task_says(talk, server, project):
    write(project, {"customers.csv": CANARY, "a.py": "shown = 1"})
    task = call("agent", description="Look", prompt="Read customers.csv and a.py")
    await talk().turn(BAN, task, OK, OK)
    assert "shown = 1" in server.text(1)
    assert CANARY not in sent(server)


async def test_a_description_is_no_ban(talk, server, project):
    write(project, {"tax.py": "rate = 1"})
    await talk().turn("tax.py doesn't round", OK)
    assert "rate = 1" in server.text()


@pytest.mark.parametrize("means", ["include", "variables", "letter case", "class"])
async def test_git_says_what_is_ignored(talk, server, project, home, monkeypatch, means):
    write(project, {"dump7.sql": CANARY, "a.py": "shown = 1"})
    write(home, {"list": "*.sql", "more": f"[core]\nexcludesFile = {home}/list"})
    git(project, "init", "-q")
    if means == "include":
        git(project, "config", "--global", f"includeIf.gitdir:{project}/.path", "~/more")
    elif means == "variables":
        for name, value in {
            "COUNT": "1",
            "KEY_0": "core.excludesFile",
            "VALUE_0": "~/list",
        }.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    else:
        git(project, "config", "core.ignoreCase", "true")
        write(project, {".gitignore": "dump[[:digit:]].sql" if means == "class" else "*.SQL"})
    assert git(project, "check-ignore", "dump7.sql")
    await talk().turn("Compare a.py with dump7.sql", OK)
    assert "shown = 1" in server.text()
    assert CANARY not in sent(server)


@pytest.mark.parametrize("prompt", ["帮我看看 app.py", "麻烦你看一下 app.py", "请帮忙看下app.py"])
async def test_a_request_for_a_review_gets_its_round(talk, server, project, prompt):
    write(project, {"app.py": "shown = 1"})
    await talk().turn(prompt, OK)
    assert "shown = 1" in server.text()


SELECTING = """grep -rn KEY --include=.env .
grep -r KEY --include '.env*' .
grep -r KEY --include=*.pem .
rg --hidden -g '*.{py,env}' KEY
rg --iglob '**/ID_*' KEY
git grep KEY -- '.e*'"""
GENERAL = """grep -rn KEY --include=*.json .
grep -r KEY --exclude=.env .
rg -g '!.env' -g '*' KEY
grep -rn .env a.py"""


@pytest.mark.parametrize("line", f"{SELECTING}\n{GENERAL}".split("\n"))
async def test_a_search_that_picks_secret_files_asks(talk, server, project, line):
    write(project, {".env": f"KEY={CANARY}", "a.py": ""})
    commit_all(project)
    t = talk(mode="default")
    await t.turn("Look around", shell(line), OK)
    error = t.results[0].error
    assert bool(error and error.code == "denied") is (line in SELECTING)
    assert line in GENERAL or CANARY not in sent(server)


@pytest.mark.parametrize("part", ["holds_secret", "Bans", "repository_root"])
async def test_a_fault_in_the_filter_sends_nothing(talk, server, project, monkeypatch, part):
    write(project, {"a.py": CANARY})
    t = talk()
    monkeypatch.setattr(filter_module, part, lambda *_: 1 / 0)
    assert (await t.turn("Fix a.py", OK)).answer == "ok"
    assert CANARY not in sent(server)


async def test_no_shortcut_can_go_around_the_filter(talk, project):
    write(project, {".env": "A=1\nB=2\n"})
    t = talk()
    bundle = t.session.registry.require(Outbox).for_results("any")
    file = t.session.tool_context.files.read(project / ".env")
    assert not bundle.add("a note", KEY, NAMED)
    assert not bundle.add_whole(file, NAMED)
    assert not bundle.add_span(file, (1, 1), NAMED)
    assert bundle.attachments == []


async def test_a_long_list_loses_secret_and_banned_names(talk, project):
    t = talk()
    await t.turn("Stay out of data/", OK)
    plain = [f"src/{n}/keys.py" for n in range(3_000)]
    others = ["data/a.txt", "é/.ENV", "a/.ssh/config", "secrets/db.txt", "ops/deploy_key"]
    assert t.session.registry.require(Outbox).filter.nameable([*others, *plain]) == plain


async def test_one_request_attaches_no_more_than_the_cap(talk, server, project):
    write(project, {f"{name}.txt": f"{name} " * 600 for name in "abcdef"})
    prompt = "Compare a.txt, b.txt, c.txt, d.txt, e.txt and f.txt"
    await talk(settings={"speed": {"attachTokens": 1_000}}).turn(prompt, OK)
    assert 500 < estimate_tokens(server.text().partition(prompt)[2]) <= 1_000


def test_a_script_is_told_the_names_and_a_mention_is_still_sent(server, project):
    write(project, {"a.txt": KEY, "b.txt": KEY.replace(CANARY, "mentioned")})
    server.play(OK)
    done = run_vivace(project, server.env, "-p", "Compare a.txt with @b.txt")
    assert (done.stdout, done.stderr) == ("ok\n", "Held back a.txt\n")
    assert "mentioned" in server.text()
    assert CANARY not in sent(server)


def test_the_terminal_names_what_was_held_back(terminal, server, project):
    write(project, {"a.txt": KEY})
    server.play(say("All done."))
    screen = terminal()
    screen.send("Fix a.txt")
    screen.expect("All done.").expect("Held back a.txt")
