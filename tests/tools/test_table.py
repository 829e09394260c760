import json
import subprocess
import sys

from vivace.features.skills.tool import UseSkill
from vivace.tools.table import builtin_tools


def test_declarations_are_small_and_in_a_fixed_order(tool_context, project):
    tools = [t for t in (*builtin_tools(tool_context), UseSkill(tool_context)) if not t.is_deferred]
    declared = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
    ]
    text = json.dumps(declared, separators=(",", ":"))
    assert len(text) < 3000
    assert str(project) not in text
    assert " ".join(tool.name for tool in tools) == (
        "read_file edit write_file run_shell_command grep_search glob list_directory skill"
    )


def test_importing_the_tools_loads_nothing_heavy():
    code = "import sys, vivace.tools.table; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"difflib", "pathspec", "tree_sitter", "yaml", "rich"} & set(loaded)
