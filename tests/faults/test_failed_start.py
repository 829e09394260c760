import termios

from support.files import write


def test_an_error_at_start_restores_the_terminal(terminal, project):
    write(project, {".vivace/settings.json": "{"})
    t = terminal(ready="not valid JSON")
    assert t.exit_code() == 52
    assert termios.tcgetattr(t.theirs) == t.modes
    assert t.raw.rfind(b"?2004l") >= t.raw.rfind(b"?2004h")
