"""`vivace completion`: a shell's Tab completion, written from the parsers themselves."""

from argparse import SUPPRESS, Action, ArgumentParser
from collections.abc import Iterator
from contextlib import suppress
from shlex import quote
from typing import NoReturn

from vivace.cli.flags import main_parser
from vivace.cli.subcommands import SHELLS, SUBCOMMANDS, SubcommandParser, run_subcommand

Parsers = dict[str, ArgumentParser]  # by subcommand; the command's own is under ""
EPILOG = """To install it, run one of these, and open a new shell:
  bash  echo 'eval "$(vivace completion bash)"' >> ~/.bashrc
  zsh   echo 'eval "$(vivace completion zsh)"' >> ~/.zshrc
  fish  echo 'vivace completion fish | source' >> ~/.config/fish/config.fish"""

BASH = """\
_vivace() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} name= flags= words=
    [[ $word == = ]] && word=
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}
    COMPREPLY=()
    ((COMP_CWORD > 1)) && name=${COMP_WORDS[1]}
    case $name in
%s
    esac
    ((COMP_CWORD > (${#name} ? 2 : 1))) && words=
    [[ $word == -* ]] && words=$flags
    COMPREPLY=($(compgen -W "$words" -- "$word"))
    ((${#COMPREPLY[@]})) || compopt -o default
}
complete -F _vivace vivace"""
ZSH = """\
#compdef vivace
_vivace() {
    local name=
    ((CURRENT > 2)) && name=$words[2]
    case $name in
%s
    esac
}
if [[ $funcstack[1] == _vivace ]]; then
    _vivace "$@"
else
    (($+functions[compdef])) || { autoload -Uz compinit && compinit }
    compdef _vivace vivace
fi"""
FISH = """\
function __vivace_in
    set -l words (commandline -opc) ''
    contains -- $words[2] %s; or set words[2] ''
    test "$words[2]" = "$argv[1]"
end
function __vivace_after
    test (count (commandline -opc)) -eq $argv[1]
end
complete -c vivace -e
%s"""


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.epilog = EPILOG
    parser.add_argument("shell", choices=SHELLS)
    shell = parser.parse_args(words).shell
    parsers = {name: _parser_of(name) for name in SUBCOMMANDS} | {"": main_parser()}
    print({"bash": _bash, "zsh": _zsh, "fish": _fish}[shell](parsers))
    return 0


class _DefinedError(Exception):
    """Stops a subcommand once it has defined its flags."""


class _UnusedParser(SubcommandParser):
    def parse_known_args(self, *_: object) -> NoReturn:  # type: ignore[override]
        raise _DefinedError


def _parser_of(name: str) -> ArgumentParser:
    parser = _UnusedParser(name)
    with suppress(_DefinedError):
        run_subcommand(name, [], parser)
    return parser


def _flags(parser: ArgumentParser) -> list[Action]:
    return [flag for flag in parser._actions if flag.option_strings and flag.help != SUPPRESS]


def _first_words(name: str) -> dict[str, str]:
    """The words that may come first after `vivace NAME`, each with its description."""
    if name in ("", "help"):
        return {word: subcommand.about for word, subcommand in SUBCOMMANDS.items()}
    return dict.fromkeys(SUBCOMMANDS[name].arguments, "")


def _takes(flag: Action) -> str:
    """What the value of a flag is: "choices", "files", "folders", "text", or "" with none."""
    if flag.nargs == 0:
        return ""
    if flag.choices:
        return "choices"
    if "DIR" in str(flag.metavar):
        return "folders"
    return "files" if "FILE" in str(flag.metavar) or flag.dest.endswith("local") else "text"


def _choices(flag: Action) -> str:
    return " ".join(flag.choices or ())


def _about(flag: Action) -> str:
    return (flag.help or "") % vars(flag)


def _bash(parsers: Parsers) -> str:
    def lines(name: str, flags: list[Action]) -> Iterator[str]:
        yield f"{name})" if name else "*) name="
        yield f"    flags={quote(' '.join(o for flag in flags for o in flag.option_strings))}"
        yield f"    words={quote(' '.join(_first_words(name)))}"
        yield "    [[ $word == -* ]] || case $before in"
        for flag in filter(_takes, flags):
            reply = {
                "choices": f'COMPREPLY=($(compgen -W {quote(_choices(flag))} -- "$word"))',
                "files": "compopt -o default",
                "folders": "compopt -o dirnames",
                "text": ":",
            }[_takes(flag)]
            yield f"        {'|'.join(flag.option_strings)}) {reply}; return ;;"
        yield "    esac ;;"

    cases = (line for name, parser in parsers.items() for line in lines(name, _flags(parser)))
    return BASH % "\n".join(f"    {line}" for line in cases)


def _zsh(parsers: Parsers) -> str:
    def specs(name: str, flags: list[Action]) -> Iterator[str]:
        for flag in flags:
            about = _about(flag).replace("[", r"\[").replace("]", r"\]")
            values = {"choices": f"({_choices(flag)})", "files": "_files", "folders": "_files -/"}
            value = f":{flag.dest}:{values.get(_takes(flag), ' ')}" if _takes(flag) else ""
            for option in flag.option_strings:
                equals = "=" if value and option.startswith("--") else ""
                yield f"*{option}{equals}[{about}]{':' * (flag.nargs == '?')}{value}"
        words = (f'{w}\\:"{about}"' if about else w for w, about in _first_words(name).items())
        yield f"1:word:(({' '.join(words)}))"
        yield "*:file:_files"

    def case(name: str, parser: ArgumentParser) -> str:
        start = f"{name}) shift words; ((CURRENT--));" if name else "*)"
        arguments = "".join(f" \\\n        {quote(spec)}" for spec in specs(name, _flags(parser)))
        return f"    {start} _arguments{arguments} ;;"

    return ZSH % "\n".join(case(*pair) for pair in parsers.items())


def _fish(parsers: Parsers) -> str:
    def lines(name: str, flags: list[Action]) -> Iterator[str]:
        for word, about in _first_words(name).items():
            place = f"__vivace_in {name}; and __vivace_after {2 if name else 1}"
            yield f"-n '{place}' -f -a {word} -d {quote(about)}"
        for flag in flags:
            names = (f"-l {o[2:]}" if o[1] == "-" else f"-s {o[1:]}" for o in flag.option_strings)
            value = {
                "choices": f"-x -a {quote(_choices(flag))}",
                "files": "-r -F",
                "folders": "-x -a '(__fish_complete_directories)'",
                "text": "" if flag.nargs == "?" else "-x",
            }.get(_takes(flag), "")
            yield f"-n '__vivace_in {name}' {' '.join(names)} {value} -d {quote(_about(flag))}"

    rules = (line for name, parser in parsers.items() for line in lines(name, _flags(parser)))
    return FISH % (" ".join(SUBCOMMANDS), "\n".join(f"complete -c vivace {r}" for r in rules))
