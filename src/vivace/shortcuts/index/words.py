"""Turns code and prompts into the same stems, so that `parseDates` meets "parsing a date"."""

import re
from functools import lru_cache
from itertools import pairwise

MAX_TERMS = 32
MAX_PROMPT_CHARS = 4_000
NAME = r"(?a)\b\w{2,60}\b"
KEY = r"(?=[A-Za-z]*\d[A-Za-z]*\d)[A-Za-z\d]{16}"  # or a hash, and so never stored
PART = r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|(?<!\d)\d{2,4}(?!\d)"
ENDING = r"(?:i[sz]ation|i[sz]ing|i[sz]e[dr]?|ation|ating|ate[d]?|ator|ion|ing|ment|ed|er|or|ly)$"
# A verb that opens a request says what to do, and not where.
VERBS = "add support|add|allow|avoid|change|ensure|handle|remove|update|use"
OPENING_VERB = rf"(?i:(?:^|(?<=[:.,] ))(?:{VERBS}) )"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that say nothing of where to look.
FILLERS = _words("""
    about after again all also an and any are as at be because been before being between but by can
    could did do does doesn doing don each else etc even for from had has have he her here his how
    if in instead into is isn it its just let like ll may me might more most much must my no not now
    of on one only or other our out over re same she should so some still such than that the their
    them then there these they this those to too up us ve very via was wasn we were what when where
    whether which while who why will with without won would you your
    ahead bug bye chore code continue correct correctly done explain feat fine fix fixed fixes
    fixing go good great hello hey hi implement improve issue look looks make morning need needs
    nice ok okay perfect please proceed properly seems something sorry sure tell thank thanks
    think want wrong yes
""")


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """A rough English stem. It need only be the same for the forms of one word."""
    word = re.sub(r"(?<=..)ie[sd]$", "y", word.lower())
    word = re.sub(r"(?<=..[^su])s$", "", word)
    if len(shorter := re.sub(ENDING, "", word)) >= 4 or (
        len(shorter) == 3 and word.endswith(("ed", "ing"))
    ):
        word = shorter
    return re.sub(r"(?<=...)e$|(?<=..([a-z]))\1$", "", word)


def stems(text: str) -> list[str]:
    """The stems of the text's words. A name of several words gives those, and itself as one."""
    return [one for name in re.findall(NAME, text) for one in _stems_of_name(name)]


@lru_cache(maxsize=50_000)
def _stems_of_name(name: str) -> tuple[str, ...]:
    if re.search(KEY, name):
        return ()
    parts = [part for part in re.findall(PART, name) if len(part) > 1]
    whole = ["".join(parts)] if len(parts) > 1 else []
    return tuple(stem(part) for part in (*parts, *whole))


def terms(prompt: str) -> list[str]:
    """The stems of a prompt that are worth searching for, in order."""
    text = re.sub(rf"https?://\S+|#\d+|{OPENING_VERB}", " ", prompt[:MAX_PROMPT_CHARS])
    names = [name for name in re.findall(NAME, text) if name.lower() not in FILLERS]
    return list(dict.fromkeys(stems(" ".join(names))))[:MAX_TERMS]


def compounds(prompt: str) -> list[str]:
    """Each pair of neighbouring words as one stem: "progress bar" may mean `ProgressBar`."""
    words = re.findall(r"[A-Za-z]+", prompt[:MAX_PROMPT_CHARS])
    return list(dict.fromkeys(stem(a + b) for a, b in pairwise(words)))[:MAX_TERMS]
