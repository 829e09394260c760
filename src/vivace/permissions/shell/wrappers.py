"""Programs that run another command, and where in their arguments that command is."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from vivace.permissions.shell.options import Arguments
from vivace.permissions.shell.words import UNKNOWN, Word


class Wrapper(Struct, frozen=True):
    """How to find the command in the arguments of a program such as `sudo`."""

    options: str = ""
    own_operands: int = 0  # before the command
    is_transparent: bool = False  # it adds nothing to what the command can do


WRAPPERS = {
    "builtin": Wrapper(is_transparent=True),
    "busybox": Wrapper(),
    "caffeinate": Wrapper("-dimsu -tw="),
    "command": Wrapper("-pvV", is_transparent=True),
    "doas": Wrapper("-n -u="),
    "env": Wrapper("-i -u= --ignore-environment --unset="),
    "exec": Wrapper("-cl -a="),
    "flock": Wrapper("-nosux -wE=", 1),
    "ionice": Wrapper("-t -cn="),
    "nice": Wrapper("-n= --adjustment=", is_transparent=True),
    "nohup": Wrapper(),
    "setsid": Wrapper("-cfw --fork --wait"),
    "stdbuf": Wrapper("-ioe=", is_transparent=True),
    "strace": Wrapper("-cftT -eos="),
    "sudo": Wrapper("-AbEHknPS -gpu= --group= --user= --preserve-env --non-interactive"),
    "taskset": Wrapper("-ac", 1),
    "time": Wrapper("-pv -f=", is_transparent=True),
    "timeout": Wrapper(
        "-v -ks= --foreground --preserve-status --kill-after= --signal=", 1, is_transparent=True
    ),
    "xargs": Wrapper(
        "-oprtx -adEILnPs= -il? --null --no-run-if-empty --delimiter= --max-args= --max-procs="
    ),
}
SHELLS = ("ash", "bash", "dash", "fish", "ksh", "sh", "zsh")
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")

Inner = Sequence[Word] | str  # a command's words, or a line for a shell


def unwrap(words: Sequence[Word]) -> tuple[list[Inner], bool]:
    """Returns the commands that this command runs, and whether that is all it does."""
    name, rest = words[0].text.rpartition("/")[2], words[1:]
    if name in WRAPPERS:
        inner = _wrapped(name, rest)
        is_bare = name == words[0].text and inner != [UNKNOWN]
        is_transparent = bool(inner) and is_bare and WRAPPERS[name].is_transparent
        return [inner] if inner else [], is_transparent
    if name in SHELLS:
        return _scripts(rest), False
    if name == "find":
        return _find_actions(rest), False
    if name == "eval":
        return [_line(rest)], False
    if name == "watch":
        return [_line(Arguments(rest, "-n= --interval=", stops=True).operands)], False
    if name == "trap":
        return [_line(Arguments(rest, "", stops=True).operands[:1])], False
    if name == "su":
        return [_line(Arguments(rest, "-c= --command=").values("-c --command") or [UNKNOWN])], False
    return [], False


def _wrapped(name: str, words: Sequence[Word]) -> list[Word]:
    wrapper = WRAPPERS[name]
    arguments = Arguments(words, wrapper.options, stops=True)
    own = arguments.operands[: wrapper.own_operands]
    inner = arguments.operands[wrapper.own_operands :]
    if name == "command" and arguments.has("-v -V"):
        return []
    is_sure = arguments.is_understood and all(word.is_literal for word in own)
    if not is_sure or (inner and inner[0].text.startswith("-")):
        return [UNKNOWN]
    if name != "xargs" or not inner:
        return inner
    marks = [value.text or "{}" for value in arguments.values("-I -i")]
    return _with_placeholder(inner, marks[-1]) if marks else [*inner, UNKNOWN]


def _scripts(words: Sequence[Word]) -> list[Inner]:
    words = [Word(f"-{w.text[1:]}") if w.text.startswith("+") else w for w in words]
    arguments = Arguments(words, "-oO= --rcfile= --init-file=", stops=True)
    first = arguments.operands[:1]
    if arguments.has("-c"):
        return [_line(first)]
    if arguments.has("--version --help"):
        return []
    is_file = first and first[0].is_literal and first[0].text not in ("-", "/dev/stdin")
    return [] if is_file and not arguments.has("-s") else [[UNKNOWN]]


def _find_actions(words: Sequence[Word]) -> list[Inner]:
    rest = iter(words)
    actions = (
        list(takewhile(lambda w: w.text not in (";", "+"), rest))
        for word in rest
        if word.text in FIND_ACTIONS
    )
    return [_with_placeholder(action, "{}") for action in actions if action]


def _with_placeholder(words: Sequence[Word], mark: str) -> list[Word]:
    return [Word(w.text, w.source, is_computed=True) if mark in w.text else w for w in words]


def _line(words: Sequence[Word]) -> Inner:
    is_literal = all(word.is_literal for word in words)
    return " ".join(word.text for word in words) if is_literal else [UNKNOWN]
