"""Words a turn's closing line, which claims only the rounds that were surely left out."""

from vivace.core.events import FINAL_SHORTCUTS, TurnEnded
from vivace.core.spending import Spending
from vivace.core.text import counted
from vivace.frontends.terminal.text import lines

NOTABLE_SAVING_S = 0.1
SHORT_NAMES = {"skipRound": "skip"}


def closing_line(end: TurnEnded, spending: Spending, *, was_summary: bool) -> str:
    facts = [lines.duration(end.seconds), counted(end.rounds, "round")]
    if end.outcome in ("cancelled", "declined"):
        facts.insert(0, "Summary dropped" if was_summary else "Stopped")
    if spending.has_price:
        facts.append(spending.text)
    if spending.priority:
        facts.append("priority")
    # A model might not have run a check again, but it always has to answer.
    sure = [claim for claim in end.savings if claim.name in FINAL_SHORTCUTS]
    if (saved_s := sum(claim.saved_s for claim in sure)) >= NOTABLE_SAVING_S:
        names = dict.fromkeys(SHORT_NAMES.get(claim.name, claim.name) for claim in sure)
        facts.append(f"about {lines.duration(saved_s)} saved ({', '.join(names)})")
    if end.can_be_summarized:
        facts.append("Enter for a summary")
    return " · ".join(facts)
