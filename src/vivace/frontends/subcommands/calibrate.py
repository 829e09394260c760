"""`vivace calibrate`: measures whether the fast model writes summaries sooner."""

import asyncio
import itertools
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from vivace.commands.calibration import Calibration
from vivace.core.errors import VivaceError
from vivace.core.text import counted, printable
from vivace.providers.local import local_endpoint
from vivace.providers.selection import ModelChoice
from vivace.runtime.options import Options, saved_hub_network
from vivace.shortcuts.routing.calibration import P50_TARGET, P95_TARGET, Trial

DEFAULT_PROMPTS, MAX_PROMPTS = 100, 1_000
DEFAULT_MAX_TOKENS = 1_000  # leaves room for a primary that thinks


def run(parser: ArgumentParser, words: list[str]) -> int:
    flags = _parse(parser, words)
    with ExitStack() as stack:
        primary, fast = (
            stack.enter_context(local_endpoint(name, saved_hub_network())) if name else None
            for name in (flags.local, flags.fast_local)
        )
        choice = ModelChoice(flags.model)
        options = Options(Path.cwd(), choice=choice, endpoint=primary, trust=flags.trust or None)
        calibration = Calibration(options, fast or flags.fast, flags.prompts, flags.max_tokens)
        print(printable(_cost(calibration)), flush=True)
        if not flags.yes and not _confirm():
            return 1
        trials = asyncio.run(_with_progress(calibration))
    print(printable(_report(calibration, trials)))
    return 0


def _parse(parser: ArgumentParser, words: list[str]) -> Namespace:
    add = parser.add_argument
    add("--prompts", type=int, default=DEFAULT_PROMPTS, metavar="N", help="default: %(default)s")
    add(
        "--max-tokens",
        type=int,
        default=DEFAULT_MAX_TOKENS,
        metavar="N",
        help="the cap on each reply",
    )
    add("-y", "--yes", action="store_true", help="do not ask first")
    add("--trust", action="store_true", help="trust this folder for this run")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-m", "--model", help="the primary, if not the usual one")
    add("--local", metavar="MODEL", help="serve the primary on this machine")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fast", metavar="MODEL", help="the fast model, if not fastModel")
    add("--fast-local", metavar="MODEL", help="serve the fast model on this machine")
    flags = parser.parse_args(words)
    if not 1 <= flags.prompts <= MAX_PROMPTS:
        parser.error(f"--prompts must be from 1 to {MAX_PROMPTS:,}")
    if flags.max_tokens < 1:
        parser.error("--max-tokens must be 1 or more")
    return flags


def _cost(calibration: Calibration) -> str:
    usage = calibration.usage
    lines = [
        f"This sends {counted(calibration.count, 'made-up prompt')} to each model: about "
        f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out for each.",
        f"A reply is cut off at {calibration.max_tokens:,} tokens.",
    ]
    for endpoint in (calibration.primary, calibration.fast):
        if endpoint.price:
            source = "modelPricing" if endpoint.price.is_own else "the model catalogue"
            whole = replace(endpoint.price, above={}).of(usage)  # the prompts are many, and small
            cost = f"about {whole:.2f} by {source}, with no cache discount"
        else:
            cost = "on this machine" if endpoint.is_loopback else "no price in modelPricing"
        lines.append(f"  {endpoint.model}: {cost}")
    return "\n".join(lines)


def _confirm() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise VivaceError("There is no terminal to ask in. Pass --yes to go ahead.")
    print("Go ahead? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


async def _with_progress(calibration: Calibration) -> list[Trial]:
    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)

    texts = (f"Calibrating: {done:,} of {calibration.count:,}" for done in itertools.count())
    show(next(texts))
    try:
        return await calibration.run(lambda: show(next(texts)))
    finally:
        show("")


def _report(calibration: Calibration, trials: list[Trial]) -> str:
    share = calibration.compacting_share()
    verdict = calibration.verdict(trials, share)
    met = ["met" if is_met else "missed" for is_met in verdict.targets_met]
    rows = zip(
        ("P50", "P95"), verdict.primary_s, verdict.fast_s, (P50_TARGET, P95_TARGET), strict=True
    )
    if not calibration.is_same_family:
        advice = "Routing cannot be used: the models are not of one family."
    elif all(verdict.targets_met):
        advice = "Routing is recommended: set experimental.summaryRoundFastModel to true."
    else:
        advice = "Routing is not recommended."
    return "\n".join(
        [
            "",
            "      Primary, cached   Fast, uncached   Ratio   Mark",
            *(
                f"{name}{slow:16.2f} s{fast:15.2f} s{fast / slow:8.2f}   at most {mark}: {met[at]}"
                for at, (name, slow, fast, mark) in enumerate(rows)
            ),
            f"Time saved on a summary: {verdict.net_saving_s:.2f} s, where {share:.0%} "
            f"would compact. Above 0: {met[2]}",
            f"Fallbacks: {sum(trial.has_fallen_back for trial in trials)} of {len(trials)}",
            "",
            advice,
        ]
    )
