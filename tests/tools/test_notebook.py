import json

import pytest

from vivace.core.events import Approval, ApprovalRequested, TurnEnded

from support.server import call, say

OUTPUTS = [
    {"output_type": "stream", "text": ["x" * 9_000]},
    {"output_type": "display_data", "data": {"image/png": "QUJD", "text/plain": ["<Figure>"]}},
    {"output_type": "error", "ename": "E", "traceback": ["\x1b[31mKeyError\x1b[0m"]},
]
TITLE = {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# é"]}
CODE = {"cell_type": "code", "execution_count": 3, "id": "b", "metadata": {"n": float("nan")}}
CODE |= {"outputs": OUTPUTS, "source": ["a = 1\n", "a"]}
CLEARED = {"execution_count": None, "outputs": []}
READ = call("read_file", file_path="n.ipynb")


def saved(cells, indent=1, newline="\n", start="", minor=5):
    text = json.dumps({"cells": cells, "n": 1.5, "nbformat_minor": minor}, indent=indent)
    return (start + text.replace("1.5", "1.50") + "\n").replace("\n", newline).encode()


def edit(**arguments):
    return call("notebook_edit", notebook_path="n.ipynb", **arguments)


@pytest.fixture
def file(project):
    (project / "n.ipynb").write_bytes(saved([TITLE, CODE]))
    return project / "n.ipynb"


async def test_reading_shows_cells_with_short_outputs(call, file):
    text = (await call("read_file", file_path="n.ipynb")).content
    assert text.startswith("[markdown cell, id a]\n# é\n\n[code cell, id b]\na = 1\na\n[output]\n")
    assert text.endswith("<Figure>\n[image/png left out]\nKeyError") and len(text) < 2_200


async def test_a_broken_notebook_is_read_as_text_and_not_edited(talk, file):
    file.write_text('{"cells": [')
    await (one := talk()).turn("go", READ, edit(cell_id="a", new_source=""), say("ok"))
    assert one.results[0].content == '{"cells": ['
    assert "line 1 column 12" in one.results[1].error.message


@pytest.mark.parametrize("style", [(1,), (None,), ("\t", "\r\n", "\ufeff")])
@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        (
            {"cell_id": "b", "new_source": "b\f\nc"},
            [TITLE, CODE | CLEARED | {"source": ["b\f\n", "c"]}],
        ),
        (
            {"cell_id": "a", "new_source": "# é", "cell_type": "code"},
            [TITLE | {"cell_type": "code"} | CLEARED, CODE],
        ),
        (
            {"cell_id": "b", "new_source": "", "cell_type": "markdown"},
            [TITLE, TITLE | {"id": "b", "metadata": CODE["metadata"], "source": []}],
        ),
        ({"cell_id": "a", "edit_mode": "delete"}, [CODE]),
        ({"cell_id": "b", "edit_mode": "delete"}, [TITLE]),
    ],
)
async def test_an_edit_keeps_every_other_byte(talk, file, style, arguments, cells):
    file.write_bytes(saved([TITLE, CODE], *style))
    await talk().turn("go", READ, edit(**arguments), say("ok"))
    assert file.read_bytes() == saved(cells, *style)


async def test_inserting(talk, file):
    file.write_bytes(saved([]))
    new = [edit(edit_mode="insert", new_source=text, cell_type="markdown") for text in "ca"]
    await (one := talk()).turn("go", READ, *new, say("ok"))
    first = one.results[-1].content.split()[2]
    await one.turn("go", edit(edit_mode="insert", new_source="b", cell_id=first), say("ok"))
    cells = json.loads(file.read_bytes())["cells"]
    assert [cell["source"] for cell in cells] == [["a"], ["b"], ["c"]]
    assert cells[1]["outputs"] == [] and file.read_bytes() == saved(cells)


async def test_cells_without_ids_must_be_read_again_once_they_move(talk, file):
    cells = [{"cell_type": "markdown", "source": text} for text in "abc"]
    file.write_bytes(saved(cells, minor=2))
    deletions = [edit(edit_mode="delete", cell_id=f"cell-{n}") for n in (0, 1)]
    await (one := talk()).turn("go", READ, *deletions, say("ok"))
    assert one.results[2].error.code == "changed"
    assert file.read_bytes() == saved(cells[1:], minor=2)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([edit(cell_id="a", new_source="")], "Read it first"),
        ([READ, edit(cell_id="z", new_source="")], "No cells have the id 'z'"),
        ([edit(cell_id="a")], "give new_source"),
        ([edit(edit_mode="move")], "one of replace, insert, delete"),
    ],
)
async def test_a_bad_call_changes_nothing(talk, file, steps, cause):
    await (one := talk()).turn("go", *steps, say("ok"))
    assert cause in one.results[-1].error.message
    assert file.read_bytes() == saved([TITLE, CODE])


async def test_approval_shows_a_diff_and_the_file_is_saved_first(talk, file):
    one, before = talk(mode="default", can_ask=True), []
    one.session.tool_context.before_write = lambda path: before.append(path.read_bytes())
    one.send("go", READ, edit(cell_id="a", new_source="# new"), say("ok"))
    asked = await one.until(ApprovalRequested)
    assert '+    "# new"' in asked.diff
    asked.reply.set_result(Approval.ONCE)
    await one.until(TurnEnded)
    assert before == [saved([TITLE, CODE])] and b"# new" in file.read_bytes()
