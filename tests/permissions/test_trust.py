from pathlib import Path

import pytest

from vivace.core.errors import ConfigError
from vivace.permissions.trust import remember_trust, trust_of

from support.files import write

FIXTURE = Path(__file__).parents[1] / "fixtures/config/trust-v1.json"
OWN, QWEN = ".vivace/trust.json", ".qwen/trustedFolders.json"


def test_the_nearest_decision_counts(home):
    assert trust_of(Path("/srv/code")) is None
    remember_trust(Path("/srv/code"), True)
    remember_trust(Path("/srv/code/downloads"), False)
    assert (home / OWN).read_text() == FIXTURE.read_text()
    assert (home / OWN).stat().st_mode & 0o777 == 0o600
    names = ["/srv/code/app", "/srv/code/downloads/x", "/srv/code2", "/srv"]
    assert [trust_of(Path(name)) for name in names] == [True, False, None, None]


def test_a_link_does_not_lend_trust(home, project):
    remember_trust(project, True)
    (project / "out").symlink_to(home)
    assert trust_of(project / "out") is None


def test_qwen_codes_decisions(home, project, monkeypatch):
    monkeypatch.chdir(project)
    levels = {"a/x": "TRUST_PARENT", "a/no": "DO_NOT_TRUST", "a/no/x": "TRUST_PARENT"}
    levels = {str(project / name): level for name, level in levels.items()}
    write(home, {QWEN: levels | {".": "TRUST_FOLDER"}})
    assert [trust_of(project / name) for name in ("a/y", "a/no", ".")] == [True, False, None]
    before = (home / QWEN).read_bytes()
    remember_trust(project / "a/no", True)
    assert trust_of(project / "a/no") is True
    assert (home / QWEN).read_bytes() == before


@pytest.mark.parametrize("text", ["{", '{"version": 2, "folders": {}}'])
def test_a_broken_or_newer_store_is_named_and_kept(home, project, text):
    write(home, {OWN: text})
    with pytest.raises(ConfigError, match=r"trust\.json"):
        remember_trust(project, True)
    assert (home / OWN).read_text() == text


def test_an_unknown_level(home, project):
    write(home, {QWEN: {"/a": "MAYBE"}})
    with pytest.raises(ConfigError, match="/a: Expected one of"):
        trust_of(project)
