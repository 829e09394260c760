import os

import pytest

from support.looks import EACH_ONCE
from support.server import ModelServer, say

pytest_plugins = ["support.tool_fixtures"]

OWN_PREFIXES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "QWEN_", "VIVACE_", "GIT_", "XDG_")
CLOUD_PREFIXES = ("AWS_", "AZURE_", "BEDROCK_", "CLOUD_ML_", "CLOUDSDK_", "GCLOUD_")
# With these, the clouds' libraries look for no metadata server and run no program.
NO_PROBES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}
os.environ.update(NO_PROBES)  # google-auth reads its own as it is imported


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has a home folder of its own, and none of the developer's keys or settings."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if (
            name.startswith(OWN_PREFIXES + CLOUD_PREFIXES)
            or name.endswith("_API_KEY")
            or name in ("NO_COLOR", "COLORFGBG", "COLORTERM", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
            or "WEB_SEARCH" in name
        ):
            monkeypatch.delenv(name)
    for name, value in NO_PROBES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("VIVACE_LOCAL_PORTS", "")  # setup looks for no server on this machine
    monkeypatch.setenv(
        "HF_HOME", os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    )
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", str(folder / "system/settings.json"))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
async def talk(server, project):
    """Call it, once the project's files are written, to start a conversation."""
    from support.talk import Talk

    started = []

    def start(**fields):
        started.append(Talk(server, project, **fields))
        return started[-1]

    yield start
    for one in started:
        await one.session.close()


@pytest.fixture
def terminal(server, project):
    """Call it with flags to start Vivace in a pseudo-terminal. It waits for the text `ready`."""
    from support.terminal import Terminal

    started = []

    def start(*words, env={}, ready=" · m", **size):  # noqa: B006
        server.warming_reply = say(".")
        started.append(Terminal(project, server.env | env, *words, **size))
        return started[-1].expect(ready)

    yield start
    for one in started:
        one.close()


@pytest.fixture(params=EACH_ONCE, ids=str)
def look(request):
    """A width and a theme. A test that needs every pair parametrizes it with ALL_PAIRS."""
    return request.param


@pytest.fixture
def styled_terminal(terminal, look):
    """Like `terminal`, in each `look`. The screen that the test leaves must be readable."""
    started = []

    def start(*words, env={}, **options):  # noqa: B006
        started.append(terminal(*words, env=look.env | env, columns=look.columns, **options))
        return started[-1]

    yield start
    for one in started:
        look.assert_readable(one.screen)
