"""The jobs, and the folder in which an agent does one."""

import os
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = os.environ.get("LIVE_CACHE", str(USER_CACHE / "vivace-live"))
GIT_CONFIG = "[user]\nname = Dev\nemail = dev@example.com\n"


@dataclass(frozen=True)
class Job:
    """A prompt and its shell lines. README.md describes the fields."""

    name: str
    project: str
    setup: str
    prompt: str
    check: str
    solution: str
    suite: str


def read_jobs(path: Path) -> dict[str, Job]:
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    return {name: Job(name, **table) for name, table in tables.items()}


OPEN = read_jobs(Path(os.environ.get("LIVE_TASKS", HERE / "tasks.toml")))
HELD_OUT = read_jobs(HERE / "held_out.toml")
JOBS = OPEN | HELD_OUT


class Folder:
    """A job's project and an empty home, away from the logs, the checks and the downloads."""

    def __init__(self, job: Job, top: Path) -> None:
        self.job, self.root, self.home = job, top / job.project, top / "home"
        self.root.mkdir()
        self.home.mkdir()
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        self.agent_env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self.root / "src"),
            "npm_config_update_notifier": "false",
        }
        self.must_run(job.setup)
        self.base = self.must_run("git rev-parse HEAD").strip()

    def run(self, line: str, **variables: str) -> subprocess.CompletedProcess[str]:
        """Runs a line of ours, with the scripts in bin/ and the user's registry settings."""
        ours = {
            "PATH": f"{HERE / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": self.agent_env["PYTHONPATH"],
            "GIT_CONFIG_GLOBAL": str(self.home / ".gitconfig"),
            "LIVE_CACHE": CACHE,
        }
        return self._run(line, os.environ | ours | variables)

    def run_as_agent(self, line: str) -> subprocess.CompletedProcess[str]:
        return self._run(line, self.agent_env)

    def must_run(self, line: str, **variables: str) -> str:
        done = self.run(line, **variables)
        if done.returncode:
            raise RuntimeError(f"`{line}` failed:\n{done.stdout}")
        return done.stdout

    def diff(self, options: str = "") -> str:
        """Every change since the setup's last commit, with new files, staged or not."""
        line = f"git read-tree {self.base} && git add -A && git diff --cached {options} {self.base}"
        return self.must_run(line, GIT_INDEX_FILE=str(self.root.parent / "index"))

    def commits(self) -> str:
        return self.must_run(f"git log --stat --format=%B {self.base}..")

    def check(self, answer: str) -> subprocess.CompletedProcess[str]:
        """Runs the job's check, which may overwrite the project's tests."""
        changed = self.diff("--name-only")
        return self.run(self.job.check, ANSWER=answer, BASE=self.base, CHANGED=changed)

    def _run(self, line: str, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["timeout", "300", "sh", "-c", line],
            cwd=self.root,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )


@contextmanager
def prepared(job: Job) -> Iterator[Folder]:
    """A folder that is deleted afterwards, so that no later run can find a solution in it."""
    top = Path(tempfile.mkdtemp(prefix="dev-"))
    try:
        yield Folder(job, top)
    finally:
        shutil.rmtree(top, ignore_errors=True)


def faults_of(job: Job) -> Iterator[str]:
    """Yields what is wrong with a job. Its check must fail at first, and pass with the solution."""
    with prepared(job) as folder:
        if folder.check("").returncode == 0:
            yield "the check passes before any work"
    with prepared(job) as folder:
        answer = folder.must_run(job.solution)
        if (suite := folder.run_as_agent(job.suite)).returncode:
            yield f"the project's tests fail with the solution:\n{suite.stdout[-2000:]}"
        if (check := folder.check(answer)).returncode:
            yield f"the check fails with the solution:\n{check.stdout[-2000:]}"
