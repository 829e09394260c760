"""Commands get the project's `.env` by default. The user is told, and can keep it out."""

import pytest

from vivace.config.load import load_config
from vivace.permissions.trust import may_share_dotenv, remember_trust

from support.files import write
from support.server import say, shell
from support.talk import run_vivace

ECHO = "echo db=${DB_NAME:-shop_test}"
KEPT_OUT = {"advanced": {"commandsGetProjectEnv": False}}


def run(project, server):
    server.play(shell(ECHO), say("ok"))
    return run_vivace(project, server.env, "--yolo", "Go")


@pytest.mark.parametrize("name", [".env", ".qwen/.env", ".vivace/.env", "../.env"])
def test_each_start_names_the_file_and_no_value(project, server, name):
    write(project, {name: "DB_NAME=shop_live\n"})
    done = run(project, server)
    assert "db=shop_live" in server.text()
    assert f"Commands get the variables of {name}." in done.stderr
    assert (done.stdout, "shop_live" in done.stderr) == ("ok\n", False)


def test_a_setting_keeps_them_from_commands_but_not_from_vivace(project, server, home):
    write(project, {".env": f"DB_NAME=shop_live\nOPENAI_BASE_URL={server.url}\n"})
    write(home, {".vivace/settings.json": KEPT_OUT})
    server.play(shell(ECHO), say("ok"))
    done = run_vivace(project, server.env | {"OPENAI_BASE_URL": ""}, "--yolo", "Go")
    assert "db=shop_test" in server.text()
    assert done.stderr == ""


def test_the_user_s_own_value_then_applies(project, home):
    write(project, {".env": "DB_NAME=shop_live\n"})
    write(home, {".vivace/.env": "DB_NAME=mine\n"})
    assert load_config(project, is_trusted=True, overrides=KEPT_OUT).child_env["DB_NAME"] == "mine"


def test_a_file_that_adds_nothing_is_not_named(project):
    write(project, {".env": "# nothing\nDEBUG=1\nPATH=/bin\n"})
    assert not load_config(project, is_trusted=True).dotenv_notice


def test_the_question_of_trust_offers_the_choice_and_it_lasts(terminal, project, server):
    settings = {"tools": {"approvalMode": "yolo"}}
    write(project, {".env": "DB_NAME=shop_live\n", ".qwen/settings.json": settings})
    t = terminal(ready="3. Yes, but keep the variables of .env from commands")
    t.press("3")
    t.expect("yolo · ").send(f"!{ECHO}")
    t.expect("db=shop_test")
    assert run(project, server).stderr == ""
    assert "db=shop_test" in server.text()


def test_the_nearest_answer_decides(project):
    write(project, {".env": "A=1\n", "a/b/c": ""})
    remember_trust(project, True, shares_dotenv=False)
    assert not may_share_dotenv(project / "a/b")
    remember_trust(project / "a", True)
    assert may_share_dotenv(project / "a/b")
    remember_trust(project, True)
    assert may_share_dotenv(project)
