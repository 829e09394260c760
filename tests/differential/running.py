"""Runs one case under one command, in a home and a project of its own."""

import os
import shlex
import subprocess

from differential.cases import FileCall

from support.files import commit_all, write
from support.server import ModelServer

# Nothing may leave the machine, and no request may come that the script does not expect.
QUIET = {
    "security": {"auth": {"selectedType": "openai"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
}


def run_case(command, case, folder):
    home, project = folder / "home", folder.resolve() / "project"
    write(home, {".qwen/settings.json": QUIET | case.settings})
    write(project, {"a.txt": "alpha\n", **case.files})
    if case.is_repository:
        commit_all(project)
    replies = [one.within(project) if isinstance(one, FileCall) else one for one in case.replies]
    with ModelServer(*replies) as server:
        done = subprocess.run(
            [*command, *shlex.split(case.line)],
            cwd=project,
            env=os.environ | server.env | {"HOME": str(home)},
            input=case.stdin,
            capture_output=True,
            text=True,
            timeout=100,
        )
    files = (path for path in project.rglob("*") if path.is_file() and path.name[0] != ".")
    return {
        "code": done.returncode,
        "stdout": done.stdout.replace(str(project), "<project>"),
        "stderr": done.stderr,
        "requests": len(server.requests),
        "files": {
            str(path.relative_to(project)): path.read_text()
            for path in files
            if ".git" not in path.parts
        },
    }
