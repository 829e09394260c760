"""Runs one prompt without a terminal, and prints its answer."""

import sys
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vivace.commands.dispatch import submit
from vivace.core.errors import CutReplyError, VivaceError
from vivace.core.text import printable, well_formed
from vivace.frontends.headless.unattended_host import UnattendedHost, until_signal
from vivace.runtime.options import Options
from vivace.runtime.registry import Phase
from vivace.session.session import Session
from vivace.session.unattended import unattended

if TYPE_CHECKING:
    from vivace.session.structured_output import StructuredOutput


async def run(
    options: Options, prompt: str, piped: str = "", schema: str | None = None, *, is_partial: bool
) -> int:
    structured = None
    if schema is not None:
        from vivace.session.structured_output import StructuredOutput

        options = (structured := StructuredOutput(schema)).added_to(options)
    session = Session(replace(options, is_one_shot=True))
    try:
        return await until_signal(_answer(session, prompt, piped, structured, is_partial))
    finally:
        await session.close()


async def _answer(
    session: Session,
    prompt: str,
    piped: str,
    structured: "StructuredOutput | None",
    is_partial: bool,
) -> int:
    host, output = UnattendedHost(session), None
    if session.config.settings.output.format != "text":
        from vivace.frontends.headless.json_output import JsonOutput

        output = JsonOutput(session, is_partial=is_partial)
        output.send_init()
    if structured:
        session.registry.plugin(Phase.CONTROL, structured)
    try:
        async with unattended(session):
            await submit(session, host, prompt, piped=piped, is_interactive=False)
        answer = host.answer()
        extra = {"structured_result": structured.result()} if structured else {}
    except VivaceError as error:
        if output:
            return output.report_error(error)
        if isinstance(error, CutReplyError) and error.text:
            _print(error.text)
        raise
    if output:
        output.succeed(answer, **extra)
    else:
        _print(answer)
    return 0


def _print(answer: str) -> None:
    print(printable(answer) if sys.stdout.isatty() else well_formed(answer), flush=True)
