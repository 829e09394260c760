"""Recognises the prompts that are not about the project, so that nothing is attached to them."""

import re

MAX_CHARS = 2_000  # of small talk
SMALL_TALK = (
    r"(?:\W|hi|hello|hey|yo|there|good (?:morning|afternoon|evening|night)|thanks?|you|thx|a lot"
    r"|cheers|bye|goodbye|ok|okay|great|nice|cool|how are|who are|vivace|hola|bonjour|hallo"
    r"|你好|您好|嗨|早上好|晚上好|在吗|谢谢|多谢|再见|好的|你是谁|[啊呀你])*+"
)
GENERAL_QUESTION = r"(?i)\s*(?:what|who)(?: is|['’]s) an? "
THIS_PROJECT = r"(?i)\b(?:this|these|here|our|my|we|the|project|repo\w*)\b"


def is_small_talk(prompt: str) -> bool:
    return len(prompt) <= MAX_CHARS and bool(re.fullmatch(SMALL_TALK, prompt.lower()))


def is_general_question(prompt: str) -> bool:
    """Whether it is like "What is a closure?", with no word that points at the project."""
    return bool(re.match(GENERAL_QUESTION, prompt)) and not re.search(THIS_PROJECT, prompt)
