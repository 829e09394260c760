"""Exports turns as OpenTelemetry spans and metrics, following the GenAI conventions."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    ConsoleMetricExporter,
    MetricExporter,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from vivace.config.schema import TelemetrySettings
from vivace.core.version import __version__
from vivace.measure.timeline import Trace
from vivace.providers.table import AUTH_TYPES
from vivace.store.decisions import CallEntry, RoundEntry, TurnRecord

Attributes = dict[str, Any]
# The histogram buckets that the conventions recommend.
SECONDS_BUCKETS = [0.01 * 2**power for power in range(14)]
TOKEN_BUCKETS = [4**power for power in range(14)]
PROVIDER_NAMES: dict[str, str] = {api: row.otel_name for api, row in AUTH_TYPES.items()}
TURN_FIELDS = (
    *("turn_id", "prompt_id", "user_prompt_classification", "experiment", "arm", "outcome"),
    *("ending", "first_token_ms", "first_result_ms", "ready_ms"),
    *("attached_tokens", "attached_files", "files_read_again"),
)


class Exporter:
    def __init__(self, settings: TelemetrySettings, report: Callable[[str], None]) -> None:
        self.logs_prompts = settings.log_prompts
        logging.getLogger("opentelemetry").addHandler(_ErrorReporter(report))
        spans, metrics = (
            _file_exporters(Path(settings.outfile))
            if settings.outfile
            else _otlp_exporters(settings)
        )
        service = {"service.name": "vivace", "service.version": __version__}
        resource = Resource.create(service | {"vivace.target": settings.target})
        reader = PeriodicExportingMetricReader(metrics)
        self._tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._tracers.add_span_processor(BatchSpanProcessor(spans))
        self._meters = MeterProvider([reader], resource, shutdown_on_exit=False)
        self._tracer = self._tracers.get_tracer("vivace", __version__)
        meter = self._meters.get_meter("vivace", __version__)
        self._histograms = {
            name: meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)
            for name, unit, buckets in (
                ("gen_ai.client.operation.duration", "s", SECONDS_BUCKETS),
                ("gen_ai.client.operation.time_to_first_chunk", "s", SECONDS_BUCKETS),
                ("gen_ai.client.token.usage", "{token}", TOKEN_BUCKETS),
                ("vivace.turn.duration", "s", SECONDS_BUCKETS),
                ("vivace.turn.part.duration", "s", SECONDS_BUCKETS),
            )
        }

    def add(self, trace: Trace) -> None:
        turn, attributes = trace.turn, _turn_attributes(trace.turn)
        if self.logs_prompts and trace.prompt:
            message = {"role": "user", "parts": [{"type": "text", "content": trace.prompt}]}
            attributes["gen_ai.input.messages"] = msgspec.json.encode([message]).decode()
        root = self._start("invoke_agent vivace", _unix_ns(turn, 0), attributes, None)
        for name, start_ms, end_ms, attributes in _children(turn):
            self._start(name, _unix_ns(turn, start_ms), attributes, root).end(
                _unix_ns(turn, end_ms)
            )
        for name, ms, entry in _events(trace):
            root.add_event(name, _without_none(msgspec.to_builtins(entry)), _unix_ns(turn, ms))
        root.end(_unix_ns(turn, turn.total_ms))
        self._measure_turn(turn)

    def close(self) -> None:
        self._tracers.shutdown()
        self._meters.shutdown()

    def _start(self, name: str, at: int, attributes: Attributes, parent: Span | None) -> Span:
        is_request = attributes.get("gen_ai.operation.name") == "chat"
        kind = SpanKind.CLIENT if is_request else SpanKind.INTERNAL
        context = set_span_in_context(parent) if parent else None
        span = self._tracer.start_span(
            name, context, kind, _without_none(attributes), start_time=at
        )
        if attributes.get("error.type"):
            span.set_status(StatusCode.ERROR)
        return span

    def _measure_round(self, entry: RoundEntry, turn: TurnRecord) -> None:
        common, histograms = _without_none(_request_attributes(entry, turn)), self._histograms
        seconds = (entry.end_ms - entry.start_ms) / 1000
        histograms["gen_ai.client.operation.duration"].record(seconds, common)
        if (ttft_ms := entry.ttft_ms) is not None:
            histograms["gen_ai.client.operation.time_to_first_chunk"].record(ttft_ms / 1000, common)
        # The conventions allow no estimates here.
        if entry.is_finished and entry.tokens_source == "usage":
            for kind, tokens in (("input", entry.input_tokens), ("output", entry.output_tokens)):
                labels = common | {"gen_ai.token.type": kind}
                histograms["gen_ai.client.token.usage"].record(tokens, labels)

    def _measure_turn(self, turn: TurnRecord) -> None:
        labels = {"vivace.user_prompt_classification": turn.user_prompt_classification}
        self._histograms["vivace.turn.duration"].record(turn.total_ms / 1000, labels)
        for part, ms in turn.parts_ms.items():
            self._histograms["vivace.turn.part.duration"].record(ms / 1000, {"vivace.part": part})
        for entry in turn.rounds:
            self._measure_round(entry, turn)


class _ErrorReporter(logging.Handler):
    """Reports the SDK's errors. Without a handler, they would be printed over the prompt."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self.report = report

    def emit(self, record: logging.LogRecord) -> None:
        self.report(record.getMessage())


