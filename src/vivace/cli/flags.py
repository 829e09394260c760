"""Defines the command-line flags, which match Qwen Code's, and the settings that they set."""

import argparse
from itertools import takewhile
from typing import NoReturn

from vivace.cli.subcommands import DEBUG, DEBUG_HELP, MCP_VERBS, SUBCOMMANDS
from vivace.config.flag_forms import (
    FlagNormalizer,
    about_unknown,
    amount,
    count,
    is_flag,
    items,
    seconds,
)
from vivace.core.errors import VivaceError
from vivace.core.version import __version__

MODES = ("plan", "default", "auto-edit", "auto", "yolo")
BARE_TOOLS = ["read_file", "edit", "run_shell_command"]
# A flag's name, and the setting that it sets.
SETTINGS = {
    "approval_mode": "tools.approvalMode",
    "allowed_tools": "permissions.allow",
    "exclude_tools": "permissions.deny",
    "core_tools": "tools.core",
    "include_directories": "context.includeDirectories",
    "max_session_turns": "model.maxSessionTurns",
    "max_subagent_depth": "model.maxSubagentDepth",
    "max_cost": "model.maxCostUsd",
    "max_tool_calls": "model.maxToolCalls",
    "max_wall_time": "model.maxWallTimeSeconds",
    "fallback_model": "modelFallbacks",
    "output_format": "output.format",
    "json_file": "dualOutput.jsonFile",
    "input_file": "dualOutput.inputFile",
    "disabled_slash_commands": "slashCommands.disabled",
    "proxy": "proxy",
    "experimental_lsp": "lsp.enabled",
    "sandbox": "tools.sandbox",
    "telemetry": "telemetry.enabled",
    "telemetry_target": "telemetry.target",
    "telemetry_otlp_endpoint": "telemetry.otlpEndpoint",
    "telemetry_otlp_protocol": "telemetry.otlpProtocol",
    "telemetry_log_prompts": "telemetry.logPrompts",
    "telemetry_outfile": "telemetry.outfile",
    "chat_recording": "general.chatRecording",
}
QWEN_SUBCOMMANDS = "auth board channel extensions hooks review sandbox serve sessions update"
DESCRIPTION = """Vivace is a coding agent for the terminal.

  vivace                      start a conversation in this folder
  vivace "fix the tax test"   answer one prompt, and exit
  git diff | vivace "check"   the same, with piped input
  vivace -c                   go on with the latest conversation
  vivace -r                   pick an earlier one

subcommands:"""


