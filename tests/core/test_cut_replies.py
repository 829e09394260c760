import json

import pytest

from vivace.core.cut_replies import CALL_NOT_RUN, CONTINUE, MAX_CONTINUATIONS
from vivace.core.events import Notice
from vivace.core.messages import UserMessage
from vivace.core.model import Request
from vivace.models.endpoint import Endpoint

from support.files import write
from support.server import call, call_chunks, chunk, ending, say
from support.talk import assert_valid, run_vivace
from support.wires import REPLIES, client_of, ignore

APIS = ["openai", "anthropic", "openai-responses", "gemini"]


def cut(events):
    """The same reply, in any wire format, but ended by the output limit."""
    for event in events:
        match event:
            case {"choices": [{"finish_reason": str()} as choice]}:
                choice["finish_reason"] = "length"
            case {"candidates": [{"finishReason": str()} as candidate]}:
                candidate["finishReason"] = "MAX_TOKENS"
            case {"type": "message_delta"}:
                event["delta"]["stop_reason"] = "max_tokens"
            case {"type": "response.completed"}:
                event["type"] = "response.incomplete"
    return events


@pytest.mark.parametrize("api", APIS)
async def test_a_cut_answer_is_continued_and_joined(talk, server, api):
    t, reply = talk(endpoint=Endpoint(server.url, "m", api=api)), REPLIES[api]
    end = await t.turn("Why?", cut(reply("Because the ca")), reply("che is stale."))
    assert end.answer == "Because the cache is stale."
    assert CONTINUE in json.dumps(server.requests[-1])
    assert "output limit" in t.of(Notice)[0].text
    assert (await t.turn("And?", reply("No more."))).answer == "No more."


@pytest.mark.parametrize("api", APIS)
async def test_the_last_call_of_a_cut_reply_does_not_run_even_if_it_parses(
    talk, server, project, api
):
    t, reply = talk(endpoint=Endpoint(server.url, "m", api=api)), REPLIES[api]
    writes = [("write_file", {"file_path": name, "content": "x"}) for name in "ab"]
    end = await t.turn("Write", cut(reply(calls=writes)), reply("ok"))
    assert (end.answer, [file.name for file in project.iterdir()]) == ("ok", ["a"])
    assert CALL_NOT_RUN in json.dumps(server.requests[-1])


async def test_half_a_call_is_called_cut_and_not_malformed(talk, server):
    half = call_chunks(0, "write_file", '{"file_path": "a", "content": "one')
    await talk().turn("Write", [*half, *ending("length")], say("ok"))
    assert CALL_NOT_RUN in server.text() and "Bad arguments" not in server.text()
    assert_valid(server.requests)


async def test_a_call_that_the_responses_api_never_closes_is_reported(server):
    item = {"type": "function_call", "call_id": "c", "name": "look", "arguments": ""}
    added = {"type": "response.output_item.added", "item": item}
    server.play([added, {"type": "response.incomplete", "response": {"output": []}}])
    client = client_of(server, "openai-responses")
    reply = await client.reply(Request("", (), [UserMessage("Go")]), ignore)
    await client.close()
    assert (reply.cut, [one.name for one in reply.calls]) == ("limit", ["look"])


@pytest.mark.parametrize(
    ("reason", "count", "said"),
    [("length", MAX_CONTINUATIONS + 1, "output limit"), ("content_filter", 1, "filter")],
)
def test_an_answer_that_stays_cut_is_printed_and_fails(server, project, reason, count, said):
    server.play(*[[chunk(content="on "), *ending(reason)]] * 9)
    done = run_vivace(project, server.env, "Why?")
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "on " * count + "\n", count)
    assert said in done.stderr.splitlines()[-1]


async def test_a_continuation_may_begin_with_a_line_break(talk):
    assert (await talk().turn("List", cut(say("1. a")), say("\n2. b"))).answer == "1. a\n2. b"


def test_the_answer_so_far_is_printed_if_going_on_fails(server, project):
    server.play(cut(say("Because")))
    done = run_vivace(project, server.env, "Why?")
    assert (done.returncode, done.stdout, "incomplete" in done.stderr) == (1, "Because\n", True)


async def test_a_subagents_report_is_continued_or_marked_as_incomplete(talk, server):
    t, ask = talk(), {"description": "look", "prompt": "Look", "run_in_background": False}
    await t.turn("Go", call("agent", **ask), cut(say("Fou")), say("nd it"), say("ok"))
    assert "Found it" in t.results[-1].content
    pieces = [cut(say("on ")) for _ in range(MAX_CONTINUATIONS + 1)]
    await t.turn("Again", call("agent", **ask), *pieces, say("ok"))
    assert t.results[-1].error and "incomplete" in server.text() and "on on on" in server.text()


async def test_a_summary_is_continued_or_marked_as_cut(talk, server):
    t = talk()
    for replies, wanted in (
        ([cut(say("We cho")), say("se tabs.")], "We chose tabs."),
        ([cut(say("on ")) for _ in range(MAX_CONTINUATIONS + 1)], "The summary was cut off"),
    ):
        await t.turn("One", say("word " * 900))
        await t.turn("Two", say("ok"))
        server.play(*replies)
        await t.session.context.compaction.compress("")
        assert wanted in t.messages[0].summary
    assert sum("cut the summary short" in notice.text for notice in t.of(Notice)) == 1


def test_a_setting_takes_a_cut_reply_as_the_answer_with_a_notice(server, project, home):
    write(home, {".vivace/settings.json": {"model": {"continueCutReplies": False}}})
    server.play(cut(say("Half a sen")))
    done = run_vivace(project, server.env, "Go")
    assert (done.returncode, done.stdout, len(server.requests)) == (0, "Half a sen\n", 1)
    assert "incomplete" in done.stderr
