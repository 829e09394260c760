import pytest

from vivace.core import limits

from support.server import say, shell


@pytest.mark.parametrize("lines", [["sleep 0.06; echo pending"], ["sleep 0.06", "echo pending"]])
async def test_polling_is_no_loop(talk, server, lines):
    end = await talk().turn("Wait for it", *map(shell, lines * 7), say("Done"))
    assert end.answer == "Done"
    assert limits.REPEATED not in server.text()


async def test_polling_has_its_own_limit(talk, server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_POLLS", 6)
    end = await talk().turn("Wait for it", *map(shell, ["sleep 0.06"] * 9))
    assert (end.error.kind, len(server.requests)) == ("loop_detected", 6)
    assert "wait longer" in server.text()


async def test_one_wait_does_not_excuse_a_loop_after_it(talk, server):
    end = await talk().turn("Go", *map(shell, ["sleep 0.06", *["true"] * 9]))
    assert "same call" in str(end.error)
