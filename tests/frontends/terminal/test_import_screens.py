"""What the screen says of the rules and servers of Claude Code and Codex."""

from support.files import write
from support.server import say, shell

SETTINGS = ".claude/settings.json"
RULES = {"permissions": {"deny": ["Bash(touch:*)"], "allow": ["Bash(npm test)"]}}


def words(screen):
    return " ".join(screen.text.split())


def test_each_start_warns_until_the_rules_are_imported(styled_terminal, project, server):
    write(project, {SETTINGS: RULES})
    first, second = styled_terminal(), styled_terminal()
    warning = "Deny or ask rules in .claude/settings.json do not hold in Vivace."
    assert warning in words(first) and warning in words(second)
    assert "1 allow rule" in words(first) and "1 allow rule" not in words(second)

    asking = styled_terminal("import", ready="[y/N]")
    assert "allow Bash(npm test) → Bash(=npm test)" in words(asking)
    asking.send("y")
    asking.expect("[y/N]", 2).send("n")
    assert asking.expect("Imported 1 item.").exit_code() == 0

    after = styled_terminal("--yolo")
    server.play(shell("touch a"), say("Refused."))
    after.send("Go")
    after.expect("Refused.")
    assert "do not hold" not in words(after) and not (project / "a").exists()


def test_no_writes_nothing(terminal, home):
    write(home, {SETTINGS: RULES})
    asking = terminal("import", ready="[y/N]")
    asking.send("")
    assert asking.expect("Nothing was written.").exit_code() == 0
    assert not (home / ".vivace/settings.json").exists()


def test_their_servers_are_named_with_the_command(styled_terminal, home):
    state = {"mcpServers": {"notes": {"command": "notes"}}}
    write(home, {".claude.json": state, ".codex/config.toml": "[mcp_servers.db]\ncommand = 'db'"})
    screen = styled_terminal()
    assert "1 MCP server (notes) in ~/.claude.json 1 MCP server (db)" in words(screen)
    screen.send("/mcp")
    screen.expect("Codex has db.")
    assert "Claude Code has notes. To use here, run: vivace import claude" in words(screen)
