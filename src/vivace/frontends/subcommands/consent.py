"""`vivace consent`: shows or sets what may be done with the files of Claude Code and Codex."""

from argparse import ArgumentParser
from pathlib import Path

from vivace.commands.consent import ANSWERS, NOTHING, SAVED
from vivace.commands.foreign_report import foreign_report
from vivace.foreign.consent import KEYS, remember_answer
from vivace.runtime.options import Options, load_config_for

WHAT = (
    "claude or codex: send that agent's personal files to the provider, in every project. "
    "project: let this project's files run commands and allow tools. With none, list the files"
)


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.add_argument("what", nargs="?", type=str.lower, choices=KEYS, help=WHAT)
    parser.add_argument("answer", nargs="?", type=str.lower, choices=ANSWERS)
    flags = parser.parse_args(words)
    if flags.what and not flags.answer:
        parser.error(f"write yes or no after {flags.what}")
    if flags.what:
        remember_answer(Path.cwd(), flags.what, flags.answer == "yes")
        print(SAVED)
    else:
        print("\n".join(foreign_report(load_config_for(Options(Path.cwd())))) or NOTHING)
    return 0
