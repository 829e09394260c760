"""`vivace import` itself: servers, scope, consent, what it writes, and what names it."""

import json
import random
import shutil
from pathlib import Path

import jsonc
import msgspec
import pytest

from vivace.config.insertion import with_added
from vivace.config.load import load_config
from vivace.core.tool import Access, Kind
from vivace.features.mcp.manifest import ToolEntry
from vivace.features.mcp.settings import mcp_servers
from vivace.importing.notices import first_start_notices, rule_warning
from vivace.permissions.trust import remember_trust, trust_of

from support.files import commit_all, write
from support.mcp_setup import Log, cache
from support.server import say, shell
from support.talk import run_vivace

SETTINGS, OWN, TOML = ".claude/settings.json", ".vivace/settings.json", ".codex/config.toml"
DENY = {"permissions": {"deny": ["Bash(touch:*)"]}}
HOOK = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "./done.sh"}]}]}}


def config_of(folder):
    return load_config(folder, is_trusted=bool(trust_of(folder)))


def servers_of(folder):
    return mcp_servers(config_of(folder), {})


def contents(*folders):
    return {p: p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()}


def test_servers_come_with_their_options(home, project, import_all, monkeypatch):
    claude = {
        "files": {"type": "stdio", "command": "a", "args": ["$HOME", "${KEY}"], "env": {}},
        "web": {"type": "http", "url": "https://a.test/mcp", "oauth": {"clientId": "c"}},
        "old": {"type": "sse", "url": "https://a.test/sse"},
        "socket": {"type": "ws", "url": "wss://a.test"},
    }
    codex = """
[mcp_servers.db]
command = "b"
args = ["${KEY}"]
cwd = "/srv"
env = { PASS = "pa$HOME" }
startup_timeout_sec = 2.5
tool_timeout_sec = 90
enabled_tools = []
disabled_tools = ["drop"]
required = true
[mcp_servers.docs]
url = "https://b.test/mcp"
bearer_token_env_var = "KEY"
http_headers = { A = "1" }
env_http_headers = { B = "KEY" }
default_tools_approval_mode = "approve"
tools.delete.approval_mode = "prompt"
[mcp_servers.unused]
command = "c"
enabled = false
"""
    write(home, {".claude.json": {"mcpServers": claude}, TOML: codex})
    monkeypatch.setenv("KEY", "k")
    shown, found = import_all(), servers_of(project)
    assert list(found) == ["files", "web", "old", "db", "docs"]
    assert all(part in shown for part in ("no transport ws", "without required", "switched off"))
    assert found["files"].args == ("$HOME", "k") and found["old"].url and not found["old"].http_url
    assert found["web"].http_url and found["web"].oauth.client_id == "c"
    db = found["db"]
    assert (db.args, db.env, db.cwd) == (("${KEY}",), {"PASS": "pa$HOME"}, "/srv")
    assert (db.discovery_timeout_ms, db.timeout) == (2500, 90_000)
    assert (db.include_tools, db.exclude_tools) == ((), ("drop",))
    assert found["docs"].headers == {"A": "1", "B": "k", "Authorization": "Bearer k"}
    rules = config_of(project).settings.permissions
    assert (rules.allow, rules.ask) == (("mcp__docs__*",), ("mcp__docs__delete",))


def test_a_server_is_named_until_it_is_imported_and_then_connects(home, tmp_path, vivace):
    write(home, {".claude.json": {"mcpServers": {"notes": Log(tmp_path).stdio()}}})
    assert "Claude Code has notes. To use here, run: vivace import claude" in vivace("mcp", "list")
    assert "1 MCP server (notes) in ~/.claude.json" in vivace("doctor", code=1)
    assert "No settings of Codex" in vivace("import", "codex", "--yes")
    vivace("import", "claude", "--yes")
    listed = vivace("mcp", "list")
    assert "notes (stdio): connected" in listed and "import" not in listed
    assert "Not in use" not in vivace("doctor", code=1)


