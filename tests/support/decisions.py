"""The decision log, as another program would read it."""

import json
from pathlib import Path

PODS = {
    ".qwen/skills/pods/SKILL.md": "---\nname: pods\ndescription: Lists pods.\nrun: echo alpha\n"
    "postExecution: {skipLlmRound: true, resultIsTerminal: true}\n---\nLists them.\n"
}


def log_file():
    return Path.home() / ".vivace/log/decisions.jsonl"


def logged(talk, kind):
    talk.session.recorder.flush()
    records = map(json.loads, log_file().read_text().splitlines())
    return [record for record in records if record["type"] == kind]
