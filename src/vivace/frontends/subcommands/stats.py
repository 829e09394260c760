"""`vivace stats`: figures from the decision log."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import msgspec

from vivace.config.load import load_config
from vivace.config.skills import load_skills
from vivace.core.errors import VivaceError
from vivace.core.text import printable
from vivace.measure.stats.page import as_page
from vivace.measure.stats.report import parse_since, survey
from vivace.measure.stats.tables import as_text, headline, no_turns
from vivace.permissions.trust import trust_of
from vivace.store.files import replace_file


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.add_argument("--since", metavar="WHEN", help="an age, such as 12h or 7d, or a date")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument(
        "--html",
        nargs="?",
        const="vivace-stats.html",
        metavar="FILE",
        help="write a page with distributions and waterfalls (default: %(const)s)",
    )
    flags = parser.parse_args(words)
    since = 0 if flags.since is None else parse_since(flags.since)
    config = load_config(Path.cwd(), is_trusted=bool(trust_of(Path.cwd())))
    report, tally = survey(config, load_skills(config), since)
    for warning in report.warnings:
        print(f"vivace: {printable(warning)}", file=sys.stderr)
    if flags.html:
        try:
            replace_file(Path(flags.html), as_page(report, tally).encode(errors="replace"))
        except OSError as error:
            raise VivaceError(f"Cannot write {flags.html}: {error.strerror}.") from None
    if flags.json:
        print(msgspec.json.format(msgspec.json.encode(report).decode()))
    elif flags.html:
        print(printable(f"Wrote {flags.html}"))
    elif not report.turns:
        print(no_turns(since))
    else:
        print(printable(f"{headline(report)}\n\n{as_text(report, tally)}"))
    return 0
