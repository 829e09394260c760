import json
import re
import shutil
from pathlib import Path

import pytest

from vivace.core.events import RoundEnded, TurnEnded, Usage
from vivace.models.endpoint import Endpoint
from vivace.providers.meter import HOSTED, LOOPBACK, Meter

from support.files import write
from support.server import say, shell
from support.talk import Talk

HOST = Endpoint("https://models.example/v1", "m")
LOCAL = Endpoint("http://127.0.0.1:1/v1", "m")


async def test_the_system_text_and_tools_are_small_and_the_same_in_any_folder(server, tmp_path):
    write(
        tmp_path,
        {
            "a/AGENTS.md": "Use tabs.",
            "b/.qwen/skills/s/SKILL.md": "---\nname: s\ndescription: Sings.\n---\n",
        },
    )
    for name in "ab":
        await Talk(server, tmp_path / name).turn("Hello", say("Hi"))
    first, second = ((r["messages"][0], r["tools"]) for r in server.requests)
    assert first == (second[0], [t for t in second[1] if t["function"]["name"] != "skill"])
    assert len(json.dumps(second)) / 4 <= 1_400
    assert not re.search(r"20\d\d", first[0]["content"])
    assert "Use tabs." in server.text(0)
    assert "- s: Sings." in server.text(1)


@pytest.mark.parametrize("is_on", [True, False])
async def test_concise(talk, server, is_on):
    await talk(settings={"speed": {"concise": is_on}}).turn("Hello", say("Hi"))
    assert ("Be brief" in server.text()) is is_on


async def test_long_output_reaches_the_model_as_head_errors_and_tail(talk, server):
    t = talk()
    line = r"seq 3000; printf '10%%\r99%%\r\033[31mERROR here\033[0m\n'; seq 3001 4000; exit 3"
    await t.turn("Go", shell(line), say("ok"))
    sent = server.requests[1]["messages"][-1]["content"]
    assert len(sent) < 8_000
    assert sent.startswith("1\n2\n")
    assert "]\nERROR here\n[" in sent
    assert "\n4000\n" in sent
    assert sent.endswith("Exit code 3.")
    assert "\n2000\n" in Path(re.search(r"whole output is in (.*)\]", sent)[1]).read_text()
    assert "\n2000\n" in t.results[0].shown


async def test_a_file_printed_on_purpose_is_not_trimmed(talk, server, project):
    write(project, {"a.txt": "word\n" * 3_000})
    await talk().turn("Go", shell("cat a.txt"), say("ok"))
    assert server.text().count("word\n") == 3_000


def measure(meter, fixed_s, prefill, decode):
    for tokens in (1_500, 100, 3_000, 50, 800) * 3:
        wait_s = fixed_s + tokens / prefill
        meter.on_event(
            RoundEnded("m", Usage(10_000, 100, 10_000 - tokens), wait_s, wait_s + 100 / decode)
        )
    meter.on_event(TurnEnded("answered", "", 1, 1))


def test_the_meter_starts_from_a_guess(tmp_path):
    for endpoint, guess in ((HOST, HOSTED), (LOCAL, LOOPBACK)):
        assert Meter(tmp_path / "m", endpoint).speed.prefill == pytest.approx(guess.prefill)


def test_the_meter_learns_each_model_s_speed_and_keeps_it(tmp_path):
    measure(Meter(tmp_path / "m", LOCAL), 2.0, 10_000, 80)
    measure(Meter(tmp_path / "m", HOST), 0.5, 50, 5)
    quick, slow = Meter(tmp_path / "m", LOCAL), Meter(tmp_path / "m", HOST)
    assert (quick.speed.fixed_s, quick.speed.prefill) == pytest.approx((2.0, 10_000), rel=0.1)
    assert (slow.speed.prefill, slow.speed.decode) == pytest.approx((50, 5), rel=0.1)


def test_the_meter_reads_its_stored_format_and_survives_a_damaged_file(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/meter-v1.json", tmp_path / "m")
    assert Meter(tmp_path / "m", HOST).speed.decode == pytest.approx(20, rel=0.05)
    (tmp_path / "m").write_text("{")
    assert not Meter(tmp_path / "m", HOST).is_measured(HOST)
