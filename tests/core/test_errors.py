import json

import pytest

from support.server import Status, call
from support.talk import run_vivace


@pytest.mark.parametrize(
    ("replies", "name"),
    [
        ([call("glob", pattern="*.txt") for _ in range(5)], "VivaceError"),
        ([Status(401, "No.")], "ModelError"),
        ([Status(400, "No.")], "RefusedError"),
        ([Status(429, "No.", {"Retry-After": "86400"})], "BusyError"),
    ],
    ids=["loop", "key", "request", "busy"],
)
def test_json_output_keeps_the_released_error_types(server, project, replies, name):
    server.play(*replies)
    done = run_vivace(project, server.env, "-o", "json", "-p", "Go")
    error = json.loads(done.stderr)["error"]
    assert (done.returncode, error["type"], error["code"]) == (1, name, 1)
    assert len(server.requests) == len(replies)
