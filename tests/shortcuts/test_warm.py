import asyncio
import json
import time

import pytest

from vivace.core.events import RoundEnded, ShortcutDecided, TextDelta, Usage

from support.files import write
from support.server import Forever, Handler, Status, chunk, say


@pytest.fixture
def heads(monkeypatch):
    seen = []

    def head(handler):
        seen.append((handler.client_address[1], dict(handler.headers)))
        handler.begin(404, {"Content-Length": 0})

    monkeypatch.setattr(Handler, "do_HEAD", head, raising=False)
    return seen


async def type_in(t, text):
    """Returns when all that the keys set off has ended."""
    before = asyncio.all_tasks()
    for end in range(len(text)):
        t.runner.typed(text[: end + 1])
    await asyncio.gather(*(asyncio.all_tasks() - before), return_exceptions=True)


async def test_the_prefix_goes_once_and_nothing_that_was_typed(talk, server, project):
    write(project, {"AGENTS.md": "Use tabs.", "secret_plan.txt": "zebra"})
    t = talk()
    await type_in(t, "read secret_plan.txt")
    await t.turn("Hello", say("Hi"))
    await type_in(t, "more")
    (warming,), (real,) = server.warmings, server.requests
    assert "secret_plan" not in json.dumps(warming)
    assert (warming["tools"], warming["messages"][0]) == (real["tools"], real["messages"][0])
    assert "Use tabs." in warming["messages"][1]["content"]
    assert real["messages"][1]["content"] == warming["messages"][1]["content"] + "\n\nHello"
    assert [(e.name, e.is_taken) for e in t.of(ShortcutDecided)] == [("warmCache", True)]


async def test_a_cache_that_has_lapsed_is_warmed_only_at_a_key(talk, server, monkeypatch):
    t = talk()
    await t.turn("Hello", say("Hi"))
    later = time.time() + t.session.models.primary.cache_lifetime_s + 1
    monkeypatch.setattr(time, "time", lambda: later)
    await asyncio.sleep(0.05)
    assert not server.warmings
    await type_in(t, "more")
    (warming,) = server.warmings
    assert warming["messages"][:2] == server.requests[0]["messages"]


async def test_a_replaced_history_is_cold(talk, server):
    t = talk()
    await t.turn("Hello", say("Hi"))
    t.session.conversation.replace_history([], "clear")
    await type_in(t, "more")
    assert len(server.warmings) == 1


async def test_no_warming_where_it_would_save_little(talk, server):
    t = talk()
    for tokens in (100, 50_000) * 5:
        t.session.models.meter.on_event(RoundEnded("m", Usage(tokens, 10, 0), tokens / 40_000, 2))
    await type_in(t, "Hello")
    assert not server.warmings


async def test_no_warming_for_a_command_or_in_a_turn(talk, server):
    t = talk()
    await type_in(t, "/help")
    t.send("Hello", [chunk(content="Hi"), Forever()])
    await t.until(TextDelta)
    await type_in(t, "more")
    assert not server.warmings


async def test_a_real_request_never_waits_for_warming(talk, server):
    t = talk()
    server.warming_reply = [Forever()]
    t.runner.typed("H")
    while not server.warmings:
        await asyncio.sleep(0.002)
    assert (await t.turn("Hello", say("Hi"))).answer == "Hi"
    assert await asyncio.to_thread(server.hung_up.wait, 10)


async def test_a_refused_warming_is_not_repeated_or_shown(talk, server):
    t = talk()
    server.warming_reply = Status(500, "no")
    await type_in(t, "Hel")
    await type_in(t, "Hello")
    assert len(server.warmings) == 1
    assert not t.events


async def test_without_warming_the_connection_still_opens_early(talk, server, heads):
    t = talk(settings={"speed": {"warmCache": False}})
    await type_in(t, "Hello")
    await t.turn("Hello", say("Hi"))
    ((port, headers),) = heads
    assert server.ports == [port]
    assert "test-key" not in str(headers)
    assert not server.warmings
