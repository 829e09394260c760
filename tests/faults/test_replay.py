"""What servers send in odd shapes, or demand back unchanged, through the whole agent."""

import pytest

from vivace.core.events import TextDelta
from vivace.core.messages import Addendum, AssistantMessage, UserMessage
from vivace.core.tool import Kind, Tool, ToolResult
from vivace.models.endpoint import Endpoint
from vivace.runtime.options import ResumeOptions
from vivace.store.transcript_records import LOST, Added, Chat, Replaced

from support.faults import APIS
from support.server import Forever, calls, chunk
from support.wires import REPLIES, prompt_of


class Clock(Tool):
    name, description, kind = "clock", "Tells the time.", Kind.READ
    parameters = {"type": "object", "properties": {}}

    async def run(self, arguments):
        return ToolResult(f"Noon, given {arguments}.")


async def test_a_call_with_empty_arguments_runs_with_none(talk):
    t = talk(tools=[Clock()])
    await t.turn("Go", calls(("clock", "")), REPLIES["openai"]("ok"))
    assert [result.content for result in t.results] == ["Noon, given {}."]


@pytest.mark.parametrize("api", APIS[1:])
async def test_signed_thinking_goes_back_after_a_resume(talk, server, api):
    fields = {"tools": [Clock()], "endpoint": Endpoint(server.url, "m", api=api)}
    t = talk(**fields)
    await t.turn("Go", REPLIES[api]("", [("clock", {})], "hm"), REPLIES[api]("ok"))
    await t.session.close()
    await talk(opening=ResumeOptions(), **fields).turn("More", REPLIES[api]("ok"))
    before, after = map(prompt_of, server.requests[-2:])
    assert after[: len(before)] == before
    assert "signed hm" in str(after) and "Noon, given {}." in str(after)


async def test_a_cancel_between_the_halves_of_a_character_spoils_no_later_turn(talk):
    t = talk()
    t.send("Go", [chunk(content="Look \ud83d"), Forever()])
    await t.until(TextDelta)
    t.runner.cancel()
    await t.runner.idle()
    assert (await t.turn("More", REPLIES["openai"]("ok"))).answer == "ok"


@pytest.mark.parametrize("between", [(), (Addendum("Of a batch that was lost."),)])
def test_a_reply_whose_prompt_was_lost_gets_one(between):
    messages = (UserMessage("Go"), AssistantMessage("One"), *between, AssistantMessage("Two"))
    for records in (map(Added, messages), [Replaced("compaction", messages)]):
        chat = Chat()
        for record in records:
            chat.apply(record)
        assert chat.history == [*messages[:-1], LOST, messages[-1]]
