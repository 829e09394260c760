"""The doctor's checks for what makes turns slow."""

from collections.abc import Iterator

import msgspec

from vivace.commands.doctor.finding import Finding
from vivace.config.load import Config
from vivace.config.schema import SWITCHES
from vivace.context.prompt import skill_list
from vivace.core.errors import VivaceError
from vivace.core.messages import paragraphs
from vivace.core.text import estimate_tokens
from vivace.measure.stats.report import parse_since, survey
from vivace.providers.pool import ModelPool
from vivace.session.session import Session
from vivace.tools.tool_context import ToolContext

MAX_FILES_NAMED = 5


def check_speed(session: Session) -> Iterator[Finding]:
    texts = [*_first_request(session), *_switches(session.config), *_meter(session.models)]
    for text in (*texts, *_log(session.config, session.tool_context)):
        yield Finding("Speed", text)


def _first_request(session: Session) -> Iterator[str]:
    request = session.conversation.request()
    tools = [[tool.name, tool.description, tool.parameters] for tool in request.tools]
    files = sorted(session.context.files, key=lambda file: -len(file.text))[:MAX_FILES_NAMED]
    texts = {session.tool_context.workspace.label(file.path): file.text for file in files}
    if session.tool_set.offers("skill"):
        texts["The list of skills"] = skill_list(session.tool_context.skills.values())
    sizes = {name: estimate_tokens(text) for name, text in texts.items()}
    preamble = paragraphs(*session.context.preamble.sections().values())
    sizes["Other notes"] = max(estimate_tokens(preamble) - sum(sizes.values()), 0)
    sizes["System text"] = estimate_tokens(request.system)
    sizes["Tools"] = estimate_tokens(msgspec.json.encode(tools).decode())
    total = sum(sizes.values())
    seconds = total / session.models.meter.speed.prefill
    yield f"The first request has about {total:,} tokens, or {seconds:.1f} s with a cold cache:"
    for name, tokens in sorted(sizes.items(), key=lambda item: -item[1]):
        if tokens:
            yield f"{tokens:>9,}  {name}"


def _switches(config: Config) -> Iterator[str]:
    speed = msgspec.to_builtins(config.settings.speed)
    if off := [f"speed.{name}" for name in SWITCHES if not speed[name]]:
        yield f"Switched off: {', '.join(off)}."
    if config.settings.always_summarize:
        yield "alwaysSummarize is on, so no round is skipped."


def _meter(models: ModelPool) -> Iterator[str]:
    speed = models.meter.speed
    yield (
        f"The meter expects {speed.fixed_s:.1f} s before each round, then {speed.prefill:,.0f}"
        f" tokens read and {speed.decode:,.0f} written a second."
    )


def _log(config: Config, tool_context: ToolContext) -> Iterator[str]:
    try:
        report, _ = survey(config, tool_context.skills, parse_since("7d"))
    except VivaceError as error:
        yield str(error)
        return
    cache = next(figure for figure in report.figures if figure.name == "cache.all")
    if cache.value is None:
        yield "The decision log has no cache figures from the last week."
    else:
        yield f"Cache hits in the last week: {cache.value:.0%}."
    yield from (figure.advice for figure in report.figures if figure.advice)