def _file_exporters(path: Path) -> tuple[SpanExporter, MetricExporter]:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a", 1, "utf-8")

    def line(data: Any) -> str:
        return f"{data.to_json(indent=None)}\n"

    return (
        ConsoleSpanExporter(out=file, formatter=line),
        ConsoleMetricExporter(out=file, formatter=line),
    )


def _otlp_exporters(settings: TelemetrySettings) -> tuple[SpanExporter, MetricExporter]:
    url = (settings.otlp_endpoint or "").rstrip("/")
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("telemetry.otlpEndpoint has to begin with http:// or https://")
    if settings.otlp_protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

        return OTLPSpanExporter(url), OTLPMetricExporter(url)
    from opentelemetry.exporter.otlp.proto.http import metric_exporter, trace_exporter

    url = url.removesuffix("/v1/traces")
    return (
        trace_exporter.OTLPSpanExporter(f"{url}/v1/traces"),
        metric_exporter.OTLPMetricExporter(f"{url}/v1/metrics"),
    )


def _children(turn: TurnRecord) -> Iterator[tuple[str, float, float, Attributes]]:
    for entry in turn.rounds:
        yield (
            f"chat {entry.requested_model}",
            entry.start_ms,
            entry.end_ms,
            _round_attributes(entry, turn),
        )
    for call in turn.calls:
        yield f"execute_tool {call.tool}", call.start_ms, call.end_ms, _call_attributes(call)
    for asked_ms, answered_ms in turn.approvals_ms:
        yield "approval", asked_ms, answered_ms, {}


def _events(trace: Trace) -> Iterator[tuple[str, float, msgspec.Struct]]:
    turn = trace.turn
    yield from (("vivace.shortcut", entry.at_ms, entry) for entry in turn.shortcuts)
    yield from (("vivace.skill", turn.total_ms, entry) for entry in turn.skills)
    starts = [*(entry.start_ms for entry in turn.rounds), turn.total_ms]
    yield from (("vivace.decision", starts[n], batch) for n, batch in trace.batches.items())


def _turn_attributes(turn: TurnRecord) -> Attributes:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "vivace",
        "gen_ai.provider.name": PROVIDER_NAMES.get(turn.api),
        "gen_ai.request.model": turn.primary_model,
        "gen_ai.conversation.id": turn.conversation_id,
        "error.type": "failed" if turn.outcome == "failed" else None,
        **{f"vivace.{name}": getattr(turn, name) for name in TURN_FIELDS},
        **{f"vivace.{part}_ms": ms for part, ms in turn.parts_ms.items()},
    }


def _request_attributes(entry: RoundEntry, turn: TurnRecord) -> Attributes:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": PROVIDER_NAMES.get(turn.api),
        "gen_ai.request.model": entry.requested_model,
        "gen_ai.response.model": entry.model,
        "error.type": "failed" if turn.outcome == "failed" and not entry.is_finished else None,
    }


def _round_attributes(entry: RoundEntry, turn: TurnRecord) -> Attributes:
    return _request_attributes(entry, turn) | {
        "gen_ai.conversation.id": turn.conversation_id,
        "gen_ai.response.time_to_first_chunk": entry.ttft_ms and entry.ttft_ms / 1000,
        "gen_ai.usage.input_tokens": entry.input_tokens,
        "gen_ai.usage.output_tokens": entry.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": entry.cached_tokens,
        "llm.model.requested": entry.requested_model,
        "llm.model.actual": entry.model,
        "llm.fallback.reason": entry.fallback_reason or None,
        "vivace.tokens_source": entry.tokens_source,
        "vivace.retries": entry.retries,
    }


def _call_attributes(call: CallEntry) -> Attributes:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.tool,
        "error.type": call.error or None,
    }


def _unix_ns(turn: TurnRecord, ms: float) -> int:
    """Converts a time within a turn to nanoseconds of Unix time."""
    return round(turn.time * 1e6 + ms * 1e3) * 1000


def _without_none(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
