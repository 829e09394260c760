import pytest

from support.files import write
from support.server import say


@pytest.mark.parametrize(
    ("field", "is_offered"),
    [
        (None, False),
        ("disable-model-invocation: true", False),
        ("", True),
        ("paths: ['*.py']", True),
    ],
)
async def test_the_tool_is_offered_only_if_the_model_can_use_a_skill(
    talk, server, project, field, is_offered
):
    if field is not None:
        text = f"---\nname: demo\ndescription: A demo\n{field}\n---\nDo this.\n"
        write(project, {".vivace/skills/demo/SKILL.md": text})
    await talk().turn("Go", say("ok"))
    names = [tool["function"]["name"] for tool in server.requests[0]["tools"]]
    assert ("skill" in names) == is_offered
