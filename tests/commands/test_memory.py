from pathlib import Path

import pytest

from vivace.context.memory import MAX_FILE_CHARS, memory_file
from vivace.core.errors import InputError

from support.files import write
from support.server import call, say
from support.talk import assert_valid
from support.user import User

FIXTURE = Path(__file__).parents[1] / "fixtures/memory-v1.md"


@pytest.mark.parametrize("scope", ["user", "project"])
async def test_a_saved_fact_keeps_the_prefix_and_reaches_the_next_conversation(
    talk, server, project, scope
):
    one = talk()
    for _ in range(2):
        await one.turn("Keep it", call("save_memory", fact="Use\ntabs.", scope=scope), say("ok"))
    assert_valid(server.requests)
    file = memory_file(scope, project)
    assert (file.read_text(), file.stat().st_mode & 0o777) == (FIXTURE.read_text(), 0o600)
    assert not list(project.iterdir())
    await talk().turn("Hello", say("ok"))
    assert "- Use tabs." in server.text()


@pytest.mark.parametrize("mode", ["plan", "default", "auto"])
async def test_saving_needs_approval(talk, project, mode):
    await (one := talk(mode=mode)).turn("Go", call("save_memory", fact="x"), say("ok"))
    assert one.results[0].error.code == "denied"
    assert not memory_file("project", project).exists()


async def test_a_fact_imports_no_file(talk, server, home):
    write(home, {"key": "PRIVATE", ".vivace/memory.md": f"- See @{home}/key"})
    await talk().turn("Hello", say("ok"))
    assert "See @" in server.text() and "PRIVATE" not in server.text()


async def test_remember_and_edit_tell_the_model_by_a_note(talk, server):
    user = User(talk())
    await user.type("Hello", say("ok"))
    await user.type("/remember --user I like tabs")
    assert "- I like tabs" in await user.type("/memory")
    user.written = "- I like spaces"
    await user.type("/memory edit --user")
    await user.type("And?", say("ok"))
    news = server.requests[1]["messages"][-1]["content"]
    assert "I like tabs" in news and "I like spaces" in news
    assert_valid(server.requests)


async def test_limits(talk, home):
    write(home, {".vivace/memory.md": "x" * MAX_FILE_CHARS})
    user = User(talk())
    for line, reason in (("/remember", "from 1 to"), ("/remember --user more", "is full")):
        with pytest.raises(InputError, match=reason):
            await user.type(line)
