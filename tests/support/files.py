import json
import re
import subprocess
from pathlib import Path


def write(folder, files):
    """Lays out {relative path: text, bytes or a value to store as JSON}."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def git(folder, *words):
    return subprocess.run(
        ["git", *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def commit_all(folder):
    for step in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start"]):
        git(folder, *step)


def saved_file(text):
    """The file that the last note on a cut names."""
    return Path(re.findall(r" in (/\S+\.txt)", text)[-1])
