import json
import os
import subprocess

from support.files import write
from support.processes import pid_in, wait_until_gone
from support.server import call
from support.talk import VIVACE

NAMES = ("mcp", "lsp", "hook", "async")


def stubborn(name):
    """A shell line whose child ignores SIGTERM, in a process group of its own."""
    return f"set -m; trap '' TERM; sleep 600 & echo $! > {name}.pid"


def serving(name):
    return {"command": "bash", "args": ["-c", f"{stubborn(name)}; wait"]}


def on(line, **fields):
    return {"hooks": [{"type": "command", "command": line, **fields}]}


async def test_no_server_or_running_hook_outlives_a_kill(server, project, home):
    hooks = {
        "UserPromptSubmit": [on(f"{stubborn('async')}; wait", **{"async": 1})],
        "PreToolUse": [on(f"{stubborn('hook')}; wait") | {"matcher": "glob"}],
    }
    settings = {"hooks": hooks, "mcpServers": {"t": serving("mcp")}, "lsp": {"enabled": True}}
    write(home, {".vivace/settings.json": settings})
    write(project, {".lsp.json": json.dumps({"python": serving("lsp")}), "a.py": "a = 1\n"})
    server.play(call("read_file", file_path="a.py"), call("glob", pattern="*"))
    words = [*VIVACE, "--trust", "-p", "go"]
    with subprocess.Popen(
        words, cwd=project, env=os.environ | server.env, stdin=subprocess.DEVNULL
    ) as vivace:
        try:
            pids = [await pid_in(project / f"{name}.pid") for name in NAMES]
        finally:
            vivace.kill()
    for pid in pids:
        await wait_until_gone(pid)
