"""What makes turns slower than they need be."""

from collections.abc import Iterator

import msgspec

from vivace.commands.doctor.finding import Finding
from vivace.config.schema import SWITCHES
from vivace.context.prompt import skill_list
from vivace.core.errors import VivaceError
from vivace.core.text import estimate_tokens
from vivace.measure.stats.report import parse_since, survey
from vivace.session.session import Parts

MAX_FILES_NAMED = 5


def check_speed(parts: Parts) -> Iterator[Finding]:
    for text in (*_first_request(parts), *_switches(parts), *_meter(parts), *_log(parts)):
        yield Finding("Speed", text)


def _first_request(parts: Parts) -> Iterator[str]:
    request = parts.conversation.request()
    tools = [[tool.name, tool.description, tool.parameters] for tool in request.tools]
    files = sorted(parts.context, key=lambda file: -len(file.text))[:MAX_FILES_NAMED]
    texts = {parts.workspace.label(file.path): file.text for file in files}
    texts["The list of skills"] = skill_list(parts.skills.values()) * parts.offers("skill")
    sizes = {name: estimate_tokens(text) for name, text in texts.items()}
    sizes["Other notes"] = max(estimate_tokens(parts.preamble()) - sum(sizes.values()), 0)
    sizes["System text"] = estimate_tokens(request.system)
    sizes["Tools"] = estimate_tokens(msgspec.json.encode(tools).decode())
    total = sum(sizes.values())
    seconds = total / parts.meter.speed.prefill
    yield f"The first request has about {total:,} tokens, or {seconds:.1f} s with a cold cache:"
    for name, tokens in sorted(sizes.items(), key=lambda item: -item[1]):
        if tokens:
            yield f"{tokens:>9,}  {name}"


def _switches(parts: Parts) -> Iterator[str]:
    speed = msgspec.to_builtins(parts.settings.speed)
    if off := [f"speed.{name}" for name in SWITCHES if not speed[name]]:
        yield f"Switched off: {', '.join(off)}."
    if parts.settings.always_summarize:
        yield "alwaysSummarize is on, so no round is skipped."


def _meter(parts: Parts) -> Iterator[str]:
    speed = parts.meter.speed
    yield (
        f"The meter expects {speed.fixed_s:.1f} s before each round, then {speed.prefill:,.0f}"
        f" tokens read and {speed.decode:,.0f} written a second."
    )


def _log(parts: Parts) -> Iterator[str]:
    try:
        report, _ = survey(parts.config, parts.skills, parse_since("7d"))
    except VivaceError as error:
        yield str(error)
        return
    cache = next(figure for figure in report.figures if figure.name == "cache.all")
    if cache.value is None:
        yield "The decision log has no cache figures from the last week."
    else:
        yield f"Cache hits in the last week: {cache.value:.0%}."
    yield from (figure.advice for figure in report.figures if figure.advice)