def test_scope_is_kept_and_a_projects_server_replaces_its_namesake(
    home, project, tmp_path, import_all
):
    state = {
        "mcpServers": {
            "db": {"url": "https://a.test", "headers": {"A": "b"}},
            "x": {"command": "x"},
        },
        "projects": {
            str(project): {"mcpServers": {"db": {"command": "mine"}}, "disabledMcpServers": ["x"]},
            "/elsewhere": {"mcpServers": {"other": {"command": "other"}}},
        },
    }
    write(home, {".claude.json": state, SETTINGS: {"permissions": {"defaultMode": "acceptEdits"}}})
    local = {"permissions": {"defaultMode": "plan", "additionalDirectories": ["../lib"]}}
    write(project, {SETTINGS: DENY | HOOK, ".claude/settings.local.json": local})
    import_all()
    [db] = servers_of(project).values()
    assert (db.command, db.http_url, db.headers) == ("mine", None, {})
    here, there = config_of(project).settings, config_of(tmp_path).settings
    assert here.permissions.deny and here.hooks and here.context.include_directories == ("../lib",)
    assert not (there.permissions.deny or there.hooks or there.context.include_directories)
    assert (here.tools.approval_mode, there.tools.approval_mode) == ("plan", "auto-edit")
    assert [server.command for server in servers_of(tmp_path).values()] == [None, "x"]
    assert "Cannot" not in import_all()


def test_a_server_for_one_project_can_be_removed(home, project, vivace):
    state = {"projects": {str(project): {"mcpServers": {"a": {"command": "a"}}}}}
    write(home, {".claude.json": state})
    vivace("import", "--yes")
    assert "Removed a" in vivace("mcp", "remove", "-s", "local", "a")
    assert not servers_of(project)


async def test_a_rule_holds_for_a_tool_whose_name_gets_a_hash(home, project, talk, import_all):
    server, schema = {"command": "never-started"}, msgspec.Raw(b'{"type": "object"}')
    cache(server, project, [ToolEntry(name, "", schema) for name in ("get", "put", "drop")])
    rules = {"deny": ["mcp__my_db__drop"], "ask": ["mcp__my_db__put"], "allow": ["mcp__my_db"]}
    write(home, {".claude.json": {"mcpServers": {"my.db": server}}})
    write(home, {SETTINGS: {"permissions": rules}})
    import_all()
    session = talk(mode="default").session
    names = sorted(name for name in session.tool_set.names() if name.startswith("mcp__"))
    verdicts = (session.policy.judge(Access(name, Kind.OTHER, {})) for name in names)
    assert [verdict.decision.name for verdict in verdicts] == ["ALLOW", "ASK"]


def test_a_state_file_may_be_edited_by_hand(home, project, import_all):
    write(home, {".claude.json": '// Mine\n{"mcpServers": {"a": {"type": "SSE", "url": "u"},}}'})
    import_all()
    assert servers_of(project)["a"].url == "u"


def test_a_projects_rules_hold_in_its_worktree(project, server, import_all):
    write(project, {"a": ""})
    commit_all(project)
    write(project, {".claude/settings.local.json": DENY})
    import_all()
    server.play(shell("touch b"), say("Done."))
    done = run_vivace(project, server.env, "--worktree", "w", "--yolo", "-p", "Go")
    assert done.returncode == 0 and "Bash(touch:*) denies it" in server.text()
    assert not (project / ".vivace/worktrees/w/b").exists()


def test_a_subfolder_gets_what_held_there(project, import_all, monkeypatch):
    write(project, {".claude/settings.local.json": DENY, TOML: "[mcp_servers.a]\ncommand='a'"})
    write(project, {"sub/a": ""})
    commit_all(project)
    monkeypatch.chdir(project / "sub")
    import_all()
    assert config_of(project / "sub").settings.permissions.deny and servers_of(project / "sub")


@pytest.mark.parametrize("is_trusted", [False, True])
def test_what_a_project_runs_or_grants_needs_its_own_consent(project, vivace, is_trusted):
    rules = {"permissions": {"deny": ["Bash(touch:*)"], "allow": ["Bash"], "defaultMode": "auto"}}
    write(project, {SETTINGS: rules | HOOK, TOML: "[mcp_servers.a]\ncommand='a'"})
    remember_trust(project, is_trusted)
    assert "add --project" in vivace("import", "--yes")
    settings = config_of(project).settings
    assert settings.permissions.deny
    assert not (settings.permissions.allow or settings.hooks or settings.mcp_servers)
    vivace("import", "--yes", "--project")
    settings = config_of(project).settings
    assert settings.permissions.allow and settings.hooks and settings.mcp_servers
    assert trust_of(project) is is_trusted


def test_only_the_approved_servers_of_mcp_json_come_over(home, project, vivace):
    write(project, {".mcp.json": {"mcpServers": {n: {"command": n} for n in "abc"}}})
    chosen = {"enabledMcpjsonServers": ["a"], "disabledMcpjsonServers": ["b"]}
    write(home, {".claude.json": {"projects": {str(project): chosen}}})
    vivace("import", "--yes")
    assert not servers_of(project)
    vivace("import", "--yes", "--project")
    assert list(servers_of(project)) == ["a"]
    remember_trust(project, True)
    write(project, {".mcp.json": {"mcpServers": {n: {"command": "new"} for n in "abc"}}})
    assert {n: s.command for n, s in servers_of(project).items()} == {"a": "a", "c": "new"}


