"""Prints what runs cost, and what happened in them."""

from collections.abc import Iterable
from typing import NamedTuple

from jobs import HELD_OUT, JOBS, OPEN
from runs import Json, Run

# The hosted profile of ../server.py: seconds for a round, and tokens a second.
BASE_S, PREFILL, CACHED_PREFILL, DECODE = 2.4, 25_000, 250_000, 85
GROUPS = {"open": OPEN, "held out": HELD_OUT, "all": JOBS}
HEADING = "    rounds        in       out   model s    tool s    both s  solved"


class Cost(NamedTuple):
    rounds: float
    uncached: float
    out: float
    model_s: float
    tools_s: float
    both_s: float


def cost_of(logs: Iterable[Json]) -> Cost:
    rounds = [round for log in logs for round in log["rounds"]]
    new, cached, out, tools_s = (
        sum(round[key] for round in rounds) for key in ("new", "cached", "out", "tools_s")
    )
    model_s = BASE_S * len(rounds) + new / PREFILL + cached / CACHED_PREFILL + out / DECODE
    return Cost(len(rounds), new, out, model_s, tools_s, model_s + tools_s)


def logs_of(runs: Iterable[Run], jobs: Iterable[str]) -> list[Json]:
    return [log for run in runs for job in jobs if (log := run.log(job))]


def solved(logs: list[Json]) -> str:
    return f"{sum(log['solved'] for log in logs)}/{len(logs)}"


def print_sum(label: str, logs: list[Json]) -> None:
    cost = cost_of(logs)
    counts = "".join(f"{count:10}" for count in cost[:3])
    seconds = "".join(f"{seconds:10.1f}" for seconds in cost[3:])
    print(f"{label:24}{counts}{seconds}  {solved(logs)}")


def print_ratios(label: str, ours: list[Json], theirs: list[Json]) -> None:
    """Compares the mean cost of a job, as the two sides may have different numbers of runs."""
    pairs = zip(cost_of(ours), cost_of(theirs), strict=True)
    ratios = "".join(
        f"{a / len(ours) / (b / len(theirs)):10.2f}" if b else f"{'-':>10}" for a, b in pairs
    )
    print(f"{label:24}{ratios}  {solved(ours)} against {solved(theirs)}")


def groups_with(jobs: Iterable[str]) -> dict[str, list[str]]:
    """These jobs by group, without empty groups, and without "all" if it repeats another."""
    groups = {label: [job for job in jobs if job in group] for label, group in GROUPS.items()}
    if not (groups["open"] and groups["held out"]):
        del groups["all"]
    return {label: members for label, members in groups.items() if members}


def score(runs: list[Run], baseline: list[Run]) -> None:
    """Prints each run's jobs and sums, then each agent's ratios to the baseline's runs."""
    for run in [*runs, *baseline]:
        print(f"\n{run.name:24}{HEADING}")
        done = [job for job in JOBS if run.log(job)]
        for job in done:
            print_sum(f"  {job}", logs_of([run], [job]))
        for label, jobs in groups_with(done).items():
            print_sum(f"sum, {label}", logs_of([run], jobs))
    for agent in dict.fromkeys(run.agent for run in runs if baseline):
        ours = [run for run in runs if run.agent == agent]
        names = ["+".join(run.name for run in side) for side in (ours, baseline)]
        shared = [job for job in JOBS if all(run.log(job) for run in [*ours, *baseline])]
        print(f"\n{names[0]} over {names[1]}, on the {len(shared)} jobs that all of them ran")
        print(f"{'':24}{HEADING}")
        for label, jobs in groups_with(shared).items():
            print_ratios(label, logs_of(ours, jobs), logs_of(baseline, jobs))


def show(run: Run, jobs: Iterable[str]) -> None:
    """Prints each job's replies, the size of each request, and what was changed."""
    for job in jobs:
        if not (log := run.log(job)):
            continue
        print(f"===== {job}: {'solved' if log['solved'] else 'NOT SOLVED'}\n{JOBS[job].prompt}")
        for number, round in enumerate(log["rounds"], 1):
            sizes = f"{round['new']} new, {round['cached']} cached, {round['out']} out"
            print(f"--- round {number}: {sizes}\n{round['reply'].strip()}")
        changes = [line for line in log["diff"].splitlines() if line.startswith(("+", "-"))]
        sections = {
            "diff": "\n".join(line for line in changes if not line.startswith("--- a/")),
            "commits": log["commits"],
            "stderr": log["err"] if log["exit"] else "",
            "check": "" if log["solved"] else log["check"],
        }
        for title, text in sections.items():
            if text.strip():
                print(f"--- {title}\n{text.strip()}")
