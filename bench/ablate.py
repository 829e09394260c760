#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "psutil", "pyte"]
# ///
"""Turn each of Vivace's switches off in turn, and print what that costs."""

import argparse
import asyncio
import tomllib
from pathlib import Path

from agents import AGENTS, Launch, vivace, write
from script import Json
from server import PROFILES

from bench import HERE, measure

SWITCHES = (
    "attach briefing index skipRound recheck runAhead trimResults concise summarizing "
    "leanSummary warmCache backgroundCompaction"
)


def add_variant(name: str) -> None:
    def launch(url: str, home: Path, root: Path) -> Launch:
        usual = vivace(url, home, root)
        if name == "all":
            usual.interactive.insert(1, "--no-shortcuts")
            usual.headless.insert(1, "--no-shortcuts")
        elif name != "none":
            write(home / ".vivace/settings.json", {"speed": {name: False}})
        return usual

    AGENTS[name] = launch


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("switches", nargs="*", default=[*SWITCHES.split(), "all"])
    parser.add_argument("--mode", choices=("terminal", "headless"), default="headless")
    parser.add_argument("--profile", choices=PROFILES, default="hosted")
    parser.add_argument("--cold", action="store_true", help="start with an empty prefix cache")
    parser.add_argument("--scenarios", type=Path, default=HERE / "scenarios.toml")
    parser.add_argument("--jobs", type=int, default=4, help="turns at once; they mostly wait")
    options = parser.parse_args(namespace=argparse.Namespace(requests=None))
    scenarios = tomllib.loads(options.scenarios.read_text())
    slots = asyncio.Semaphore(options.jobs)

    async def one(variant: str, scenario: Json) -> Json:
        async with slots:
            row = await measure(variant, scenario, options)
        if "fault" in row:
            raise SystemExit(f"Without {variant}: {row['fault']}\n{row['output']}")
        return row

    print(f"{'switched off':22}{'done_s':>8}{'rounds':>8}  " + " ".join(scenarios))
    for variant in ("none", *options.switches):
        add_variant(variant)
        rows = await asyncio.gather(*(one(variant, scenario) for scenario in scenarios.values()))
        done_s, rounds = (sum(row[column] for row in rows) for column in ("done_s", "rounds"))
        each = " ".join(f"{row['done_s']:.2f}" for row in rows)
        print(f"{variant:22}{done_s:8.1f}{rounds:8}  {each}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
