"""The background process of one job: prepares it, runs the agent, checks it and writes its log.

serve.py RUN JOB headless|terminal
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from endpoint import Endpoint
from jobs import JOBS, Folder, prepared
from runs import POLL_S, Json, Run, put

sys.path.append(str(Path(__file__).resolve().parent.parent))
from agents import AGENTS, MODEL, Launch, write

# Twenty rounds at the hosted profile's speeds, so that loopback is not taken for a slow server.
HOSTED = {
    "rounds": 20,
    "tokens": 2e4,
    "wait_s": 48.8,
    "tokens_squared": 4e7,
    "tokens_by_wait": 49600,
    "output_tokens": 8500,
    "decode_s": 100,
}
TYPING_MS = 3000


def launch_of(agent: str, url: str, folder: Folder) -> Launch:
    (folder.root / ".qwen/skills").mkdir(parents=True, exist_ok=True)  # agents.py copies it
    meter = {"version": 1, "models": {f"127.0.0.1 {MODEL}": HOSTED}}
    write(folder.home / ".vivace/meter.json", meter)
    launch = AGENTS["vivace" if agent == "release" else agent](url, folder.home, folder.root)
    if agent == "release":
        launch.interactive[0] = launch.headless[0] = os.environ["LIVE_RELEASE"]
    return launch


def run_headless(launch: Launch, folder: Folder, endpoint: Endpoint) -> Json:
    write(folder.home / ".vivace/settings.json", {"speed": {"lookMs": TYPING_MS}})
    done = subprocess.run(
        [*launch.headless, folder.job.prompt],
        cwd=folder.root,
        env=folder.agent_env | launch.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not endpoint.rounds:
        sys.exit(f"The agent ended before its first round:\n{done.stdout}{done.stderr}")
    # Calls may end the turn, with no request after them.
    endpoint.rounds[-1]["tools_s"] += time.monotonic() - endpoint.replied_at
    return {"answer": done.stdout, "err": done.stderr, "exit": done.returncode}


def wait_for_person(launch: Launch, folder: Folder, endpoint: Endpoint) -> Json:
    variables = [f"{name}={value}" for name, value in (folder.agent_env | launch.env).items()]
    command = shlex.join([*variables, *launch.interactive])
    line = f'cd {shlex.quote(str(folder.root))} && env -i TERM="$TERM" {command}'
    put(endpoint.run.launch, line)
    while not endpoint.run.stop.exists():
        time.sleep(POLL_S)
    return {"answer": endpoint.rounds[-1]["reply"] if endpoint.rounds else "", "err": "", "exit": 0}


def serve(run: Run, name: str, mode: str) -> None:
    endpoint = Endpoint(run)
    threading.Thread(target=endpoint.serve_forever, daemon=True).start()
    drive = wait_for_person if mode == "terminal" else run_headless
    with prepared(JOBS[name]) as folder:
        log = drive(launch_of(run.agent, endpoint.url, folder), folder, endpoint)
        log |= {"rounds": endpoint.rounds, "diff": folder.diff(), "commits": folder.commits()}
        check = folder.check(log["answer"])
        log |= {"solved": check.returncode == 0, "check": check.stdout}
        run.log_path(name).parent.mkdir()
        shutil.move(folder.home, run.log_path(name).parent)  # it has the agent's own records
    put(run.log_path(name), json.dumps({"version": 1} | log, ensure_ascii=False))


if __name__ == "__main__":
    serve(Run(sys.argv[1]), *sys.argv[2:])
