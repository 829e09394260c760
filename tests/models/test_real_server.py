"""Each wire format against llama.cpp, which speaks all three."""

from itertools import pairwise

import pytest

from vivace.core.events import RoundEnded
from vivace.core.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from vivace.core.model import Request
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.local import serve

from support.real_model import real_model  # noqa: F401
from support.wires import Look, ignore, of

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(900)]
SYSTEM = "You answer in one short sentence."
NOTES = "The project is a small calculator, written in Python. " * 10


@pytest.fixture(params=["openai", "anthropic", "openai-responses"])
def client_with(request, real_model, tmp_path):  # noqa: F811
    with serve(str(real_model), tmp_path) as local:
        place = local.base_url, local.model, local.api_key
        fields = {"api": request.param, "row": "llama.cpp", "extra_body": {"temperature": 0}}
        yield lambda **more: Client(Endpoint(*place, **fields, **more))


def looked(path):
    call = ToolCall(f"call:{path}", "look", f'{{"path": "{path}"}}')
    return [AssistantMessage(calls=(call,)), ToolMessage(call.id, "x = 1")]


async def test_the_server_reuses_each_request_in_the_next(client_with):
    """No tool is offered, since the server hides a call that the cap has cut."""
    client = client_with(max_output_tokens=2)
    await client.connect()
    warmed = await client.warm(Request(SYSTEM, [], [UserMessage("", NOTES)]))
    history, events = [UserMessage("Say hello.", NOTES)], []
    for turn in range(20):
        reply = await client.reply(Request(SYSTEM, [], history), events.append)
        batch = looked(f"{turn}.py")
        prompt = UserMessage("Say hello again.", "The mode is now plan." * (turn % 3 == 0))
        # An answer, a batch, a skip and a cancelled round.
        history += [[reply, prompt], batch, [*batch, prompt], [prompt]][turn % 4]
    usages = [event.usage for event in of(events, RoundEnded)]
    assert usages[0].cached_tokens >= warmed.input_tokens - 8  # less the template's ending
    assert all(b.cached_tokens >= 0.99 * a.input_tokens for a, b in pairwise(usages))


async def test_the_model_s_call_is_read(client_with):
    """A model this small needs many examples before it makes a call on every processor."""
    paths = [f"{letter}.py" for letter in "abdefghk"]
    examples = [m for path in paths for m in (UserMessage(f"Look at {path}"), *looked(path))]
    request = Request(SYSTEM, [Look()], [*examples, UserMessage("Look at c.py")])
    reply = await client_with(max_output_tokens=40).reply(request, ignore)
    assert [(call.name, call.arguments) for call in reply.calls] == [("look", '{"path": "c.py"}')]
