"""The command's entry point. It picks a front end, and imports only that one."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from vivace.cli import surroundings
from vivace.cli.flags import is_subcommand, parse
from vivace.cli.subcommands import DEBUG, SUBCOMMANDS, run_subcommand
from vivace.core.errors import VivaceError, as_vivace_error
from vivace.core.text import printable, well_formed

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine

    from vivace.runtime.options import Options

    FrontEnd = Callable[[Options, str], Coroutine[None, None, int]]


def main() -> NoReturn:
    output = surroundings.open_streams()
    try:
        code = run_command(sys.argv[1:])
    except SystemExit as stop:  # as after --help
        code = int(stop.code or 0)
    with suppress(OSError):
        sys.stdout.flush()
    if output.failure and code in (0, 130):
        code = _report(output.failure)
    sys.stderr.flush()
    # Everything is closed by now. Interpreter shutdown takes time, and aborts the process
    # if the HTTP client's thread wakes meanwhile.
    os._exit(code)


def run_command(words: list[str]) -> int:
    try:
        if is_subcommand(words):
            surroundings.check()
            name, *rest = words
            with _debug_log(SUBCOMMANDS[name].has_debug_flag and not set(DEBUG).isdisjoint(rest)):
                return run_subcommand(name, rest)
        flags = parse(words)
        surroundings.check()
        return _run(flags)
    except VivaceError as error:
        return _report(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has what it wanted, as `head` does
        return 0
    except Exception as error:
        from vivace.store import debug_log

        debug_log.install()  # in case the error came before the flags were parsed
        return _report(as_vivace_error(error))


def _report(error: VivaceError) -> int:
    print(f"vivace: {printable(str(error))}", file=sys.stderr)
    return error.exit_code


@contextmanager
def _debug_log(is_enabled: bool) -> Iterator[None]:
    """Sets up the debug log for a run, and warns afterwards if `--debug` could not write it."""
    import logging

    from vivace.store import debug_log

    log = debug_log.install()
    if is_enabled:
        debug_log.enable()
    try:
        yield
    except VivaceError:
        logging.getLogger(__name__).debug("The run failed", exc_info=True)
        raise
    finally:
        if is_enabled and log.problem:
            path = printable(str(debug_log.log_path()))
            print(f"vivace: {path} is incomplete: {log.problem}.", file=sys.stderr)


def _run(flags: Namespace) -> int:
    if flags.list_extensions:
        from vivace.cli.options import options_from
        from vivace.frontends.subcommands.extensions import show

        with _debug_log(flags.debug):
            return show(options_from(flags, None, can_ask=False))
    for notice in flags.notices:
        print(f"vivace: {notice}", file=sys.stderr)
    is_session = flags.input_format == "stream-json" or flags.acp
    is_terminal = os.isatty(0) and flags.prompt is None and not is_session
    if flags.json_schema is not None and is_terminal:
        raise VivaceError("--json-schema needs a prompt.")
    if flags.prompt_interactive is not None and not is_terminal:
        raise VivaceError("-i needs a terminal, and no other prompt.")
    prompt = well_formed(flags.prompt_interactive or flags.prompt or "")
    piped = "" if is_terminal or is_session else _piped_input(prompt)

    with ExitStack() as stack:
        gc.disable()  # importing makes many objects, and next to no garbage
        start = (
            partial(_terminal, flags, stack) if is_terminal else partial(_headless, flags, piped)
        )
        # The first echo does not wait for `logging`, but it does for a local model's messages.
        run = start() if flags.local is None else None
        stack.enter_context(_debug_log(flags.debug))
        endpoint = None
        if flags.local is not None:
            from vivace.providers.local import local_endpoint
            from vivace.runtime.options import saved_hub_network

            network = saved_hub_network(flags.proxy, is_insecure=flags.insecure)
            endpoint = stack.enter_context(local_endpoint(flags.local or None, network))
        run = run or start()

        import asyncio

        from vivace.cli.options import options_from

        gc.freeze()
        gc.enable()
        return asyncio.run(run(options_from(flags, endpoint, can_ask=is_terminal), prompt))


def _headless(flags: Namespace, piped: str) -> "FrontEnd":
    if flags.acp:
        from vivace.frontends.acp.run import serve

        return serve
    is_partial = flags.include_partial_messages
    if flags.input_format == "stream-json":
        from vivace.frontends.headless import session

        return partial(session.run, is_partial=is_partial)
    from vivace.frontends.headless.run import run

    return partial(run, piped=piped, schema=flags.json_schema, is_partial=is_partial)


def _terminal(flags: Namespace, stack: ExitStack) -> "FrontEnd":
    if flags.screen_reader or not os.isatty(1) or os.environ.get("TERM") in ("dumb", "unknown"):
        from vivace.frontends.terminal import line_by_line

        return line_by_line.run
    from vivace.frontends.terminal.early import EarlyKeys

    early = stack.enter_context(EarlyKeys())
    from vivace.frontends.terminal.run import run

    return lambda options, prompt: run(options, prompt, early)


def _piped_input(prompt: str) -> str:
    from vivace.cli.piped import read_piped

    piped = read_piped(has_prompt=bool(prompt)).rstrip("\r\n")
    if not (piped.strip() or prompt.strip()):
        raise VivaceError("There is no prompt. Give one as an argument, or pipe it in.")
    return piped
