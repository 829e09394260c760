import json
import random
import uuid

import pytest

from vivace.config.schema import SWITCHES
from vivace.core.errors import ConfigError
from vivace.core.events import ShortcutDecided
from vivace.runtime.switches import arm_of
from vivace.shortcuts.guard import GuardedPlugin

from support.decisions import log_file, logged
from support.files import write
from support.server import say
from support.talk import run_vivace


def ids(count):
    rng = random.Random(1)
    return [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(count)]


def id_in(arm, switch, skip=0):
    return [chat_id for chat_id in ids(50) if arm_of(switch, chat_id) == arm][skip]


def test_the_draw_is_fair():
    assert 450 < sum(arm_of("attach", chat_id) == "on" for chat_id in ids(1000)) < 550


@pytest.mark.parametrize(("switch", "sign"), [("attach", "size = 3"), ("concise", "Be brief")])
async def test_the_arm_sets_the_switch_in_each_new_conversation(
    talk, server, project, switch, sign
):
    write(project, {"a.cfg": "size = 3\n"})
    t, arms = talk(settings={"speed": {"experiment": switch}}), ["on", "off", "on", "off"]
    for number, arm in enumerate(arms):
        t.session.begin(id_in(arm, switch, number))
        await t.turn("Explain a.cfg", say("Fine."))
        assert (sign in server.text()) == (arm == "on")
    assert [turn["arm"] for turn in logged(t, "turn")] == arms


@pytest.mark.parametrize("switch", SWITCHES)
async def test_every_switch_makes_its_arms_differ(talk, project, switch):
    write(project, {".lsp.json": {"python": {"command": "pylsp"}}, "a.py": ""})
    settings = {"speed": {"experiment": switch}, "lsp": {"enabled": True}}
    t, builds = talk(settings=settings, can_ask=True), []
    for arm in ("on", "off"):
        t.session.begin(id_in(arm, switch))
        conversation = t.session.conversation
        guarded = [plugin for plugin in conversation.plugins if isinstance(plugin, GuardedPlugin)]
        running = [type(plugin.shortcut) for plugin in guarded if plugin.guard.is_on()]
        t.session.runner.typed("Hello")
        await t.turn("Tidy up", say("Done."))
        acted = {event.name for event in t.of(ShortcutDecided)} & {"warmCache", "briefing"}
        in_background = t.session.context.compaction.in_background()
        builds.append((conversation.system, running, acted, in_background))
        t.events.clear()
    assert builds[0] != builds[1]


@pytest.mark.parametrize("arm", ["on", "off"])
def test_a_resumed_conversation_keeps_its_arm(server, project, home, arm):
    write(home, {".vivace/settings.json": {"speed": {"experiment": "attach"}}})
    write(project, {"a.cfg": "size = 3\n", "b.cfg": "name = x\n"})
    server.play(say("Fine."), say("Fine."), say("Fine."))
    run_vivace(project, server.env, "--session-id", id_in(arm, "attach"), "Explain a.cfg")
    run_vivace(project, server.env, "--continue", "Explain b.cfg")
    assert [text in server.text() for text in ("size = 3", "name = x")] == [arm == "on"] * 2
    run_vivace(project, server.env, "--no-shortcuts", "Explain b.cfg")
    assert [json.loads(line)["arm"] for line in log_file().open()] == [arm, arm, None]


async def test_an_unknown_switch_is_named(talk):
    with pytest.raises(ConfigError, match=r"speed\.experiment: 'atach' is not one of attach"):
        talk(settings={"speed": {"experiment": "atach"}})
