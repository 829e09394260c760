import os
import subprocess

import pytest

from support.mcp_setup import SERVER, Log


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path)


@pytest.fixture
def remote(log):
    """Call it with a transport to start a server. It returns the URL."""
    started = []

    def start(transport, **variables):
        env = os.environ | log.env | variables
        started.append(subprocess.Popen([*SERVER, transport], env=env, stdout=subprocess.PIPE))
        return started[-1].stdout.readline().decode().strip()

    yield start
    for process in started:
        process.kill()
        process.communicate()