@pytest.mark.parametrize("words", [["--dry-run", "--yes"], ["claude"]])
def test_without_consent_it_shows_and_writes_nothing(home, project, words):
    write(home, {SETTINGS: DENY})
    before = contents(home, project)
    done = run_vivace(project, {}, "import", *words)
    assert done.returncode == 0 and "deny Bash(touch:*)" in done.stdout
    assert "Nothing was written" in done.stdout and contents(home, project) == before


def test_it_keeps_the_users_text_and_entries_and_never_writes_theirs(home, project, import_all):
    own = (
        '\ufeff// Mine\r\n{\r\n  "permissions": {"deny": ["Bash(rm *)" /* why */]},\r\n'
        '  "mcpServers": {"db": {"command": "mine"}}, // kept\r\n'
        '  "tools": {"approvalMode": "plan"}\r\n}\r\n'
    )
    rules = {"deny": ["Bash(touch:*)"], "allow": ["mcp__db"], "defaultMode": "auto"}
    state = {"mcpServers": {"db": {"command": "theirs"}, "new": {"command": "new"}}}
    write(home, {OWN: own, SETTINGS: {"permissions": rules} | HOOK, ".claude.json": state})
    write(project, {SETTINGS: {"permissions": {"ask": ["WebFetch"]}}})
    before = contents(home / ".claude", project) | {"state": (home / ".claude.json").read_bytes()}
    assert import_all().count("which stays") == 2
    text, settings = (home / OWN).read_bytes().decode(), config_of(project).settings
    assert text.startswith("\ufeff// Mine") and "/* why */" in text and "// kept" in text
    assert text.count("\n") == text.count("\r\n")
    assert settings.permissions.deny == ("Bash(rm *)", "Bash(touch:*)")
    assert not settings.permissions.allow and settings.tools.approval_mode == "plan"
    assert [server.command for server in settings.mcp_servers.values()] == ["mine", "new"]
    assert before == contents(home / ".claude", project) | {"state": json.dumps(state).encode()}
    written = contents(home)
    assert "Nothing to import" in import_all() and contents(home) == written


def test_additions_to_any_layout_read_back():
    chance = random.Random(16)
    for _ in range(300):
        old = chance.choice([None, [], ["x", {"b": "]"}], "x", {"a": '"//'}])
        data = chance.choice([{}, {"a": None}, {"z": [1.5], "a": {"b": old, "c": {"b": 1}}}])
        text = json.dumps(data, indent=chance.choice([None, 2]))
        for mark in ("{", ",", '"z":'):
            text = text.replace(mark, mark + chance.choice(["", " // ] }\n", '/* " { */']))
        if data:
            text = text[:-1] + chance.choice(["}", ",}", " // end\n}"])
        kept = (data.get("a") or {}).get("b")
        kept = kept if isinstance(kept, list) else [kept] * (kept is not None)
        expected = data | {"a": (data.get("a") or {}) | {"b": [*kept, "new\n"]}}
        assert jsonc.loads(with_added(text, ("a", "b"), ["new\n"])) == expected


def test_secrets_are_not_shown_and_stay_in_private_files(home, project, import_all):
    servers = {
        "a": {"command": "a", "args": ["s3cr3t"], "env": {"K": "s3cr3t"}},
        "b": {"url": "https://u:s3cr3t@a.test/s3cr3t?k=s3cr3t", "headers": {"H": "s3cr3t"}},
    }
    write(home, {".claude.json": {"projects": {str(project): {"mcpServers": servers}}}})
    allow = [
        'Bash(curl -H "Authorization: Bearer s3cr3t" *)',
        "Bash(API_KEY=s3cr3t make)",
        "Bash(x --token s3cr3t)",
        "Bash(psql postgres://u:s3cr3t@db)",
        f"Bash(x ghp_s3cr3t{'a' * 30})",
        "Bash(\x1b[2J)",
    ]
    write(project, {SETTINGS: {"permissions": {"allow": allow}, "env": {"K": "s3cr3t"}}})
    before, shown = contents(project), import_all()
    assert "s3cr3t" not in shown and "\x1b" not in shown and "Imported 8 items" in shown
    [file] = (home / ".vivace/projects").glob("*/settings.json")
    assert file.stat().st_mode & 0o077 == 0 and contents(project) == before


