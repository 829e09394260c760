import pytest

from vivace.cli import run_command


@pytest.fixture
def vivace(project, monkeypatch, capsys):
    """Runs a subcommand in the project, with no terminal, and returns what it printed."""
    monkeypatch.chdir(project)

    def run(*words, code=0):
        assert run_command(list(words)) == code
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def import_all(vivace):
    return lambda: vivace("import", "--yes", "--project")
