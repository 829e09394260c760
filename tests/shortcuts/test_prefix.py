import json
from itertools import pairwise

import pytest

from support.eventful import Eventful, Tomorrow
from support.wires import prompt_of


@pytest.mark.parametrize(
    ("api", "row"),
    [
        ("openai", None),
        ("openai", "dashscope"),
        ("anthropic", None),
        ("anthropic", "anthropic"),
        ("openai-responses", None),
    ],
)
async def test_each_request_begins_with_the_one_before(server, project, api, row):
    await Eventful(server, project, api, row).run()
    prompts = [prompt_of(request) for request in server.requests]
    assert len(prompts) > 25
    for before, after in pairwise(prompts):
        assert after[: len(before)] == before
        assert len(after) > len(before)
    last = json.dumps(server.requests[-1])
    for news in ("Likes figs.", "Plan mode is on", "Only the Python", str(Tomorrow.today())):
        assert news in last
