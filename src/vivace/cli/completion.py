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
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]}
    local name= flags words places
    [[ $word == = ]] && word=
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}
    COMPREPLY=()
    ((COMP_CWORD > 1)) && name=${COMP_WORDS[1]}
    case $name in
%s
    esac
    words=${places[COMP_CWORD - (${#name} ? 2 : 1)]}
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


def _places(name: str, parser: ArgumentParser) -> list[dict[str, str]]:
    """For each place after `vivace NAME`, the words that may stand there, with descriptions."""
    if name in ("", "help"):
        return [{word: subcommand.about for word, subcommand in SUBCOMMANDS.items()}]
    positionals = (one for one in parser._actions if not one.option_strings)
    return [dict.fromkeys(one.choices or (), "") for one in positionals]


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
    def lines(name: str, parser: ArgumentParser) -> Iterator[str]:
        yield f"{name})" if name else "*) name="
        names = (option for flag in _flags(parser) for option in flag.option_strings)
        yield f"    flags={quote(' '.join(names))}"
        yield f"    places=({' '.join(quote(' '.join(one)) for one in _places(name, parser))})"
        yield "    [[ $word == -* ]] || case $before in"
        for flag in filter(_takes, _flags(parser)):
            reply = {
                "choices": f'COMPREPLY=($(compgen -W {quote(_choices(flag))} -- "$word"))',
                "files": "compopt -o default",
                "folders": "compopt -o dirnames",
                "text": ":",
            }[_takes(flag)]
            yield f"        {'|'.join(flag.option_strings)}) {reply}; return ;;"
        yield "    esac ;;"

    cases = (line for name, parser in parsers.items() for line in lines(name, parser))
    return BASH % "\n".join(f"    {line}" for line in cases)


def _zsh(parsers: Parsers) -> str:
    def specs(name: str, parser: ArgumentParser) -> Iterator[str]:
        for flag in _flags(parser):
            about = _about(flag).replace("[", r"\[").replace("]", r"\]")
            values = {"choices": f"({_choices(flag)})", "files": "_files", "folders": "_files -/"}
            value = f":{flag.dest}:{values.get(_takes(flag), ' ')}" if _takes(flag) else ""
            for option in flag.option_strings:
                equals = "=" if value and option.startswith("--") else ""
                yield f"*{option}{equals}[{about}]{':' * (flag.nargs == '?')}{value}"
        for number, place in enumerate(_places(name, parser), 1):
            words = (f'{word}\\:"{about}"' if about else word for word, about in place.items())
            yield f"{number}:word:(({' '.join(words)}))"
        yield "*:file:_files"

    def case(name: str, parser: ArgumentParser) -> str:
        start = f"{name}) shift words; ((CURRENT--));" if name else "*)"
        arguments = "".join(f" \\\n        {quote(spec)}" for spec in specs(name, parser))
        return f"    {start} _arguments{arguments} ;;"

    return ZSH % "\n".join(case(*pair) for pair in parsers.items())


def _fish(parsers: Parsers) -> str:
    def lines(name: str, parser: ArgumentParser) -> Iterator[str]:
        for before, place in enumerate(_places(name, parser), 2 if name else 1):
            condition = f"__vivace_in {name}; and __vivace_after {before}"
            yield from (
                f"-n '{condition}' -f -a {w} -d {quote(about)}" for w, about in place.items()
            )
        for flag in _flags(parser):
            names = (f"-l {o[2:]}" if o[1] == "-" else f"-s {o[1:]}" for o in flag.option_strings)
            value = {
                "choices": f"-x -a {quote(_choices(flag))}",
                "files": "-r -F",
                "folders": "-x -a '(__fish_complete_directories)'",
                "text": "" if flag.nargs == "?" else "-x",
            }.get(_takes(flag), "")
            yield f"-n '__vivace_in {name}' {' '.join(names)} {value} -d {quote(_about(flag))}"

    rules = (line for name, parser in parsers.items() for line in lines(name, parser))
    return FISH % (" ".join(SUBCOMMANDS), "\n".join(f"complete -c vivace {r}" for r in rules))
