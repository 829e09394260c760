import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_pb
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_rpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as trace_rpc

from vivace.core.errors import ConfigError
from vivace.measure import telemetry

from support.files import write
from support.server import call, say, shell
from support.talk import VIVACE, run_vivace

REQUESTS = {
    "/v1/traces": trace_pb.ExportTraceServiceRequest,
    "/v1/metrics": metrics_pb.ExportMetricsServiceRequest,
}


@pytest.fixture(autouse=True)
def only_our_collectors(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OTEL_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


class Service:
    def __init__(self, got, response):
        self.got, self.response = got, response

    def Export(self, request, _):
        self.got.append(request)
        return self.response


class Posts(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.got.append(REQUESTS[self.path].FromString(body))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture(params=["grpc", "http"])
def collector(request):
    """Its protocol, its URL, and the requests that it has taken."""
    got = []
    if request.param == "http":
        with ThreadingHTTPServer(("127.0.0.1", 0), Posts) as http:
            http.got = got
            threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
            yield "http", f"http://127.0.0.1:{http.server_port}", got
            http.shutdown()
        return
    rpc = grpc.server(ThreadPoolExecutor(2))
    spans, metrics = (
        trace_pb.ExportTraceServiceResponse(),
        metrics_pb.ExportMetricsServiceResponse(),
    )
    trace_rpc.add_TraceServiceServicer_to_server(Service(got, spans), rpc)
    metrics_rpc.add_MetricsServiceServicer_to_server(Service(got, metrics), rpc)
    port = rpc.add_insecure_port("127.0.0.1:0")
    rpc.start()
    yield "grpc", f"http://127.0.0.1:{port}", got
    rpc.stop(0).wait()


def flags(protocol, url):
    return "--telemetry", "--telemetry-otlp-protocol", protocol, "--telemetry-otlp-endpoint", url


def attributes(item):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in item.attributes}


def spans_in(file):
    return [line for line in map(json.loads, file.read_text().splitlines()) if "name" in line]


def test_a_collector_gets_spans_and_metrics(collector, server, project):
    protocol, url, got = collector
    server.play(shell("echo canary"), say("The canary sings.", prompt=200, cached=150))
    done = run_vivace(project, server.env, *flags(protocol, url), "-y", "Find the canary")
    assert (done.returncode, done.stderr) == (0, "")
    assert "canary" not in str(got)

    traces, measures = got[:-1], got[-1].resource_metrics[0].scope_metrics[0].metrics
    *children, root = (s for r in traces for s in r.resource_spans[0].scope_spans[0].spans)
    assert [s.name for s in children] == ["chat m", "chat m", "execute_tool run_shell_command"]
    assert attributes(root)["gen_ai.operation.name"] == "invoke_agent"
    for span in children:
        assert span.parent_span_id == root.span_id
        assert root.start_time_unix_nano <= span.start_time_unix_nano < root.end_time_unix_nano
    assert attributes(children[1]).items() >= {
        ("gen_ai.usage.input_tokens", 200),
        ("gen_ai.usage.cache_read.input_tokens", 150),
        ("llm.model.actual", "m"),
    }
    assert attributes(root.events[-1])["decision"] == "primary"
    usage = next(metric for metric in measures if metric.name == "gen_ai.client.token.usage")
    sums = {attributes(p)["gen_ai.token.type"]: p.sum for p in usage.histogram.data_points}
    assert sums == {"input": 300, "output": 20}


def test_the_screen_stays_clean_while_spans_are_sent(collector, terminal, server):
    protocol, url, got = collector
    server.play(say("Hi."), shell("echo between"), say("Bye."))
    screen = terminal(*flags(protocol, url), env={"OTEL_BSP_SCHEDULE_DELAY": "10"})
    screen.send("Hello")
    screen.until(lambda: got).send("Go on")
    screen.expect("2 rounds").send("/quit")
    assert screen.exit_code() == 0
    assert not [word for word in ("grpc", "fork", "Telemetry") if word in screen.text]


@pytest.mark.parametrize("protocol", ["grpc", "http"])
@pytest.mark.parametrize("hangs", [False, True])
def test_a_dead_collector_holds_up_neither_the_answer_nor_the_exit(
    server, project, protocol, hangs
):
    with socket.create_server(("127.0.0.1", 0)) if hangs else socket.socket() as dead:
        if not hangs:
            dead.bind(("127.0.0.1", 0))  # ours, and it refuses
        server.play(say("Hi."))
        words = flags(protocol, f"http://127.0.0.1:{dead.getsockname()[1]}")
        # The SDK alone would wait for ten minutes.
        env = os.environ | server.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600"}
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*VIVACE, *words, "Hello"], cwd=project, env=env, stdin=subprocess.DEVNULL, **pipes
        ) as child:
            assert (child.stdout.readline(), child.poll()) == (b"Hi.\n", None)
            answered = time.monotonic()
            (warning,) = child.stderr.read().splitlines()
    assert time.monotonic() - answered < telemetry.LOAD_WAIT_S + telemetry.FLUSH_WAIT_S + 2
    assert child.returncode == 0
    assert warning.startswith(b"Telemetry was not exported")


