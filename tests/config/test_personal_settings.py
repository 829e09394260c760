"""The settings file that a user keeps for one project, among their own files."""

import json
import shutil
from pathlib import Path

import pytest

from vivace.config import places
from vivace.config.grants import project_grants
from vivace.config.load import load_config
from vivace.config.save import change_personal_setting
from vivace.core.errors import ConfigError
from vivace.core.gate import Decision
from vivace.core.tool import Access, Kind
from vivace.permissions.modes import Mode
from vivace.permissions.policy import Policy
from vivace.workspace.folders import Workspace

FIXTURE = Path(__file__).parents[1] / "fixtures/config/personal-settings-v4.json"


def allow(folder, *rules):
    change_personal_setting(folder, "permissions.allow", lambda: [*rules])


def allowed(folder, **options):
    return load_config(folder, is_trusted=False, **options).settings.permissions.allow


def test_it_holds_in_its_untrusted_folder_and_in_no_other(project, tmp_path):
    allow(project, "Bash(mkdir *)")
    assert allowed(project) == ("Bash(mkdir *)",)
    assert allowed(tmp_path) == allowed(project, is_safe_mode=True) == ()
    assert not project_grants(project)
    assert not list(project.iterdir())
    assert not load_config(project, is_trusted=False).unsupported


def test_it_is_private_and_names_its_version_and_project(project):
    allow(project, "Bash(mkdir *)")
    file = places.personal_settings(project)
    assert file.stat().st_mode & 0o777 == 0o600
    expected = json.loads(FIXTURE.read_text()) | {"$project": str(project)}
    assert json.loads(file.read_text()) == expected


def test_the_fixture_loads():
    file = places.personal_settings(folder := Path("/code/shop"))
    file.parent.mkdir(parents=True)
    shutil.copy(FIXTURE, file)
    assert allowed(folder) == ("Bash(mkdir *)",)


def test_two_projects_that_map_to_one_file_share_nothing(project, tmp_path, home, monkeypatch):
    monkeypatch.setattr(places, "project_home", lambda _: home / ".vivace/projects/same")
    allow(project, "Bash(mkdir *)")
    other = load_config(tmp_path, is_trusted=False)
    assert not other.settings.permissions.allow
    assert f"is for {project}" in other.warnings[0]
    with pytest.raises(ConfigError, match="is for another project"):
        allow(tmp_path, "Bash(ls *)")
    assert allowed(project) == ("Bash(mkdir *)",)


def test_a_dollar_in_a_saved_rule_stays_text(project):
    allow(project, rule := "Bash(=sed -i 's/$HOME/~/' a.txt)")
    assert allowed(project) == (rule,)


@pytest.mark.parametrize("own", ["elsewhere", "state", "."])
def test_no_edit_reaches_it_unasked(project, own, monkeypatch):
    if own != "elsewhere":
        monkeypatch.setenv("VIVACE_HOME", str(project / own))
    policy, file = Policy(Workspace(project), Mode.AUTO_EDIT), places.personal_settings(project)
    for access in (
        Access("write_file", Kind.EDIT, {}, file),
        Access("run_shell_command", Kind.EXECUTE, {}, project, f"echo x > {file}"),
    ):
        assert policy.judge(access).decision is Decision.ASK


def test_a_subfolder_has_the_rules_of_its_repository_with_their_meaning(project):
    for name in (".git", "web", "vendor/.git"):
        (project / name).mkdir(parents=True)
    same = "Bash(=/bin/a b/c)", "Read", "Read(~/a)", "Read(//a)", "WebFetch(a.test)"
    allow(project, *same, "Edit(/a)", "read_file( **/b )")
    assert allowed(project / "web") == (*same, f"Edit(/{project}/a)", f"read_file(/{project}/**/b)")
    assert allowed(project / "vendor") == allowed(project / "web", is_safe_mode=True) == ()
