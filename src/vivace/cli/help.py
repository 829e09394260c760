"""`vivace help`: the same as --help, for the command or for one subcommand."""

from argparse import SUPPRESS, ArgumentParser

from vivace.cli.flags import main_parser
from vivace.cli.subcommands import SUBCOMMANDS, run_subcommand


def run(parser: ArgumentParser, words: list[str]) -> int:
    parser.add_argument("subcommand", nargs="?", type=str.lower, choices=list(SUBCOMMANDS))
    parser.add_argument("verb", nargs="*", help=SUPPRESS)  # as in `vivace help mcp add`
    if name := parser.parse_args(words).subcommand:
        return run_subcommand(name, ["--help"])
    main_parser().print_help()
    return 0
