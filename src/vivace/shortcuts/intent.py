"""Classifies what a prompt asks for, from its words alone.

A plain query may be answered by a tool's raw output, so a prompt is plain only if all of it fits a
known shape. A false negative costs a round; a false positive loses part of the request.
"""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from vivace.shortcuts import intent_words as known

Label = Literal["query", "action", "analysis", "unknown"]
Language = Literal["en", "zh", "other"]

MAX_QUERY_CHARS = 300
END_CHARS = 10_000  # how much of each end of a long prompt is read; the request is at one of them

_HAN = r"[\u4e00-\u9fff]"
_CODE = r"(?s:```.*?```)|`[^`\n]+`"
# Chinese has no spaces, so its characters belong to a name only where they fill a whole part of it.
_WORD = (
    r"(?:\\ |[0-9A-Za-z_À-ɏ./\\~*@+:-]"
    rf"|(?<=[/@\"'`“]){_HAN}+(?=/)|(?<=[ /@\"'`“]){_HAN}+(?=\.[a-z]))+(?:\(\))?"
)


class Intent(Struct, frozen=True):
    label: Label
    has_action_word: bool
    has_analysis_word: bool
    is_plain: bool  # a bare what, which, list or show request
    is_display: bool  # plain, and only asks to see named files
    is_bare_display: bool  # nothing but a verb and one whole file
    paths: tuple[str, ...]
    identifiers: tuple[str, ...]
    is_about_changes: bool  # the uncommitted ones
    language: Language
    asks_for_more: bool


class _Reading(Struct):
    """The result of applying one language's rules to a sentence."""

    has_action_word: bool
    has_analysis_word: bool
    is_one_question: bool
    is_plain: bool
    is_display: bool
    is_bare_display: bool


@lru_cache(maxsize=32)
def classify(prompt: str) -> Intent:
    if is_cut := len(prompt) > 2 * END_CHARS:
        prompt = f"{prompt[:END_CHARS]}\n{prompt[-END_CHARS:]}"
    names = _Names()
    text = names.mask(prompt.strip())
    language = _language(text)
    is_short = len(prompt) <= MAX_QUERY_CHARS
    sentence = _sentence(text, language) if is_short else text
    reading = _read_chinese(sentence) if language == "zh" else _read_english(sentence)
    if language == "zh" and re.search(known.ZH_REVIEW, text):
        reading.has_analysis_word |= reading.is_display
    asks_for_more = bool(re.fullmatch(known.MORE, sentence))
    label = _label(reading, may_be_query=is_short and language != "other" and not asks_for_more)
    is_query = label == "query"
    is_display = is_query and reading.is_display
    is_one_whole_file = len(names.paths) == 1 and not re.search(r":\d", names.paths[0])
    return Intent(
        label=label,
        has_action_word=reading.has_action_word or is_cut,  # what was not read may have one
        has_analysis_word=reading.has_analysis_word,
        is_plain=is_display or (is_query and reading.is_plain),
        is_display=is_display,
        is_bare_display=is_display and reading.is_bare_display and is_one_whole_file,
        paths=tuple(dict.fromkeys(names.paths)),
        identifiers=tuple(dict.fromkeys([*names.identifiers, *_named_code(prompt)])),
        is_about_changes=bool(re.search(known.ABOUT_CHANGES, text)),
        language=language,
        asks_for_more=asks_for_more,
    )


def _label(reading: _Reading, may_be_query: bool) -> Label:
    if reading.has_action_word:
        return "action"
    if reading.has_analysis_word:
        return "analysis"
    return "query" if may_be_query and reading.is_one_question else "unknown"


