"""A careless user types, pastes and sends during a turn that keeps asking for approval."""

import random

import pytest

from support.faults import SCALE
from support.server import chunk, say, shell
from support.talk import assert_valid
from support.terminal import ctrl


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_every_message_arrives_and_approves_nothing(terminal, server, project, seed):
    rng = random.Random(seed)
    steps = [[*[chunk(content="Hm. ")] * 50, *shell(f"touch made{n}")] for n in range(2)]
    server.play(*steps, *[say("Fine")] * 20)
    t = terminal("--approval-mode", "default")
    t.send("Go")
    sent = []
    for step in range(2):
        for number in range(rng.randint(1, 3)):
            sent.append(text := f"{rng.choice(['1', '2', 'no', 'y'])} note {step}.{number} 1")
            cut = rng.choice([0, 3, len(text) - 1])
            t.press(text[:cut])
            t.wait(rng.choice([0, 0.1, 1]))
            t.press(rng.choice(["%s", "\x1b[200~%s\x1b[201~"]) % text[cut:])
            t.press(rng.choice(["\r", "\r\r\r", ctrl("q")]))
        t.press("x")
        t.expect(f"? Shell touch made{step}").expect("Ctrl+T to answer").wait(0.5)
        assert not (project / f"made{step}").exists()
        t.press("\x7f1")
        t.until((project / f"made{step}").exists)
    t.until(lambda: all(text in server.text() for text in sent))
    assert [server.text().count(text) for text in sent] == [1] * len(sent)
    assert "Traceback" not in t.text
    assert_valid(server.requests)