@pytest.mark.parametrize(
    ("setting", "variable", "flag", "is_logged"),
    [
        (None, "", [], False),
        (True, "", [], True),
        (True, "yes", [], False),
        (False, "TRUE", [], True),
        (True, "1", ["--no-telemetry-log-prompts"], False),
    ],
)
def test_prompts_are_written_only_when_asked_for(
    server, project, home, setting, variable, flag, is_logged
):
    settings = {"telemetry": {"outfile": "out/spans.jsonl", "logPrompts": setting}}
    write(home, {".qwen/settings.json": settings})
    server.play(say("Hi."))
    env = {"QWEN_TELEMETRY_ENABLED": "1", "QWEN_TELEMETRY_LOG_PROMPTS": variable}
    run_vivace(project, server.env | env, *flag, "Hello, canary")
    file = project / "out/spans.jsonl"
    assert [span["name"] for span in spans_in(file)] == ["chat m", "invoke_agent vivace"]
    assert "gen_ai.client.operation.duration" in file.read_text()
    assert ("canary" in file.read_text()) == is_logged
    assert file.stat().st_mode & 0o777 == 0o600


async def test_a_span_names_both_models_of_a_fallback(talk, project):
    settings = {
        "telemetry": {"enabled": True, "outfile": "spans.jsonl"},
        "fastModel": "m-fast",
        "experimental": {"summaryRoundFastModel": True},
        "summaryTierStrategy": "always_fast",
    }
    t, look = talk(may_route=True, settings=settings), call("glob", pattern="*")
    await t.turn("Which files are here?", look, look, say("None."))
    await t.session.recorder.close()
    assert spans_in(project / "spans.jsonl")[1]["attributes"].items() >= {
        ("llm.model.requested", "m-fast"),
        ("llm.model.actual", "m"),
        ("llm.fallback.reason", "tool_call_seen"),
    }


def test_the_sdk_is_imported_after_the_request_and_off_the_main_thread(server, project):
    code = """if True:
        import sys, threading, time, vivace.cli
        def note(event, arguments):
            if event == "import" and arguments[0] == "opentelemetry":
                print(threading.current_thread().name, time.monotonic(), file=sys.stderr)
        sys.addaudithook(note)
        vivace.cli.run_command(["--telemetry", "--telemetry-outfile", "spans.jsonl", "Hello"])
    """
    server.play(say("Hi."))
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    env = os.environ | server.env
    done = subprocess.run([sys.executable, "-c", code], cwd=project, env=env, **streams)
    thread, moment = done.stderr.split()
    assert (thread, float(moment) > server.times[0]) == ("telemetry", True)


def test_an_untrusted_folder_cannot_name_a_collector_or_a_file(collector, server, project):
    protocol, url, got = collector
    settings = {"enabled": True, "otlpProtocol": protocol, "otlpEndpoint": url}
    write(project, {".qwen/settings.json": {"telemetry": settings}})
    assert run_vivace(project, server.env, "Hello").returncode == 52
    write(project, {".qwen/settings.json": {"telemetry": {"enabled": True, "outfile": "out"}}})
    server.play(say("Hi."))
    assert run_vivace(project, server.env, "Hello").returncode == 0
    assert not got
    assert not (project / "out").exists()


async def test_settings_that_cannot_work_are_named(talk, monkeypatch):
    session = talk(settings={"telemetry": {"enabled": True}}).session
    assert session.recorder.telemetry is None
    assert "telemetry.otlpEndpoint" in session.warnings[0]
    monkeypatch.setenv("QWEN_TELEMETRY_OTLP_PROTOCOL", "udp")
    with pytest.raises(ConfigError, match="grpc or http"):
        talk(settings={"telemetry": {"enabled": True, "outfile": "spans.jsonl"}})


def test_a_missing_extra_is_named(server, project, tmp_path):
    write(tmp_path, {"hiding/opentelemetry/__init__.py": ""})
    server.play(say("Hi."))
    env = server.env | {"PYTHONPATH": str(tmp_path / "hiding")}
    done = run_vivace(project, env, "--telemetry", "--telemetry-outfile", "spans.jsonl", "Hello")
    assert (done.returncode, done.stdout) == (0, "Hi.\n")
    assert "pip install '.[telemetry]'" in done.stderr
