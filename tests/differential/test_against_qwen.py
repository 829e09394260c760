"""Output, exit code and files, apart from ids, times and each program's own wording."""

import json
import os
import shutil
from pathlib import Path

import pytest

from differential.cases import CASES
from differential.running import run_case

from support.talk import VIVACE

pytestmark = [
    pytest.mark.differential,
    pytest.mark.timeout(240),
    pytest.mark.skipif(not shutil.which("qwen"), reason="no qwen on PATH; run scripts/test-peers"),
]

CACHE = os.environ.get("PEER_CACHE")  # a folder for Qwen Code's results, since it is slow to start
IDS = {"uuid", "session_id", "id", "tool_use_id"}
TIMES = {"duration_ms", "duration_api_ms", "totalLatencyMs", "totalDurationMs", "durationMs"}
OWN_LISTS = {"slash_commands", "agents", "capabilities"}
WORDING = {"notice", "error"}
# Qwen Code copies a total that the scripted server does not send, and Vivace adds it up.
LEFT_OUT = {"total_tokens", "total", "bySource", "skills", "generation"}
LEFT_OUT |= {"total_cost_usd", "cost"}  # only Vivace has these
SHARED_TOOLS = {"read_file", "edit", "write_file", "run_shell_command", "structured_output"}


def comparable(value, key=""):
    if key in IDS | TIMES | OWN_LISTS | WORDING:
        return type(value).__name__
    match value:
        case {"type": "tool_result"} if value["content"]:
            return comparable(value | {"content": ""})
        case {"type": "text", "text": str(text)} if text.startswith("[API Error: "):
            return "an API error"
        case {"status": "updated", "subtype": _}:  # the one reply where Qwen Code leaves it out
            return {k: v for k, v in value.items() if k != "subtype"}
        case dict():
            return {k: comparable(v, k) for k, v in value.items() if k not in LEFT_OUT}
        case list() if key == "tools":
            return sorted(SHARED_TOOLS.intersection(value))
        case list():
            return [comparable(item) for item in value if "goal_state" not in item.get("event", ())]
    return value


def outcome(run):
    # Vivace never writes in .qwen.
    run = json.loads(json.dumps(run).replace(".qwen/worktrees", ".vivace/worktrees"))
    output = run["stdout"]
    if output.startswith(('{"type"', "[")):
        lines = [json.loads(line) for line in output.splitlines()]
        if all("response" in line for line in lines):  # Qwen Code answers these in any order
            lines.sort(key=lambda line: line["response"]["request_id"])
        output = comparable(lines[0] if output[0] == "[" else lines)
    return run["code"], output, run["requests"], run["files"]


def from_qwen(name, folder):
    kept = Path(CACHE or folder.parent, f"{name}.json")
    if not kept.exists():
        kept.write_text(json.dumps(run_case(["qwen"], CASES[name], folder)))
    return json.loads(kept.read_text())


@pytest.mark.parametrize("name", CASES)
def test_both_do_the_same(name, tmp_path):
    ours = run_case(VIVACE, CASES[name], tmp_path / "vivace")
    assert outcome(ours) == outcome(from_qwen(name, tmp_path / "qwen")), ours["stderr"]
    assert "Traceback" not in ours["stderr"]
