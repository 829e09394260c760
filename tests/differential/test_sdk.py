import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.server import say, shell

SDK = os.environ.get("PEER_SDK")  # the folder of the package @qwen-code/sdk
pytestmark = [
    pytest.mark.differential,
    pytest.mark.skipif(not SDK, reason="PEER_SDK is not set; run scripts/test-peers"),
]


def test_the_typescript_sdk_drives_vivace(server, project):
    names = ("first", "second", "third")
    for name in names:
        server.play(shell(f"touch {name}"), say(f"After the {name}."))
    script, vivace = Path(__file__).with_name("drive.mjs"), Path(sys.executable).with_name("vivace")
    done = subprocess.run(
        ["node", script, SDK, vivace],
        cwd=project,
        env=os.environ | server.env,
        capture_output=True,
        text=True,
        timeout=50,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    results = [message for message in seen["messages"] if message["type"] == "result"]
    assert seen["asked"] == [["run_shell_command", f"touch {name}"] for name in names]
    assert [result["result"] for result in results] == [f"After the {name}." for name in names]
    assert [len(result["permission_denials"]) for result in results] == [0, 1, 0]
    assert sorted(path.name for path in project.iterdir()) == ["changed", "first"]
    assert [request["model"] for request in server.requests] == ["m"] * 2 + ["other"] * 4
    assert "Not that one" in server.text()
    assert any(message["type"] == "stream_event" for message in seen["messages"])
