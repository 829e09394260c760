"""Rewrites the flag spellings that Qwen Code accepts into the one that argparse reads."""

import re
from argparse import Action, ArgumentParser, ArgumentTypeError, _ExtendAction
from collections import deque

from vivace.core.errors import VivaceError

# Qwen Code's flags that Vivace ignores, without a notice and with one. "=" means it takes a value.
SILENT = {"--channel": "=", "--experimental-skills": "", "--restore-ask-user-question": ""}
IGNORED = {
    "--openai-logging": "",
    "--openai-logging-dir": "=",
    "--output-style": "=",
    "--sandbox-image": "=",
}
LACKING = SILENT | IGNORED
UNIT_S = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}


class FlagNormalizer:
    """Normalises `--camelCase`, `--no-flag`, `--flag=false`, `--flag true` and `--list a b`."""

    def __init__(self, parser: ArgumentParser, words: list[str]) -> None:
        self.words: list[str] = []
        self.notices: list[str] = []
        self._known = parser._option_string_actions
        self._rest = deque(words)
        while self._rest and self._rest[0] != "--":
            self._add_word(self._rest.popleft())
        self.literal = [*self._rest][1:]  # what follows `--` is never a flag

    def _add_word(self, word: str) -> None:
        written, equals, text = word.partition("=")
        if not is_flag(word):
            self.words.append(word)
            return
        name, value = self._kebab_case(written), text if equals else None
        if name.startswith("--no-") and self._is_switch(positive := f"--{name[5:]}"):
            name, value = positive, "false"
        if self._is_switch(name):
            self._add_switch(name, self._boolean_value(name, value))
        elif action := self._known.get(name):
            self._add_values(name, action, value)
        elif name in LACKING:
            if value is None and self._has_value():
                self._rest.popleft()
            self._note_ignored(name)
        else:
            self.words.append(word)

    def _kebab_case(self, written: str) -> str:
        if not written.startswith("--"):
            return written
        return re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", written)

    def _is_switch(self, name: str) -> bool:
        action = self._known.get(name)
        return action.nargs == 0 if action else LACKING.get(name) == ""

    def _has_value(self) -> bool:
        return bool(self._rest) and self._rest[0] != "--" and not is_flag(self._rest[0])

    def _boolean_value(self, name: str, value: str | None) -> bool:
        if value is None and self._rest and self._rest[0] in ("true", "false"):
            value = self._rest.popleft()
        if value is not None and value.lower() not in ("true", "false"):
            raise VivaceError(f"{name} takes true or false, not {value!r}.")
        return value is None or value.lower() == "true"

    def _add_switch(self, name: str, is_on: bool) -> None:
        action = self._known.get(name)
        if action is None:
            if is_on:
                self._note_ignored(name)
        elif is_on:
            self.words.append(name)
        else:
            self.words = [word for word in self.words if word not in action.option_strings]
            self.words += [word for word in action.option_strings[1:] if word.startswith("--no-")]

    def _add_values(self, name: str, action: Action, value: str | None) -> None:
        values = [] if value is None else [value]
        while self._has_value() and (not values or isinstance(action, _ExtendAction)):
            values.append(self._rest.popleft())
        self.words += [f"{action.option_strings[-1]}={value}" for value in values] or [name]

    def _note_ignored(self, name: str) -> None:
        if name in IGNORED:
            self.notices.append(f"Vivace has no {name}, and goes on without it.")


def is_flag(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z][\w-]*(=|$)", word))


def about_unknown(parser: ArgumentParser, unknown: list[str]) -> str:
    """Names the words that a parser had no use for, and the flag nearest to the first flag."""
    from difflib import get_close_matches

    message = f"unrecognized arguments: {' '.join(unknown)}"
    flag = next(filter(is_flag, unknown), "").partition("=")[0].lstrip("-").lower()
    known = [name[2:] for name in parser._option_string_actions if name.startswith("--")]
    longer = [name for name in known if len(flag) > 2 and flag in name]
    nearest = get_close_matches(flag, known, 1, 0.8) or get_close_matches(flag, longer, 1, 0)
    nearest = nearest or get_close_matches(flag, known, 1, 0.7)
    return f"{message} (did you mean --{nearest[0]}?)" if nearest else message


def items(text: str) -> list[str]:
    """Splits at commas, but not at those inside a rule's brackets."""
    found, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth <= 0:
            found.append("")
        else:
            found[-1] += character
    return [item.strip() for item in found if item.strip()]


def count(text: str) -> int:
    if (number := int(text)) < -1:
        raise ArgumentTypeError("takes a count from 0 up, or -1 for no cap")
    return number


def amount(text: str) -> float:
    found = re.fullmatch(r"\$?(\d{0,9}\.?\d{1,9})", text.strip())
    if not found or not float(found[1]):
        raise ArgumentTypeError("takes an amount of dollars above 0, such as 2 or 0.50")
    return float(found[1])


def seconds(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*(ms|s|m|h|)", text.strip().lower())
    if not found or (total := float(found[1]) * UNIT_S[found[2]]) < 1:
        raise ArgumentTypeError("takes a time of a second or more, such as 90, 30s, 5m or 1.5h")
    return total