class _Names:
    """Collects a prompt's paths and identifiers, so that the words inside them don't count."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.identifiers: list[str] = []

    def mask(self, prompt: str) -> str:
        """The prompt in lower case, with FILE, PATH or CODE for each name."""
        parts = re.split(f"({_CODE}|{_WORD})", prompt)
        return "".join(self._part(p) if i % 2 else p.lower() for i, p in enumerate(parts))

    def _part(self, part: str) -> str:
        if not part.startswith("`"):
            return self._word(part)
        code = part.strip("`")
        words = re.findall(_WORD, f" {code}")
        masks = [self._word(word, is_code=word == code) for word in words]
        return masks[0] if words == [code] and masks[0].isupper() else "CODE"

    def _word(self, word: str, is_code: bool = False) -> str:
        bare = word.rstrip(".:")
        name = bare.removeprefix("@").replace("\\ ", " ")
        if mask := _path_mask(name):
            self.paths.append(name)
        elif identifier := _identifier(name, is_code):
            self.identifiers.append(identifier)
            mask = "CODE"
        return mask + word[len(bare) :] if mask else word.lower()


def _path_mask(name: str) -> str:
    """FILE for what is surely a file, PATH for what may be a folder or a pattern, or nothing."""
    parts = re.split(r"[/\\]", re.sub(r"(?::\d+(?:-\d+)?){1,2}$", "", name))
    base = parts[-1]
    if "://" in name or "@" in base or name.endswith(")") or not re.search(r"[^\W\d]", name):
        return ""
    if _is_file_name(base):
        return "PATH" if "*" in name else "FILE"
    is_either_or = all(part.lower() in known.ENGLISH for part in parts)  # "and/or", "add/remove"
    return "" if len(parts) == 1 or is_either_or else "PATH"


def _is_file_name(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(
        (stem and extension.lower() in known.EXTENSIONS)
        or re.fullmatch(r"\.[a-z][\w.-]+", name)
        or {name, name.partition(".")[0].lower()} & known.FILE_NAMES
    )


def _identifier(name: str, is_code: bool) -> str:
    parts = re.split(r"\.|::", name.removesuffix("()"))
    last = parts[-1]
    if not all(part.isidentifier() and part.isascii() for part in parts):
        return ""
    is_member = len(parts) > 1 and len(last) > 2 and last not in known.DOMAINS
    has_shape = re.search(r"[^_]_|_[^_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}", last)
    return last if is_code or is_member or has_shape or name.endswith("()") else ""


def _named_code(prompt: str) -> list[str]:
    words = map("".join, re.findall(known.NAMED_CODE, prompt))
    return [word for word in words if word.isidentifier() and word not in known.VAGUE]


def _language(text: str) -> Language:
    rest, han = re.subn(_HAN, " ", text)
    if any(letter.isalpha() and not letter.isascii() for letter in set(rest)):
        return "other"
    if han:
        patterns = (known.ZH_MARKS, known.ZH_ACTIONS, known.ZH_ANALYSIS, known.ZH_CUE)
        return "zh" if any(re.search(pattern, text) for pattern in patterns) else "other"
    words = set(re.findall(r"[a-z]+", text))
    english, foreign = len(words & known.ENGLISH), len(words & known.FOREIGN)
    # A long English prompt may hold a stray "die" or "es".
    return "en" if not words or english > 4 * foreign else "other"


def _sentence(text: str, language: Language) -> str:
    """Normalizes a request: drops polite words and end punctuation, and merges file lists."""
    text = text.translate(str.maketrans("，？！。’\t", ",?!.' ")).rstrip("?!. ")
    text = re.sub(r"[\"'“‘「](FILE|PATH|CODE)[\"'”」]", r"\1", text)
    if language == "zh":
        text = re.sub(known.ZH_POLITE, "", re.sub(r"(?<![a-z]) | (?![a-z])", "", text))
        return re.sub(r"FILE(?:[、,和与]FILE)+", "FILE", text)
    text = re.sub(known.EN_POLITE, "", re.sub(" +", " ", text))
    text = re.sub(r"^(what|where|who|when)'?s ", r"\1 is ", text)
    return re.sub(r"FILE(?:,? (?:and )?FILE)+", "FILE", text)


def _read_english(sentence: str) -> _Reading:
    words = re.findall(r"[a-z]+|[A-Z]+", sentence)
    is_one_question = bool(
        re.match(known.EN_CUE, sentence)
        and re.fullmatch(r"(?:[\w '\"]|\b-\b)+", sentence)
        and known.JOINERS.isdisjoint(words)
        and not re.search(known.EN_REQUEST, sentence)
    )
    is_plain = is_one_question and _is_plain(re.sub(known.EN_NOW, "", sentence))
    if not is_plain and re.match(known.EN_BARE_VERB, sentence):
        is_one_question &= any(map(str.isupper, words)) or _is_thing(words[-1])
    verbs = {
        word
        for before, word in zip(["", *words], words, strict=False)
        if not (is_one_question and before in known.DETERMINERS and word in known.ACTIONS_OR_NOUNS)
    }
    return _Reading(
        has_action_word=not is_plain and not known.ACTIONS.isdisjoint(verbs),
        has_analysis_word=bool(known.ANALYSIS & verbs or re.search(known.EN_HOW, sentence)),
        is_one_question=is_one_question,
        is_plain=is_plain,
        is_display=bool(re.fullmatch(known.EN_DISPLAY, sentence)),
        is_bare_display=bool(re.fullmatch(known.EN_BARE_DISPLAY, sentence)),
    )


def _is_plain(sentence: str) -> bool:
    asks_for_state = bool(re.fullmatch(known.EN_PLAIN_STATE, sentence))
    return asks_for_state or any(_fits(shape, sentence) for shape in known.EN_PLAIN)


def _fits(shape: str, sentence: str) -> bool:
    """Whether the sentence has this shape, and asks for a kind of thing with no filter on it."""
    match = re.fullmatch(shape, sentence)
    if not match:
        return False
    *qualifiers, noun = match["thing"].split()
    if not known.QUALIFIERS.issuperset(qualifiers):
        return False
    if qualifiers and noun in known.ACTIONS:  # "show file change" may hide a second verb
        return False
    if _is_thing(noun):
        return True
    is_plural = re.fullmatch(r"[a-z]{2,}[^isu]s", noun)
    return bool(match["frame"] and is_plural) and noun not in known.JUDGEMENTS


def _is_thing(noun: str) -> bool:
    return not known.THINGS.isdisjoint((noun, noun.removesuffix("s"), noun.removesuffix("es")))


def _read_chinese(sentence: str) -> _Reading:
    is_one_question = bool(
        sentence.replace(" ", "").isalnum()
        and re.search(known.ZH_CUE, sentence)
        and not re.search(f"{known.ZH_JOINERS}|{known.ZH_REQUEST}", sentence)
    )
    is_plain = is_one_question and bool(re.fullmatch(known.ZH_PLAIN, sentence))
    verbs = re.sub(known.ZH_NOUNS, " ", sentence) if is_one_question else sentence
    english = _read_english(verbs)
    has_action_word = english.has_action_word or bool(re.search(known.ZH_ACTIONS, verbs))
    return _Reading(
        has_action_word=has_action_word and not is_plain,
        has_analysis_word=english.has_analysis_word or bool(re.search(known.ZH_ANALYSIS, verbs)),
        is_one_question=is_one_question,
        is_plain=is_plain,
        is_display=bool(re.fullmatch(known.ZH_DISPLAY, sentence)),
        is_bare_display=bool(re.fullmatch(known.ZH_BARE_DISPLAY, sentence)),
    )
