import pytest

from vivace.core.messages import UserMessage
from vivace.core.model import Request

from support.files import write
from support.server import say
from support.talk import assert_valid
from support.wires import Look, client_of, ignore

PRIMED = {"model": {"generationConfig": {"quirks": {"row": "llama.cpp", "needsPrimer": True}}}}
SMOL = "SmolLM2-1.7B-Instruct"
HELLO = Request("Be brief.", [Look()], [UserMessage("hi", "Notes.")])


async def sent(server, model, request=HELLO, **fields):
    server.play(say("ok"))
    await client_of(server, "openai", "llama.cpp", model, **fields).reply(request, ignore)
    return server.requests[-1]


def called(body):
    return [c["function"]["name"] for m in body["messages"] for c in m.get("tool_calls", ())]


async def test_notes_come_first_then_examples_and_the_users_words_last(talk, server, project):
    write(project, {"a.py": "a = 1\n"})
    t = talk(settings=PRIMED)
    await t.turn("Explain a.py", say("One."))
    await t.turn("Again", say("One."))
    _, opening, *_, example, reply, prompt = server.requests[0]["messages"]
    assert "Working folder" in opening["content"] and "practice" in opening["content"]
    assert called(server.requests[0]) == ["run_shell_command", "edit", "read_file", "read_file"]
    assert reply["content"]
    like = example["content"].replace("wait.sh", "a.py").replace("sleep 5", "a = 1")
    assert prompt["content"] == like.replace("What does a.py do?", "Explain a.py")
    assert_valid(server.requests)
    assert len(t.session.conversation.history.messages) == 4  # the examples are not kept


@pytest.mark.parametrize("model", [SMOL, "SmolLM3-3B"])
async def test_no_example_calls_a_tool_that_is_not_declared(server, model):
    body = await sent(server, model)
    assert len(body["messages"]) > 2 and not called(body)


async def test_warming_reads_the_examples_too(server):
    cold = await sent(server, SMOL, Request("Be brief.", [Look()], [UserMessage("", "Notes.")]))
    assert cold["messages"][:-1] == (await sent(server, SMOL))["messages"][:-1]


@pytest.mark.parametrize("model", ["qwen3-4b", "gpt-oss-20b"])
async def test_a_larger_model_gets_no_examples_and_keeps_its_temperature(server, model):
    body = await sent(server, model)
    assert len(body["messages"]) == 2 and "temperature" not in body


async def test_the_users_temperature_wins(server):
    assert (await sent(server, SMOL))["temperature"] == 0.2
    assert (await sent(server, SMOL, extra_body={"temperature": 1}))["temperature"] == 1
