"""The examples in CONTRIBUTING.md work when they are added as it says."""

import re
import shutil
from pathlib import Path

import pytest

from support.files import write
from support.server import call, say
from support.talk import run_vivace

ROOT = Path(__file__).parents[1]
TOOL, SHORTCUT = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text())
ROWS = {
    "tools/table.py": (
        "\nTOOLS = (",
        "\nfrom vivace.tools.count_lines import CountLines\nTOOLS = (CountLines,",
    ),
    "shortcuts/table.py": ("\nSHORTCUTS = (", '\nSHORTCUTS = (Shortcut("thanks", "thanks"),'),
    "config/schema.py": (
        "\n    look_ms:",
        '\n    thanks: Annotated[bool, Doc("Answer thanks.")] = True\n    look_ms:',
    ),
}


@pytest.fixture
def extended(server, project, tmp_path):
    """Runs a copy of Vivace that has both examples."""
    source = shutil.copytree(ROOT / "src/vivace", tmp_path / "src/vivace")
    write(source, {"tools/count_lines.py": TOOL, "shortcuts/thanks.py": SHORTCUT})
    for name, (old, new) in ROWS.items():
        write(source, {name: (source / name).read_text().replace(old, new, 1)})
    env = server.env | {"PYTHONPATH": str(source.parent)}
    return lambda *words: run_vivace(project, env, *words)


def test_the_tool_runs_and_obeys_read_rules(extended, server, project):
    write(project, {"a.txt": "1\n2\n", "b.txt": "1\n"})
    server.play(*(call("count_lines", file_path=name) for name in ("a.txt", "b.txt")), say("Two."))
    assert extended("--exclude-tools=Read(b.txt)", "-p", "Count").stdout == "Two.\n"
    assert "2 lines" in server.text() and "the rule Read(b.txt) denies it" in server.text()


def test_the_shortcut_runs_unless_it_is_switched_off(extended, server):
    assert extended("-p", "Thanks").stdout == "You are welcome.\n" and not server.requests
    server.play(say("Gladly."))
    assert extended("--no-shortcuts", "-p", "Thanks").stdout == "Gladly.\n"
