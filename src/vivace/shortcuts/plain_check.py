"""Tells a plain check from one with a variable, flag or target that may make it act."""

import re
from itertools import pairwise
from pathlib import PurePath

from vivace.permissions.shell.parsing import Command, analyse
from vivace.shortcuts.checks import HARMLESS, SCRIPT_RUNNERS, TASK, TASK_RUNNERS

VARIABLE = r"(?s)[A-Za-z_][\w.]*[+:?]?=.*"
# These only say where code is found, or how a check reports.
HARMLESS_VARIABLE = (
    r"(?:CI|V|VERBOSE|DEBUG|TERM|COLUMNS|TZ|LANG|LC_\w+|\w*COLORS?|MYPYPATH|NODE_PATH|CLASSPATH"
    r"|PYTHON(?:PATH|UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|WARNINGS|UTF8|IOENCODING)|GOCACHE"
    r"|PYTEST_DISABLE_PLUGIN_AUTOLOAD|RUST_BACKTRACE|RUST_LOG|CGO_ENABLED|NODE_NO_WARNINGS)=.*"
    r"|\w+_ENV=test"
)
ACTION = (
    r"(?i:push|deploy|publish|upload|install|migrate|apply|commit|update|record|regen(?:erate)?"
    r"|overwrite|accept|fix|live|prod(?:uction)?|staging|eval)"
)
ACTING_FLAG = rf"--?(?!no-)(?:\w+[-.=:])*{ACTION}(?:[-.=:A-Z].*)?"
# These tools take their variables as flags.
PROPERTY_TOOLS = ("mvn", "mvnw", "gradle", "gradlew", "dotnet")
PROPERTY = r"(?:-[DP]|[-/]p(?:roperty)?:|--(?:define|activate-profiles|project-prop)).*"
HARMLESS_PROPERTY = r"-D(?:test=.*|skipTests)"
BUILD_FLAG = r"-[ksqvB]|-j\d*|\d+|--(?:silent|quiet|verbose|offline|no-daemon|stacktrace|jobs=\d+)"


def is_plain_check(line: str) -> bool:
    """Whether a line that is a check adds nothing to it. A doubt costs only a round."""
    return all(map(_is_plain, analyse(line).commands))


def _is_plain(command: Command) -> bool:
    program, *words = command.words or ("",)
    name = PurePath(program).name
    variables = [*command.assignments, *(word for word in words if re.fullmatch(VARIABLE, word))]
    if not all(re.fullmatch(HARMLESS_VARIABLE, variable) for variable in variables):
        return False
    if name in HARMLESS or command.is_transparent:
        return True
    words = [word for word in words if word not in variables]
    if any(re.fullmatch(f"{ACTION}|{ACTING_FLAG}", word) for word in words):
        return False
    if name in PROPERTY_TOOLS:
        properties = (word for word in words if re.fullmatch(PROPERTY, word))
        if not all(re.fullmatch(HARMLESS_PROPERTY, word) for word in properties):
            return False
    if name == "cmake":
        return all(re.fullmatch(f"{TASK}|all", target) for target in _cmake_targets(words))
    return all(re.fullmatch(f"{BUILD_FLAG}|{TASK}", word) for word in _given_to_build(name, words))


def _cmake_targets(words: list[str]) -> list[str]:
    parts = [part for word in words for part in word.split("=", 1)]
    return [value for flag, value in pairwise(parts) if flag in ("-t", "--target", "--")]


def _given_to_build(name: str, words: list[str]) -> list[str]:
    """The words after a project's own build task or script, which may mean anything to it."""
    is_runner = name in (*SCRIPT_RUNNERS, *TASK_RUNNERS, "sh", "bash")
    named = [name, *words] if is_runner else [name]
    at = next((at for at, word in enumerate(named) if "build" in PurePath(word).name), len(words))
    return words[at:]
