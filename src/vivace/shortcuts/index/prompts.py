"""Decides whether a prompt may describe code, from its words alone."""

import re

from vivace.shortcuts.index.words import stems, terms
from vivace.shortcuts.intent import classify

# Work on the project as a whole, which needs no particular code.
CHORES = """
    add amend branch build bump change check commit dependency diff error everything fail failure
    git lint main master merge message origin pass pr project pull push rebase release repo
    repository review run stage stash status suite summarize summary tag test try undo upgrade
    version warning whatever work write
"""
GENERAL_QUESTION = r"(?i)\s*(?:what|who)(?: is|['’]s) an? "
MAX_OTHER_TERMS = 2  # in a prompt about the uncommitted changes


def is_chore_or_chat(prompt: str) -> bool:
    intent = classify(prompt)
    if intent.is_plain or intent.asks_for_more or re.match(GENERAL_QUESTION, prompt):
        return True
    if intent.language != "en" and not prompt.isascii():
        return intent.is_about_changes
    others = set(terms(prompt)) - set(stems(CHORES))
    is_about_changes = intent.is_about_changes or re.match(r"(?i)\W*(?:commit|push)\b", prompt)
    return len(others) <= (MAX_OTHER_TERMS if is_about_changes else 0)
