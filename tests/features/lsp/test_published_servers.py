"""Published language servers. A test is skipped if its server is not on PATH."""

import shutil
import subprocess

import pytest

from support.files import write
from support.server import call, calls, say

pytestmark = pytest.mark.differential

# By language: the command, the file, its text, and the project's other files.
SERVERS = {
    "typescript": (
        "typescript-language-server --stdio",
        "a.ts",
        "export const count: number = 1;\n",
        {"tsconfig.json": {"compilerOptions": {"lib": ["es5"], "types": []}}},
    ),
    "python": ("pyright-langserver --stdio", "a.py", "count: int = 1\n", {}),
    "go": ("gopls", "a.go", "package a\n\nvar Count int = 1\n", {"go.mod": "module a\n"}),
    "rust": (
        "rust-analyzer",
        "src/lib.rs",
        "pub const COUNT: u8 = 1;\n",
        {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'},
    ),
}


@pytest.mark.parametrize("language", SERVERS)
async def test_a_type_error_drops_an_early_answer(talk, server, project, language):
    line, name, text, others = SERVERS[language]
    command, *args = line.split()
    # rustup puts a rust-analyzer on PATH even where none is installed.
    is_stub = language == "rust" and subprocess.call("rust-analyzer --version", shell=True)
    if is_stub or not shutil.which(command):
        pytest.skip(f"{command} is not on PATH")
    entry = {"command": command, "args": args, "startupTimeout": 40_000}
    write(project, {".lsp.json": {language: entry}, name: text} | others)
    one = talk(settings={"lsp": {"enabled": True, "diagnosticsMs": 20_000}})

    async def change(old, new, *later_replies):
        edit = "edit", {"file_path": name, "old_string": old, "new_string": new}
        return await one.turn("Go", calls(edit, ("finish", {"answer": "Early."})), *later_replies)

    await one.turn("Go", call("read_file", file_path=name), say("Read."))
    assert (await change("= 1", '= "one"', say("Late."))).answer == "Late."
    assert f"reports:\n{name}:" in server.requests[-1]["messages"][-2]["content"]
    assert (await change('= "one"', "= 2")).answer == "Early."
    assert (await change("= 2", "= 3")).answer == "Early."
    await one.turn("Go", call("lsp", operation="diagnostics", filePath=name), say("Clean."))
    assert one.results[-1].content == "Nothing found."
