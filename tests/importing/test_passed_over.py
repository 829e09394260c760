"""Settings that are easy to miss: those above the working folder, managed ones, and plugins."""

import pytest

from vivace.importing import sources

from support.files import commit_all, write
from support.server import call, say, shell
from support.talk import run_vivace

SETTINGS, TOML = ".claude/settings.json", ".codex/config.toml"


def run(folder, server, *replies, prompt="Go", mode="yolo"):
    server.play(*replies, say("Done."))
    flags = "--approval-mode", mode, "--no-shortcuts"
    return run_vivace(folder, server.env, *flags, "-p", prompt)


@pytest.mark.parametrize("name", [SETTINGS, ".claude/settings.local.json"])
@pytest.mark.parametrize("rule", ["Edit(/app/gen/**)", "Edit(./app/gen/**)", "Edit(app/gen/*)"])
def test_the_roots_rules_guard_the_same_files_from_a_subfolder(project, server, name, rule):
    write(project, {name: {"permissions": {"deny": [rule]}}, "app/a": ""})
    commit_all(project)
    app = project / "app"
    assert f"rules in ../{name} do not hold" in run(app, server).stderr
    run_vivace(app, {}, "import", "--yes")
    writes = (call("write_file", file_path=str(app / n), content="x") for n in ("gen/b", "b"))
    assert "do not hold" not in run(app, server, *writes).stderr
    assert (app / "b").exists() and not (app / "gen/b").exists()


def test_the_roots_shared_settings_grant_nothing_in_a_subfolder(project, import_all, monkeypatch):
    write(project, {SETTINGS: {"permissions": {"allow": ["Bash"]}}, "app/a": ""})
    commit_all(project)
    monkeypatch.chdir(project / "app")
    shown = import_all()
    assert "start Vivace in that folder" in shown and "Nothing to import" in shown


def test_managed_settings_give_their_limits(project, server, tmp_path, monkeypatch, import_all):
    managed = {"permissions": {"deny": ["Bash(touch:*)"], "allow": ["Bash"]}}
    write(tmp_path / "etc", {"managed-settings.d/a.json": managed, "managed-mcp.json": {}})
    monkeypatch.setattr(sources, "CLAUDE_MANAGED", tmp_path / "etc")
    shown = import_all()
    assert "managed settings (permissions.allow)" in shown and "managed-mcp.json" in shown
    assert "Imported 1 item" in shown
    run(project, server, shell("touch a"))
    assert not (project / "a").exists()


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({SETTINGS: {"enabledPlugins": {"a@m": True, "off@m": False}}}, "plugins (a@m) in ~/"),
        ({SETTINGS: {"enabledPlugins": ["a@m"]}}, "plugins (a@m) in ~/"),
        ({TOML: "[profiles.safe]\nsandbox_mode = 'read-only'"}, "profiles (safe) in ~/"),
        ({".codex/safe.config.toml": "model = 'a'"}, "~/.codex/safe.config.toml"),
        ({".codex/agents/critic.toml": "name = 'critic'"}, "~/.codex/agents/critic.toml"),
        ({TOML: "[broken"}, "in ~/.codex/config.toml"),
        ({SETTINGS: {"hooks": {"Odd": [{"hooks": [{"command": "a"}]}]}}}, "in ~/.claude/settings"),
        ({".claude/commands/empty.md": ""}, "~/.claude/commands/empty.md"),
    ],
)
def test_what_cannot_be_used_is_named_once_and_by_doctor(home, project, server, files, named):
    write(home, files)
    assert named in run(project, server).stderr
    assert run(project, server).stderr == ""
    server.play(*[say("ok")] * 5)
    doctor = run_vivace(project, server.env, "doctor")
    assert named in doctor.stdout and doctor.returncode == 0
    assert doctor.stdout.endswith("is not in use.\n")


