"""Presses Tab in the real shells."""

import shlex
import shutil

import pytest

from vivace.cli.completion import _parser_of
from vivace.cli.subcommands import SHELLS, SUBCOMMANDS

from support.files import write
from support.talk import run_vivace
from support.terminal import Terminal

STARTS = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}
# What is typed before Tab, and the words that the command then gets.
CASES = {
    "doc": "doctor",
    "--appr": "--approval-mode",
    "--approval-mode yo": "--approval-mode yolo",
    "--approval-mode=pl": "--approval-mode=plan",
    "-y -o str": "-y -o stream-json",
    "--json-file note": "--json-file notes 1.txt",
    "--add-dir no": "--add-dir north",
    "--model note": "--model note",
    "explain note": "explain notes 1.txt",
    "explain doc": "explain doc",
    "doctor --try": "doctor --try-model",
    "doctor --yol": "doctor --yol",
    "mcp rem": "mcp remove",
    "mcp add --scope pro": "mcp add --scope project",
    "consent codex y": "consent codex yes",
    "import --dry": "import --dry-run",
    "help cal": "help calibrate",
    "completion z": "completion zsh",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(project, home, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = run_vivace(project, {}, "completion", shell).stdout
    write(project, {"notes 1.txt": "", "north/a": ""})
    write(home, {"script": script, "bin/vivace": '#!/bin/sh\necho "got $# <$*>"\n'})
    (home / "bin/vivace").chmod(0o755)
    env = {"PATH": f"{home}/bin:/usr/bin:/bin"}
    t = Terminal(project, env, *STARTS[shell], columns=200, program=[shutil.which(shell)])
    try:
        t.send(f"source {shlex.quote(str(home / 'script'))}; vivace")
        t.expect("got 0")
        for number, (typed, expected) in enumerate(CASES.items(), 2):
            t.send(f"vivace {typed}\t")
            got = t.expect("got ", number).wait(0.1).text
            assert got.rpartition("<")[2].partition(">")[0].rstrip("/") == expected
    finally:
        t.close()


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_the_table_has_the_words_that_a_subcommand_takes(name):
    positionals = [one for one in _parser_of(name)._actions if not one.option_strings]
    choices = {word for one in positionals for word in one.choices or ()}
    assert choices == set(SUBCOMMANDS[name].arguments)
