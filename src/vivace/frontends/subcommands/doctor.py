"""`vivace doctor`: what is broken, what is not supported, and what makes turns slow."""

import asyncio
import sys
from argparse import ArgumentParser
from pathlib import Path

from vivace.commands.doctor.checkup import run_checks
from vivace.commands.doctor.finding import Finding, as_text, count_broken
from vivace.config.flag_forms import LACKING
from vivace.core.text import printable
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import Options


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.add_argument("--trust", action="store_true", help="trust this folder for this run")
    parser.add_argument("-m", "--model", help="check this model, in place of the one that is set")
    parser.add_argument(
        "--try-model", action="store_true", help="also try a tool call, its result and the cache"
    )
    flags = parser.parse_args(words)
    options = Options(Path.cwd(), choice=ModelChoice(flags.model), trust=flags.trust or None)
    if flags.try_model:
        print("Trying the model. A slow one may take a few minutes.", file=sys.stderr)
    findings = asyncio.run(run_checks(options, tries_model=flags.try_model))
    lacking = ", ".join(sorted(flag for flag in LACKING if flag.startswith("--")))
    findings.append(Finding("Not supported", f"These flags, which are ignored: {lacking}"))
    print(printable(as_text(findings)))
    return 1 if count_broken(findings) else 0