class Parser(argparse.ArgumentParser):
    """Raises VivaceError for a bad command line, where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise VivaceError(f"{message}. See vivace --help.")


def is_subcommand(words: list[str]) -> bool:
    """Tells a subcommand from a prompt that begins with the same word."""
    if not words or (subcommand := SUBCOMMANDS.get(name := words[0])) is None:
        return False
    if not subcommand.yields_to_prompts:
        return True
    arguments = [word.lower() for word in words[1:] if not is_flag(word)]
    if name == "help" and arguments[:1] == ["mcp"]:
        arguments = [word for word in arguments if word not in MCP_VERBS]
    if not set(arguments) <= set(subcommand.arguments):
        return False
    own = {"-h", "--help", *["-y"] * (name == "import")}
    flags = {word.partition("=")[0] for word in words if is_flag(word)}
    if not (flags - own).isdisjoint(main_parser()._option_string_actions):
        return False
    if flags or (arguments and name != "help"):
        return True
    from vivace.cli.piped import has_piped_input, is_only_answers

    return not has_piped_input() or (name == "import" and is_only_answers())


def parse(words: list[str]) -> argparse.Namespace:
    parser = main_parser()
    normalized = FlagNormalizer(parser, words)
    flags, unknown = parser.parse_known_intermixed_args(normalized.words)
    _refuse_subcommand(flags.words[:1])
    if unknown:  # its value would pass for a word of the prompt
        _refuse_slip([*takewhile(lambda word: not is_flag(word), words)])
        parser.error(about_unknown(parser, unknown))
    # With a flag of a conversation, as in `vivace -y continue`, any word is meant for the model.
    if flags.words == [word for word in words if word not in DEBUG]:
        _refuse_slip(flags.words)
    flags.words += normalized.literal
    flags.notices = normalized.notices
    _resolve_aliases(flags, parser)
    _reject_conflicts(flags, parser)
    return flags


def main_parser() -> Parser:
    subcommands = "".join(f"\n  {name:12}{one.about}" for name, one in SUBCOMMANDS.items())
    parser = Parser(
        prog="vivace",
        usage="%(prog)s [OPTIONS] [PROMPT ...]\n       %(prog)s SUBCOMMAND [--help]",
        description=DESCRIPTION + subcommands,
        epilog="In a conversation, ? lists the keys and /help the commands.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument_group("common options").add_argument
    add("words", nargs="*", metavar="PROMPT", help=argparse.SUPPRESS)
    add("-p", "--prompt", help="answer this, whatever its words, and exit")
    add("-i", "--prompt-interactive", metavar="PROMPT", help="start with this prompt, and stay")
    add("-m", "--model", help="the model for this run")
    add(
        "-c",
        "--continue",
        dest="latest",
        action="store_true",
        help="resume the latest conversation",
    )
    add(
        "-r",
        "--resume",
        nargs="?",
        const="",
        metavar="NAME",
        help="resume by name or id, or pick from a list",
    )
    add(
        "--approval-mode",
        type=lambda text: text.lower().replace("_", "-"),
        choices=MODES,
        help="what may run without asking",
    )
    add("-y", "--yolo", action="store_true", help="approve every call, and trust this folder")
    add("--worktree", nargs="?", const="", metavar="NAME", help="work in a git worktree")
    add("--screen-reader", action="store_true", help="print whole lines, and redraw nothing")
    add(*DEBUG, action="store_true", help=DEBUG_HELP)
    add("-v", "--version", action="version", version=__version__, help="show the version")
    add("-h", "--help", action="help", help="show this help")

    add = parser.add_argument_group("scripts").add_argument
    add(
        "-o",
        "--output-format",
        choices=("text", "json", "stream-json"),
        metavar="FORMAT",
        help="%(choices)s",
    )
    add("--input-format", choices=("text", "stream-json"), metavar="FORMAT", help="%(choices)s")
    add("--include-partial-messages", action="store_true", help="stream the text as it comes")
    add("--json-schema", metavar="JSON|@FILE", help="answer with an object that fits this")
    add("--max-session-turns", type=int, metavar="N", help="the most rounds in a turn")
    add("--max-tool-calls", type=count, metavar="N", help="the most tool calls for a prompt")
    add("--max-wall-time", type=seconds, metavar="TIME", help="such as 90, 30s, 5m or 1.5h")
    add("--max-cost", type=amount, metavar="USD", help="the most that a headless run may spend")
    add("--json-fd", type=int, metavar="N", help="send the terminal's events here too")
    add("--json-file", metavar="FILE", help="the same, to a file or FIFO")
    add("--input-file", metavar="FILE", help="take the terminal's input from here too")
    add("--max-subagent-depth", type=int, metavar="N", help="how deep subagents may nest")
    add("--acp", "--experimental-acp", action="store_true", help="serve an editor on stdio")

    add = parser.add_argument_group("model").add_argument
    add(
        "--fallback-model",
        action="extend",
        type=items,
        metavar="A,B",
        help="use these if it is busy",
    )
    add("--auth-type", metavar="PROTOCOL", help="such as openai, anthropic, gemini or bedrock")
    add("--insecure", action="store_true", help="do not check the server's certificate")
    add("--openai-base-url", metavar="URL", help="the address of the server")
    add("--openai-api-key", metavar="KEY", help="its key")
    add("--proxy", metavar="URL", help="send requests through this proxy")
    add(
        "--local",
        nargs="?",
        const="",
        metavar="MODEL",
        help="serve a model on this machine: the default, a .gguf file or a Hugging Face name",
    )

    add = parser.add_argument_group("conversations").add_argument
    add("--session-id", metavar="UUID", help="the id for a new conversation")
    add("--fork-session", action="store_true", help="resume in a copy")
    add("--chat-recording", action=argparse.BooleanOptionalAction, help="save this conversation")

    add = parser.add_argument_group("permissions").add_argument
    add("--trust", action="store_true", help="trust this folder for this run")
    add("-s", "--sandbox", action=argparse.BooleanOptionalAction, help="confine commands and edits")
    for names, about in (
        (["--allowed-tools"], "allow rules"),
        (["--exclude-tools"], "deny rules"),
        (["--disabled-slash-commands"], "slash commands to disable"),
        (["--core-tools"], "offer only these built-in tools"),
    ):
        add(*names, action="extend", type=items, metavar="A,B", help=about)
    add(
        "--include-directories",
        "--add-dir",
        action="extend",
        type=items,
        metavar="DIR",
        help="more folders for the workspace",
    )

    add = parser.add_argument_group("customising").add_argument
    add(
        "-e",
        "--extensions",
        action="extend",
        type=items,
        metavar="A,B",
        help="load only these extensions, or none",
    )
    add("-l", "--list-extensions", action="store_true", help="list extensions, and exit")
    add("--safe-mode", action="store_true", help="load no customisations; keep every restriction")
    add("--bare", action="store_true", help="as --safe-mode, with only read, edit and shell")
    add("--system-prompt", metavar="TEXT", help="replace the system text")
    add("--append-system-prompt", metavar="TEXT", default="", help="add to the system text")
    add("--experimental-lsp", action="store_const", const=True, help="use .lsp.json's servers")
    add("--no-shortcuts", action="store_true", help="turn every speed.* switch off")

    add = parser.add_argument_group("MCP").add_argument
    add("--mcp-config", metavar="JSON|FILE", help="more servers; these override the settings")
    add("--allowed-mcp-server-names", action="extend", type=items, metavar="A,B")

    add = parser.add_argument_group("telemetry").add_argument
    add("--telemetry", action=argparse.BooleanOptionalAction, help="export spans and metrics")
    add("--telemetry-target", metavar="LABEL")
    add("--telemetry-otlp-endpoint", metavar="URL")
    add("--telemetry-otlp-protocol", type=str.lower, choices=("grpc", "http"))
    add("--telemetry-log-prompts", action=argparse.BooleanOptionalAction)
    add("--telemetry-outfile", metavar="FILE", help="write there in place of OTLP")
    return parser


def _refuse_subcommand(words: list[str]) -> None:
    for word in words:
        if word in SUBCOMMANDS and not SUBCOMMANDS[word].yields_to_prompts:
            raise VivaceError(f"{word} must come before any flag. Use -p if this is a prompt.")
        if word in QWEN_SUBCOMMANDS.split():
            nearest = {"auth": "-i /auth", "review": "/review", "sessions": "--resume"}.get(word)
            advice = f"Did you mean `vivace {nearest}`? " if nearest else ""
            raise VivaceError(
                f"Vivace has no subcommand {word}. {advice}Use -p if this is a prompt."
            )


def _refuse_slip(words: list[str]) -> None:
    """Keeps a mistyped command from being sent to the model."""
    if words and words[0].isalpha():
        from vivace.cli.slips import refuse_if_command

        refuse_if_command(words)


def _resolve_aliases(flags: argparse.Namespace, parser: Parser) -> None:
    # In `vivace --local "Explain a.py"`, the word after the flag is the prompt.
    if flags.local and " " in flags.local and not flags.local.lower().endswith(".gguf"):
        flags.words, flags.local = [flags.local, *flags.words], ""
    if flags.prompt is not None and (flags.words or flags.prompt_interactive is not None):
        parser.error("-p cannot be used with another prompt")
    if flags.yolo and flags.approval_mode:
        parser.error("--yolo cannot be used with --approval-mode")
    if flags.bare and not flags.core_tools:
        flags.core_tools = BARE_TOOLS
    if flags.yolo:
        flags.approval_mode = "yolo"
    if flags.words:
        flags.prompt = " ".join(flags.words)
    if flags.fallback_model is not None:
        flags.fallback_model = ",".join(flags.fallback_model)
    if flags.json_fd is not None:
        if flags.json_file is not None:
            parser.error("--json-fd cannot be used with --json-file")
        flags.json_file = f"/dev/fd/{flags.json_fd}"


def _reject_conflicts(flags: argparse.Namespace, parser: Parser) -> None:
    resumes = flags.latest or flags.resume is not None
    if flags.latest and flags.resume is not None:
        parser.error("--continue cannot be used with --resume")
    if flags.session_id is not None and resumes:
        parser.error("--session-id cannot be used with --continue or --resume")
    if flags.fork_session and not resumes:
        parser.error("--fork-session needs --continue or --resume")
    is_session = flags.input_format == "stream-json"
    if flags.output_format != "stream-json" and (is_session or flags.include_partial_messages):
        parser.error("stream-json input and partial messages need --output-format stream-json")
    is_long_running = is_session or flags.prompt_interactive is not None or flags.acp
    if flags.json_schema is not None and is_long_running:
        parser.error("--json-schema cannot be used with -i, --acp or stream-json input")
