import json
import socket

import pytest

from vivace.commands.start import start
from vivace.providers.selection import NoModelError
from vivace.runtime.options import Options

from support.files import write
from support.hub import hub, tiny_repository  # noqa: F401
from support.real_model import real_model  # noqa: F401
from support.server import Forever, Status, chunk, say
from support.talk import run_vivace
from support.terminal import ESC, UP
from support.user import User

NO_MODEL = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_KEY", "OPENAI_MODEL"), "")


async def first_run(project, *answers):
    user = User(answers=answers)
    session = await start(Options(project, can_ask=True), user)
    await session.close()
    assert not user.answers
    return session.models.primary.endpoint, "\n".join(user.said)


async def test_a_key_is_tested_then_saved_privately(server, project, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    server.models = ["b", "a"]
    server.play(Status(401, {"error": {"message": "Wrong key."}}), say("OK"), say("Hi."))
    way = ["A provider", "Another", server.url]
    _, said = await first_run(project, *way, "wrong-key", "b", *way, "right-key", "b")
    assert "Wrong key." in said and "override" not in said
    file = home / ".vivace/settings.json"
    assert file.stat().st_mode & 0o777 == 0o600
    assert "wrong-key" not in file.read_text()
    assert run_vivace(project, {}, "Hello").stdout == "Hi.\n"
    assert server.requests[-1]["model"] == "b"
    assert server.headers[-1]["Authorization"] == "Bearer right-key"


async def test_a_server_nearby_gets_no_key_of_another(server, project, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    theirs = {"id": "old", "baseUrl": server.url, "envKey": "LAB_KEY"}
    write(home, {".qwen/settings.json": {"modelProviders": {"openai": [theirs]}}})
    server.models = ["only"]
    server.play([chunk(content="One word is enough"), Forever()])
    endpoint, _ = await first_run(project, "A server", "Another", str(server.server_port))
    assert (endpoint.model, server.headers[0]["Authorization"]) == ("only", None)
    listed = json.loads((home / ".vivace/settings.json").read_text())["modelProviders"]
    assert listed == {"openai": [theirs, {"id": "only", "baseUrl": server.url}]}


async def test_a_partial_setup_needs_only_a_model(server, project, home):
    auth = {"baseUrl": server.url, "apiKey": "found-key"}
    write(home, {".qwen/settings.json": {"security": {"auth": auth}}})
    server.play(say("OK"))
    await first_run(project, "The key that was found", "typed-model")
    assert server.headers[0]["Authorization"] == "Bearer found-key"
    saved = (home / ".vivace/settings.json").read_text()
    assert "typed-model" in saved and "found-key" not in saved


async def test_a_sign_in_that_is_not_supported_leads_here_too(server, project, home):
    write(home, {".qwen/settings.json": {"security": {"auth": {"selectedType": "qwen-oauth"}}}})
    server.play(say("OK"))
    await first_run(project, "A server", "Another", server.url, "m")
    assert (await first_run(project))[0].model == "m"


async def test_failures_and_a_stopped_wait_save_nothing(server, project, home):
    server.play([Forever()])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        user = User(
            answers=[
                *("A server", "Another", str(closed.getsockname()[1])),
                *("A server", "Another", server.url, "m", "Stop"),
                *("The embedded", "Another", "not a model"),
                None,
            ]
        )
        with pytest.raises(NoModelError):
            await start(Options(project, can_ask=True), user)
    assert "Cannot reach" in user.said[1] and "neither a .gguf" in user.said[2]
    assert not (home / ".vivace/settings.json").exists()


async def test_auth_changes_the_running_conversation(talk, server):
    user = User(talk(), ["A provider", "Another", server.url, "new-key", "new"])
    await user.type("/login", say("OK"))
    await user.type("Hello", say("ok"))
    assert server.requests[-1]["model"] == "new"
    assert server.headers[-1]["Authorization"] == "Bearer new-key"


def test_in_a_terminal_the_key_stays_hidden(terminal, server):
    server.play(say("OK"), say("Welcome."))
    screen = terminal(env=NO_MODEL, ready="Where is your model?")
    for keys, question in [
        ("1", "Which provider?"),
        (f"{UP}\r", "Its base URL"),
        (f"{server.url}\r", "The API key"),
        ("my-secret-key\r", "The model's id"),
        ("m\r", " · m"),
        ("Hello\r", "Welcome."),
    ]:
        screen.press(keys)
        screen.expect(question)
    assert b"my-secret-key" not in screen.raw


def test_esc_leaves_with_the_headless_message(terminal):
    screen = terminal(env=NO_MODEL, ready="Where is your model?")
    screen.press(ESC)
    assert screen.exit_code() == 1
    assert "No model is set. Set OPENAI_BASE_URL" in screen.text


def test_a_variable_beats_the_local_setting(server, project, home):
    write(home, {".vivace/settings.json": {"model": {"local": "missing.gguf"}}})
    assert "missing.gguf" in run_vivace(project, {}, "Hello").stderr
    server.play(say("ok"))
    assert run_vivace(project, server.env, "Hello").stdout == "ok\n"


async def test_the_embedded_model_follows_the_list_of_defaults(project, home, hub, monkeypatch):  # noqa: F811
    pytest.importorskip("xllamacpp")
    hub.files, hub.refusals = tiny_repository(), {"unsloth": 403}
    for name, value in hub.env.items():
        monkeypatch.setenv(name, value)
    best = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M (a 2.5 GB download)"
    endpoint, said = await first_run(project, "The embedded", best)
    assert endpoint.model == "SmolLM3-3B"
    assert "(403 Forbidden). Trying HuggingFaceTB/SmolLM3-3B (a 6.2 GB download)." in said
    assert json.loads((home / ".vivace/settings.json").read_text())["model"] == {"local": True}


@pytest.mark.real_model
@pytest.mark.timeout(900)
async def test_the_embedded_model_is_remembered_and_stopped(project, real_model):  # noqa: F811
    endpoint, _ = await first_run(project, "The embedded", "Another", str(real_model))
    port = int(endpoint.base_url.split(":")[2].partition("/")[0])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert real_model.stem in run_vivace(project, {}, "/status").stdout