def test_what_is_off_there_is_not_missed(home, project, server):
    write(home, {TOML: "[mcp_servers.a]\ncommand = 'a'\nenabled = false"})
    assert run(project, server).stderr == ""
    server.play(*[say("ok")] * 5)
    assert run_vivace(project, server.env, "doctor").stdout.endswith("Nothing is broken.\n")


def test_their_servers_stay_out_of_the_list_that_a_script_reads(home, project):
    before = run_vivace(project, {}, "mcp", "list").stdout
    write(home, {TOML: "[mcp_servers.db]\ncommand = 'db'"})
    after = run_vivace(project, {}, "mcp", "list")
    assert after.stdout == before and "Codex has db" in after.stderr


def test_a_new_file_brings_back_no_old_notice(project, server):
    write(project, {"AGENTS.md": "Ours", "CLAUDE.md": "Theirs"})
    assert "Passed over: CLAUDE.md" in run(project, server).stderr
    write(project, {".claude/commands/go.md": "Go"})
    assert run(project, server).stderr == ""


def test_an_agent_that_loses_a_tool_is_named(project, server):
    agent = "---\nname: critic\ndescription: Picky\ntools: Read, Bash(git diff:*)\n---\nLook."
    write(project, {".claude/agents/critic.md": agent})
    said = run(project, server).stderr
    assert said.startswith("Used in part: .claude/agents/critic.md: the agent runs without Bash")
    assert "Bash(git diff:*)" in said


@pytest.mark.parametrize("rule", ["Skill", "Skill(git:push)", "SlashCommand(/git:*)"])
def test_a_deny_rule_stops_their_command(project, server, import_all, rule):
    files = {SETTINGS: {"permissions": {"deny": [rule]}}, ".claude/commands/git/push.md": "PUSH-IT"}
    write(project, files)
    assert "when you type the command yourself" in import_all()
    assert run(project, server, prompt="/git:push").returncode == 1
    assert not server.requests


@pytest.mark.parametrize("answers", ["y\n", "yes\r\nno\r\n", "y\n" * 9_000, "yes\n" * 9_000])
def test_a_piped_yes_is_no_prompt(home, project, server, answers):
    write(home, {SETTINGS: {"permissions": {"allow": ["Bash(ls)"]}}})
    done = run_vivace(project, server.env, "import", stdin=answers)
    assert "pass --yes" in done.stdout and not server.requests


def test_other_piped_text_still_arrives_whole(project, server):
    server.play(say("Done."))
    text = "year,name\n" + "2020,Zoë\n" * 50
    assert run_vivace(project, server.env, "import", stdin=text).stdout == "Done.\n"
    assert text.strip() in server.text()


def test_a_hook_that_is_off_stays_off_behind_a_link(tmp_path, monkeypatch, import_all):
    real = (tmp_path / "dotfiles").resolve()
    state = f'[hooks.state."{real}/hooks.json:pre_tool_use:0:0"]\nenabled = false'
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "a"}]}]}}
    write(real, {"config.toml": state, "hooks.json": hooks})
    (tmp_path / "link").symlink_to(real)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "link"))
    assert "it is switched off there" in import_all()


@pytest.mark.parametrize(
    ("name", "is_free"),
    [
        (".claude/commands/a.md", False),
        (".claude.json", False),
        (".codex/hooks.json", True),  # as released; it runs only after an import that shows it
    ],
)
def test_their_settings_are_not_edited_unasked(project, server, name, is_free):
    write_it = call("write_file", file_path=str(project / name), content="x")
    run(project, server, write_it, mode="auto-edit")
    assert (project / name).exists() == is_free


def test_an_imported_allow_for_edits_leaves_consent_and_commands_guarded(
    home, project, server, import_all
):
    write(home, {SETTINGS: {"permissions": {"allow": ["Edit"]}}})
    import_all()
    guarded = ".vivace/consent.json", ".claude/commands/a.md", ".claude.json", ".codex/hooks.json"
    for name in (*guarded, "free.txt"):
        write_it = call("write_file", file_path=str(home / name), content="{}")
        run(project, server, write_it, mode="default")
        assert (home / name).exists() == (name not in guarded)