def test_their_variables_move_their_folders(home, project, tmp_path, import_all, monkeypatch):
    write(home, {SETTINGS: HOOK, TOML: "[mcp_servers.no]\ncommand='a'"})
    state = {"mcpServers": {"a": {"command": "a"}}}
    write(tmp_path, {"c/settings.json": DENY, "c/.claude.json": state})
    write(tmp_path, {"x/config.toml": "[mcp_servers.b]\ncommand='b'"})
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "c"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "x"))
    import_all()
    settings = config_of(project).settings
    assert list(settings.mcp_servers) == ["a", "b"]
    assert settings.permissions.deny and not settings.hooks


@pytest.mark.parametrize(
    "name", [SETTINGS, ".claude.json", TOML, ".codex/hooks.json", ".codex/rules/a.rules"]
)
@pytest.mark.parametrize(
    "text", ['{"a": ', "[1]", b"\xff\x00", "[" * 5000, "x" * 2_000_000], ids=len
)
def test_a_broken_file_is_named_and_stops_nothing(home, project, import_all, name, text):
    write(home, {name: text})
    config = config_of(project)
    rule_warning(config), first_start_notices(config, is_script=False)
    shown = import_all()
    assert f"From ~/{name}" in shown and "Nothing to import" in shown


def test_values_of_any_type_are_refused_or_give_settings_that_load(home, project, import_all):
    chance = random.Random(16)
    handler = {"type": "command", "command": "a", "args": ["b"], "timeout": 1, "if": "Bash(a)"}
    server = {
        "type": "http",
        "url": "u",
        "args": ["a"],
        "env": {"a": "b"},
        "oauth": {"scopes": "a"},
    }
    whole = {
        "permissions": {"allow": ["Edit"], "additionalDirectories": ["a"], "defaultMode": "plan"},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [handler]}]},
        "mcpServers": {"a": server},
        "projects": {str(project): {"enabledMcpjsonServers": ["a"], "mcpServers": {"b": server}}},
    }

    def spoiled(value):
        if chance.random() < 0.06:
            return chance.choice([None, 1, True, "(", "", "\0", [], [[1]], {}, {"a": 1}])
        if isinstance(value, dict):
            return {key: spoiled(inner) for key, inner in value.items()}
        return [*map(spoiled, value)] if isinstance(value, list) else value

    for _ in range(150):
        shutil.rmtree(home / ".vivace", ignore_errors=True)
        write(home, dict.fromkeys((SETTINGS, ".claude.json"), json.dumps(spoiled(whole))))
        first_start_notices(config_of(project), is_script=False)
        import_all()
        assert config_of(project).warnings == []


def test_a_script_is_warned_on_stderr_until_the_rules_hold(home, project, server, import_all):
    write(project, {SETTINGS: DENY | HOOK})

    def run():
        server.play(shell("touch a"), say("Done."))
        done = run_vivace(project, server.env, "--yolo", "--no-shortcuts", "-p", "Go")
        assert (done.returncode, done.stdout) == (0, "Done.\n")
        return done.stderr

    first, second = run(), run()
    assert "1 hook in .claude/settings.json" in first and "hook" not in second
    assert "do not hold in Vivace. To bring them over, run: vivace import\n" in second
    (project / "a").unlink()
    write(project, {SETTINGS: DENY})
    import_all()
    assert "vivace import" not in run() and not (project / "a").exists()
    write(project, {SETTINGS: {"permissions": {"deny": ["Bash(touch:*)", "Bash(rm:*)"]}}})
    assert "do not hold" in run()


def test_a_large_state_file_is_named_at_the_first_start_and_read_by_import(
    home, project, import_all
):
    state = {
        "projects": {"/a": {"history": "x" * 3_000_000}},
        "mcpServers": {"a": {"command": "a"}},
    }
    write(home, {".claude.json": state})
    [notice] = first_start_notices(config_of(project), is_script=False)
    assert "any MCP servers in ~/.claude.json" in notice
    assert not first_start_notices(config_of(project), is_script=False)
    assert "Imported 1 item" in import_all()


def test_the_stored_list_of_what_was_named_is_kept(home, project):
    stored = (Path(__file__).parents[1] / "fixtures/notices-v1.json").read_text()
    write(home, {SETTINGS: HOOK, ".vivace/notices.json": stored.replace("/home/a", str(home))})
    assert not first_start_notices(config_of(project), is_script=False)
    assert first_start_notices(config_of(project), is_script=True)


def test_a_sentence_that_begins_with_import_is_a_prompt(project, server):
    server.play(say("Done."))
    assert run_vivace(project, server.env, "import", "the", "csv", "module").stdout == "Done.\n"
    assert "import the csv module" in server.text()
