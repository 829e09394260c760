"""Judges from a prompt's words how much of the briefing it needs."""

import re

from vivace.shortcuts.intent import classify
from vivace.shortcuts.small_talk import is_general_question, is_small_talk

MAX_CHARS = 2_000  # that are read
_POLITE = r"(?:(?:please|now|just|ok|okay|so|let'?s|(?:can|could|would) you|go ahead and)\W+)*"
_CLAUSE = rf"(?:^|[.,;!\n] *|\b(?:and|then) ){_POLITE}"
_THIS = (
    r"(?: *(?:$|[.,;!?\n])| (?:this|that|it|these|them|all|everything|what|my|and|with|please)\b)"
)
WORK_IN_HAND = (
    rf"{_CLAUSE}(?:git )?(?:commit|amend|stage|(?:code[ -])?review){_THIS}"
    rf"|{_CLAUSE}(?:commit|stage|amend) (?:the|only|just|to|as|in)\b"
    rf"|{_CLAUSE}(?:make|create|do|open|write) (?:an? |the )?(?:git )?(?:commit|pr|pull request)\b"
    rf"|^{_POLITE}(?:re-?)?run (?:all )?(?:the |my )?(?:unit )?(?:tests?|checks|lint(?:er)?)\b"
    r"|\b(?:resolve|fix) (?:the |these |this )?(?:merge )?conflicts?\b(?! between)"
    r"|(?:^|[，。并再后我请 ])(?:提交|commit|审查|评审|review) ?"
    r"(?:$|[，。吧并]|一下|代码|这|改动|修改|更改)"
    r"|(?:跑|运行|执行)(?:一?下|一遍)?(?:单元)?测试|解决(?:合并)?冲突|提交(?:信息|说明)"
)


def needs_nothing(prompt: str) -> bool:
    """Whether it is a greeting or a general question, or only asks to see files."""
    return is_small_talk(prompt) or is_general_question(prompt) or classify(prompt).is_display


def is_about_work_in_hand(prompt: str) -> bool:
    """Whether the uncommitted changes are its subject, as in "commit this" or "run the tests"."""
    found = re.search(WORK_IN_HAND, prompt[:MAX_CHARS].strip().lower())
    return bool(found) or classify(prompt).is_about_changes
