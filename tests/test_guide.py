"""The guide's steps work, and its screens are those that Vivace draws. The model is scripted."""

import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from support.server import call, calls, say
from support.terminal import Terminal, ctrl

GUIDE = (Path(__file__).parents[1] / "docs/guide.md").read_text("utf-8")
TEST = "run_shell_command", {"command": "python -m unittest"}
EDIT = {"old_string": "return amount * rate", "new_string": "return round(amount * rate, 2)"}
EXPLAINED = (
    "`tax.py` defines one function, `tax(amount, rate)`, which returns the tax owed as "
    "`amount * rate`. The rate is a fraction, so `tax(100, 0.2)` gives `20.0`. It does no rounding "
    "or input validation."
)
FIXED = "`tax()` returned fractions of a cent. It now rounds to whole cents, and the test passes."


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)\n```$", GUIDE)


def without_figures(text):
    """Masks what differs from run to run: times, savings, token counts and ids."""
    text = re.sub(r" · about [\d.]+ s saved \(\w+\)|  [\d.]+ s$", "", text, flags=re.MULTILINE)
    return re.sub(r"[\d.]+ ?s\b|[\d,]+ tokens|--resume \w+", "#", text)


def test_the_guide_from_an_empty_home_folder(server, home, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    subprocess.run(["sh", "-ec", blocks("sh")[0]], cwd=home, check=True)
    source, screens = home / "tax-demo/tax.py", iter(blocks("text"))
    with_bug = source.read_text()
    server.models, server.warming_reply = ["large-model"], say(".")
    server.play(say("OK"), say(EXPLAINED), call(TEST[0], **TEST[1]))
    server.play(
        calls(("edit", {"file_path": "tax.py"} | EDIT), TEST, ("finish", {"answer": FIXED}))
    )

    def see_next_screen():
        wanted = without_figures(next(screens))
        return t.until(lambda: wanted in without_figures(t.text)).wait(0.7)

    with closing(t := Terminal(source.parent, {})):
        see_next_screen().press("2")
        t.expect("Another port").wait(0.7).press("5")
        t.expect("Its port").wait(0.7).send(str(server.server_port))
        see_next_screen().send("What does @tax.py do?")
        see_next_screen().send("The tax test fails. Fix it.")
        see_next_screen().press("3")
        see_next_screen().press(ctrl("o"))
        t.expect("FAIL: test_whole_cents").press(ctrl("o"))
        t.expect_gone("FAIL: test_whole_cents").wait(0.7).send("/diff")
        t.expect("+1 -1", 2).send("/rewind")
        see_next_screen().press("1")
        see_next_screen().press("3")
        t.expect("Restored").send("/rename tax rounding")
        t.expect("now named").send("/quit")
        assert see_next_screen().exit_code() == 0
    assert next(screens, None) is None
    assert source.read_text() == with_bug

    with closing(t := Terminal(source.parent, {}, *shlex.split(blocks("sh")[-1])[1:])):
        t.expect("2 +      return round(amount * rate, 2)").expect("Resumed tax rounding")
