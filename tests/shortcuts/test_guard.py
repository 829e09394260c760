"""A bug in any shortcut, at any seam, costs a saving and never the turn."""

import logging
import sys
from types import SimpleNamespace

import pytest

from vivace.config.schema import SWITCHES
from vivace.core.events import ShortcutDecided
from vivace.core.tool import Kind
from vivace.core.turn import Plugin
from vivace.runtime.registry import Phase
from vivace.shortcuts import table
from vivace.shortcuts.guard import GuardedPlugin

from support.files import write
from support.probes import Probe
from support.server import call, say

IN_A_TURN = ("before_round", "on_call", "after_call", "after_batch", "at_answer", "on_event")


def fail(*_):
    raise ValueError("a secret of the prompt")


@pytest.fixture
def add_shortcut(monkeypatch):
    def add(setup):
        monkeypatch.setitem(sys.modules, "vivace.shortcuts.extra", SimpleNamespace(setup=setup))
        row = table.Shortcut("extra", "extra", always_loaded=True)
        monkeypatch.setattr(table, "SHORTCUTS", (row, *table.SHORTCUTS))

    return add


def test_every_switch_has_its_row():
    without_a_plugin = {"concise", "backgroundCompaction"}
    assert set(SWITCHES) - {row.name for row in table.SHORTCUTS} == without_a_plugin


@pytest.mark.parametrize("seam", [*IN_A_TURN, "on_typing", "close"])
async def test_every_shortcut_may_fail_at_every_seam(talk, project, caplog, seam):
    write(project, {"a.txt": "alpha\n", ".lsp.json": {"none": {"command": "true"}}})
    caplog.set_level(logging.DEBUG, "vivace.shortcuts")
    t = talk(settings={"lsp": {"enabled": True}, "speed": {"index": True}})
    guarded = [p for p in t.session.conversation.plugins if isinstance(p, GuardedPlugin)]
    for plugin in guarded:
        setattr(plugin.shortcut, seam, fail)

    t.session.runner.typed("Look")
    end = await t.turn("Look", call("read_file", file_path="a.txt"), say("It says alpha."))
    await t.session.close()

    assert (end.outcome, end.answer, t.results[0].content) == (
        "answered",
        "It says alpha.",
        "alpha\n",
    )
    names = {row.name for row in table.SHORTCUTS}
    assert {record.args[0] for record in caplog.records if record.exc_info} == names
    faults = [
        e.name for e in t.of(ShortcutDecided) if e.reason == "a fault of its own (ValueError)"
    ]
    assert sorted(faults) == (sorted(names) if seam in IN_A_TURN else [])


async def test_nothing_stays_of_a_setup_that_fails(talk, server, add_shortcut):
    class Ends(Plugin):
        async def before_round(self, turn, round):
            turn.end("answered", "wrong")

    def setup(services, registry):
        registry.plugin(Phase.SHORTCUTS, Ends())
        registry.tool(Probe("probe", Kind.READ, []))
        registry.section("extra", lambda: "An extra section.")
        fail()

    add_shortcut(setup)
    assert (await talk().turn("Hello", say("Hi."))).answer == "Hi."
    assert "probe" not in str(server.requests) and "An extra section." not in server.text()


async def test_a_section_that_fails_is_left_out(talk, server, add_shortcut):
    def setup(services, registry):
        registry.section("broken", fail)
        registry.section("extra", lambda: "An extra section.")
        registry.tool(Probe("probe", Kind.READ, []))

    add_shortcut(setup)
    assert (await talk().turn("Hello", say("Hi."))).answer == "Hi."
    assert "probe" in [tool["function"]["name"] for tool in server.requests[0]["tools"]]
    assert "An extra section." in server.text()
