"""A Jupyter notebook as the model sees it: cells with ids, and short outputs."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from vivace.core.messages import paragraphs
from vivace.core.text import without_decoration
from vivace.core.tool import ToolError

MAX_OUTPUT_CHARS = 2_000  # for one cell

Lines = str | list[str]


class Output(Struct):
    text: Lines = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class Cell(Struct):
    cell_type: str
    source: Lines = ""
    id: str | None = None
    outputs: list[Output] = []


class Notebook(Struct):
    cells: list[Cell]
    nbformat_minor: int = 0

    @property
    def ids(self) -> list[str]:
        """The cells' ids. Cells from before format 4.5 have none, and are named by position."""
        return [cell.id or f"cell-{place}" for place, cell in enumerate(self.cells)]


def parse_notebook(text: str, name: str) -> Notebook:
    try:
        # Python's own parser, since notebooks hold NaN where Python wrote it.
        return msgspec.convert(json.loads(text.removeprefix("\ufeff")), Notebook)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise ToolError("not_a_notebook", f"{name} is not a valid notebook: {error}.") from None


def notebook_text(notebook: Notebook) -> str:
    text = paragraphs(*map(_cell_text, notebook.ids, notebook.cells))
    return text.encode(errors="replace").decode() or "(no cells)"


def _cell_text(cell_id: str, cell: Cell) -> str:
    text = f"[{cell.cell_type} cell, id {cell_id}]\n{''.join(cell.source)}"
    output = without_decoration("\n".join(map(_output_text, cell.outputs))).strip("\n")
    if (over := len(output) - MAX_OUTPUT_CHARS) > 0:
        half = MAX_OUTPUT_CHARS // 2
        gap = f"[{over:,} characters left out; a command can print them from the file]"
        output = f"{output[:half]}\n{gap}\n{output[-half:]}"
    return f"{text}\n[output]\n{output}" if output else text


def _output_text(output: Output) -> str:
    if output.ename:
        return "\n".join(output.traceback) or f"{output.ename}: {output.evalue}"
    text = "".join(map(str, output.text or output.data.get("text/plain") or "")).rstrip("\n")
    others = (f"[{kind} left out]" for kind in output.data if kind != "text/plain")
    return "\n".join(filter(None, [text, *others]))
