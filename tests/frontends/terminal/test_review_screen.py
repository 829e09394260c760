"""/review and /cost, as they are drawn."""

import pytest

from support.files import commit_all, git, write
from support.server import say


def words(screen):
    return " ".join(screen.text.split())


@pytest.fixture
def changed(project):
    write(project, {"tax.py": "rate = 1\n"})
    commit_all(project)
    write(project, {"tax.py": "rate = 2\n"})


def test_review_shows_one_line_and_the_findings(changed, project, server, styled_terminal):
    write(project, {".env.local": "A=1\n"})
    server.play(say("tax.py:1 doubles the rate."))
    screen = styled_terminal()
    screen.send("/review")
    screen.expect("doubles the rate")
    rows = [row.strip() for row in screen.text.splitlines() if row.strip()]
    assert rows[rows.index("> /review") :][1:4] == [
        "Reviewing the uncommitted changes: 1 file, +1 -1",
        "Held back .env.local",
        "tax.py:1 doubles the rate.",
    ]
    assert "severity" in server.text() and "severity" not in screen.text
    assert "+rate = 2" in server.text() and len(server.requests) == 1


def test_review_against_a_branch(changed, project, server, styled_terminal):
    git(project, "switch", "-qc", "topic")
    git(project, "commit", "-qam", "Double it")
    screen = styled_terminal()
    screen.send("/review ")  # with the menu of branches open
    screen.expect("nothing to review in the uncommitted changes")
    assert not server.requests
    server.play(say("No findings."))
    screen.send("/review main")
    screen.expect("Reviewing topic against main: 1 file, +1 -1").expect("No findings.")
    assert "+rate = 2" in server.text()


def test_the_users_own_review_wins(changed, project, server, styled_terminal):
    write(project, {".vivace/commands/review.md": "Check it my way."})
    server.play(say("Checked."))
    screen = styled_terminal()
    screen.send("/review")
    screen.expect("Checked.")
    assert "Check it my way." in server.text() and "severity" not in server.text()


def test_review_for_a_screen_reader(changed, server, terminal):
    server.play(say("No findings."))
    screen = terminal("--screen-reader", ready="Vivace")
    screen.send("/review")
    screen.expect("Reviewing the uncommitted changes").expect("No findings.")


def test_cost_has_the_tokens_and_marks_an_estimate(home, server, styled_terminal):
    prices = {"m": {"inputPerMillionTokens": 2, "outputPerMillionTokens": 10}}
    write(home, {".vivace/settings.json": {"modelPricing": prices}})
    server.play(say("Hi.", prompt=20_000, output=1_000))
    screen = styled_terminal()
    screen.send("hello")
    screen.expect("1 round")
    screen.send("/cost")
    screen.expect("modelPricing")
    assert "Conversation ~$0.05" in words(screen) and "~ marks an estimate" in words(screen)
    assert "20,000 in" in words(screen) and "1,000 out" in words(screen)


def test_cost_without_a_price_says_where_to_set_one(server, styled_terminal):
    server.play(say("Hi.", prompt=20_000, output=1_000))
    screen = styled_terminal()
    screen.send("hello")
    screen.expect("1 round")
    screen.send("/cost")
    screen.expect("modelPricing")
    assert "20,000 in" in words(screen) and "settings.json" in words(screen)
    assert "$0" not in screen.text
