import json

import pytest

from vivace.core.events import PrefillProgress, RoundEnded, TextDelta
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.quirks_table import ROWS

from support.server import prefill, say
from support.talk import run_vivace
from support.wires import client_of, of

HELLO = Request("Be brief.", [], [UserMessage("hi")])


def test_only_llama_cpp_is_asked_for_progress():
    assert all(("return_progress" in row.quirks.body) == (row.name == "llama.cpp") for row in ROWS)


async def test_progress_leaves_out_cached_tokens_and_is_not_the_first_token(server):
    server.play([prefill(100, 500, cached=100), prefill(500, 500, cached=100), 0.3, *say("ok")])
    events = []
    reply = await client_of(server, "openai", "llama.cpp").reply(HELLO, events.append)
    assert server.requests[0]["return_progress"] is True
    assert events[:3] == [PrefillProgress(0, 400), PrefillProgress(400, 400), TextDelta("ok")]
    assert of(events, RoundEnded)[0].first_token_s >= 0.3
    assert reply.text == "ok"


@pytest.mark.parametrize("output", [["json"], ["stream-json", "--include-partial-messages"]])
def test_progress_changes_neither_json_output_nor_the_transcript(server, project, home, output):
    def shapes(reply):
        server.play(reply)
        text = run_vivace(project, server.env, "Hello", "-o", *output).stdout
        parsed = (
            [json.loads(line) for line in text.splitlines()] if output[1:] else json.loads(text)
        )
        return [(item["type"], item.get("event", {}).get("type")) for item in parsed]

    assert shapes([prefill(0, 9), prefill(9, 9), *say("ok")]) == shapes(say("ok"))
    transcripts = [
        path.read_text() for path in home.rglob("*.jsonl") if "Hello" in path.read_text()
    ]
    assert len(transcripts) == 2 and len({text.count("\n") for text in transcripts}) == 1
