"""Lets any model that can run a command answer an agent's requests, and counts what they cost.

For the model:
    next RUN [--held-out | --all]   begin the next job that has no log, and print its first request
    reply RUN                       read a reply from stdin, and print what the next request adds
    more RUN                        print the next page of a long request
    wait RUN                        wait for a request, or print the current one again

For whoever measures:
    start RUN JOB                   begin this job, in place of its earlier log
    terminal RUN JOB                serve this job, and print the line that starts the agent by hand
    stop RUN                        end a terminal job, and check it
    score RUN... [--over RUN...]    costs and sums, and ratios to the runs after --over
    show RUN [JOB]                  replies, request sizes and the diff
    verify [JOB...]                 test the jobs themselves, and download what they need

RUN is AGENT-N, such as vivace-1, release-1 or pi-2. A reply is text, followed by any number of
lines `CALL name {"json": "arguments"}`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import report
from endpoint import parse_reply
from jobs import HELD_OUT, HERE, JOBS, OPEN, faults_of
from runs import POLL_S, Run, put

AGENTS = ("vivace", "release", "pi", "qwen", "opencode")  # those that use Chat Completions
SELECTIONS = {"": OPEN, "--held-out": HELD_OUT, "--all": JOBS}
PAGE_CHARS = 28_000  # a model's own shell tool may cut output at 30,000
PATIENCE_S = 100


def run_named(name: str) -> Run:
    if not re.fullmatch(rf"({'|'.join(AGENTS)})-[\w-]+", name):
        sys.exit(f"{name} is not a run's name. Use AGENT-N, with one of: {', '.join(AGENTS)}.")
    return Run(name)


def begun(name: str) -> Run:
    run = run_named(name)
    if not run.current.exists():
        sys.exit(f"{name} has not begun any job.")
    return run


def job_named(name: str) -> str:
    if name not in JOBS:
        sys.exit(f"There is no job named {name}.")
    return name


def start(run: Run, job: str, mode: str, afterwards: str) -> None:
    if run.agent == "release" and "LIVE_RELEASE" not in os.environ:
        sys.exit("Set LIVE_RELEASE to the release's `vivace` command.")
    if not (lock := run.lock()):
        sys.exit(f"{run.name} is in the middle of a job. `wait {run.name}` prints its request.")
    for path in (run.request, run.unread, run.reply, run.launch, run.stop):
        path.unlink(missing_ok=True)
    shutil.rmtree(run.log_path(job).parent, ignore_errors=True)
    put(run.current, json.dumps({"job": job, "afterwards": afterwards}))
    with lock, run.errors.open("w") as errors:
        subprocess.Popen(
            [sys.executable, "-B", HERE / "serve.py", run.name, job, mode],
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            start_new_session=True,
            pass_fds=[lock.fileno()],
        )


def start_next(run: Run, selection: str) -> None:
    left = [job for job in SELECTIONS[selection] if not run.log_path(job).exists()]
    if run.is_serving():
        print("[the current task is not over: this is its latest request]")
    elif left:
        start(run, left[0], "headless", f"Now run `{f'next {run.name} {selection}'.strip()}`.")
    else:
        print("[no task is left: you are done]")
        return
    print_request(run)


def wait_for(run: Run, path: Path) -> bool:
    """Waits until the server has written this file. Otherwise says why not, and returns False."""
    deadline = time.monotonic() + PATIENCE_S
    while run.is_serving():
        if path.exists() and not run.reply.exists():
            return True
        if time.monotonic() > deadline:
            print(f"[no request yet: run `wait {run.name}`]")
            return False
        time.sleep(POLL_S)
    current = json.loads(run.current.read_text())
    if not run.log_path(current["job"]).exists():
        sys.exit(f"The relay failed. Stop, and report this:\n{run.errors.read_text()[-3000:]}")
    print(f"[the task is over] {current['afterwards']}")
    return False


def print_request(run: Run) -> None:
    if wait_for(run, run.request):
        print_page(run, run.request.read_text(encoding="utf-8"))


def print_page(run: Run, text: str) -> None:
    if len(text) <= PAGE_CHARS:
        run.unread.unlink(missing_ok=True)
        print(text)
        return
    end = text.rfind("\n", 0, PAGE_CHARS) + 1 or PAGE_CHARS
    put(run.unread, text[end:])
    print(text[:end].removesuffix("\n"))
    print(
        f"[THIS REQUEST GOES ON for {len(text) - end:,} more characters. "
        f"You must read the rest before you reply: run `more {run.name}`]"
    )


def more(run: Run) -> None:
    if not run.unread.exists():
        sys.exit("You have read the whole request.")
    print_page(run, run.unread.read_text(encoding="utf-8"))


def reply(run: Run, text: str) -> None:
    if not (run.is_serving() and run.request.exists()):
        sys.exit(f"Not sent: no request is waiting. Run `wait {run.name}`.")
    if run.unread.exists():
        sys.exit(f"Not sent: you have not read the whole request. Run `more {run.name}` first.")
    if not text.strip():
        sys.exit("Not sent: the reply is empty. Give it on stdin.")
    try:
        parse_reply(text)  # a slip in the relay's own syntax costs no round
    except ValueError as error:
        sys.exit(f"Not sent: a call must be `CALL name {{JSON}}`, with no text after it ({error}).")
    run.request.unlink()  # first, so that it cannot be taken for the next one
    put(run.reply, text)
    print_request(run)


def terminal(run: Run, job: str) -> None:
    start(run, job, "terminal", "You are done.")
    if wait_for(run, run.launch):
        print(f"Start the agent with:\n\n{run.launch.read_text()}\n")
        print(f"The job's prompt is:\n\n{JOBS[job].prompt}\n")
        print(f"The model begins with `wait {run.name}`. End with `stop {run.name}`.")


def stop(run: Run) -> None:
    if not (run.is_serving() and run.launch.exists()):
        sys.exit(f"{run.name} is not serving a terminal.")
    run.stop.touch()
    while run.is_serving():
        time.sleep(POLL_S)
    print(run.errors.read_text(), end="")
    report.score([run], [])


def score(words: list[str]) -> None:
    at = words.index("--over") if "--over" in words else len(words)
    report.score([begun(name) for name in words[:at]], [begun(name) for name in words[at + 1 :]])


def verify(jobs: list[str]) -> None:
    is_sound = True
    for job in jobs:
        faults = list(faults_of(JOBS[job]))
        print(f"{job}: {'; '.join(faults) or 'sound'}", flush=True)
        is_sound &= not faults
    sys.exit(0 if is_sound else 1)


def main(words: list[str]) -> None:  # noqa: C901 (one case for each command)
    match words:
        case ["next", run]:
            start_next(run_named(run), "")
        case ["next", run, "--held-out" | "--all" as selection]:
            start_next(run_named(run), selection)
        case ["reply", run]:
            reply(begun(run), sys.stdin.read())
        case ["more", run]:
            more(begun(run))
        case ["wait", run]:
            print_request(begun(run))
        case ["start", run, job]:
            start(run_named(run), job_named(job), "headless", "You are done.")
            print_request(begun(run))
        case ["terminal", run, job]:
            terminal(run_named(run), job_named(job))
        case ["stop", run]:
            stop(begun(run))
        case ["score", _, *_]:
            score(words[1:])
        case ["show", run, *jobs]:
            report.show(begun(run), [job_named(job) for job in jobs] or JOBS)
        case ["verify", *jobs]:
            verify([job_named(job) for job in jobs] or list(JOBS))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
