"""Decides whether a prompt may describe code, from its words alone."""

import re

from vivace.shortcuts.index.words import stems, terms
from vivace.shortcuts.intent import classify
from vivace.shortcuts.small_talk import is_general_question, is_small_talk

# Work on the project as a whole, which needs no particular code.
CHORES = """
    add amend branch broke broken build bump change check ci commit dependency diff error
    everything fail failure fix git green last latest lint main master merge message origin pass
    pipeline pr project pull push rebase red release repo repository review run stage stash status
    suite summarize summary tag test try undo upgrade version warning whatever work write
"""
MAX_OTHER_TERMS = 2  # in a prompt about the uncommitted changes
POINTS_BACK = (
    r"(?i)^\W*(?:\w+\W+){0,5}(?:this|that|it|these|those|them|there|again|still|instead)\b"
)


def is_chore_or_chat(prompt: str) -> bool:
    if is_small_talk(prompt) or is_general_question(prompt):
        return True
    intent = classify(prompt)
    if intent.is_plain or intent.asks_for_more:
        return True
    if intent.language != "en" and not prompt.isascii():
        return intent.is_about_changes
    others = set(terms(prompt)) - set(stems(CHORES))
    is_about_changes = intent.is_about_changes or re.match(r"(?i)\W*(?:commit|push)\b", prompt)
    return len(others) <= (MAX_OTHER_TERMS if is_about_changes else 0)


def refers_back(prompt: str) -> bool:
    """Whether a later prompt, such as "make it shorter", seems to be about what went before."""
    return len(terms(prompt)) == 1 or bool(re.search(POINTS_BACK, prompt))
