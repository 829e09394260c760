# ruff: noqa: F811  (fixtures are imported)
import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest

from vivace.core.errors import VivaceError
from vivace.core.events import PrefillProgress
from vivace.core.messages import UserMessage
from vivace.core.model import Request as ModelRequest
from vivace.models.client import Client
from vivace.models.endpoint import Endpoint
from vivace.models.local import serve
from vivace.models.local.choice import DEFAULT_MODELS

from support.hub import hub, tiny_repository  # noqa: F401
from support.network import Relay
from support.real_model import real_model  # noqa: F401
from support.talk import run_vivace

pytest.importorskip("xllamacpp")

BEST, SECOND, LAST = DEFAULT_MODELS

# The hub client reads its address as it is imported, so each use of it has a process of its own.
PRELUDE = """
import sys
from pathlib import Path
from vivace.core.errors import VivaceError
from vivace.models.local import serve
from vivace.models.local.choice import model_file
choice, cache = sys.argv[1] or None, Path(sys.argv[2])
"""
FETCH = f"""{PRELUDE}
try:
    print(model_file(choice, cache)[1], end="")
except VivaceError as error:
    sys.exit(f"refused: {{error}}")
"""
HOLD = f"""{PRELUDE}
import signal
signal.signal(signal.SIGINT, lambda *_: None)
with serve(choice, cache) as local:
    print(local.base_url, local.api_key, flush=True)
    input()
"""


@pytest.fixture
def fetch(hub, tmp_path):
    def run(choice):
        command = [sys.executable, "-c", FETCH, choice, tmp_path / "cache"]
        return subprocess.run(command, env=os.environ | hub.env, capture_output=True, text=True)

    return run


def convert(folder, **changes):
    from vivace.models.local import convert

    for name, data in tiny_repository(**changes).items():
        (folder / name).write_bytes(data)
    model = convert.describe(*(folder / name for name in convert.DESCRIPTION_FILES))
    convert.write(model, [folder / "model.safetensors"], folder / "tiny.gguf", lambda _: None)
    return folder / "tiny.gguf"


def chat(base_url, key, prompt="ab", **options):
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0} | options
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with urlopen(Request(f"{base_url}/chat/completions", json.dumps(body).encode(), headers)) as r:
        return json.load(r)


def is_listening(base_url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(base_url).port)) == 0


def test_a_repository_is_converted_once_and_served_until_the_end(hub, fetch, tmp_path, capfd):
    hub.files = tiny_repository()
    assert fetch("me/tiny").returncode == 0
    hub.files = {}
    assert fetch("me/tiny").returncode == 0
    with serve("me/tiny", tmp_path / "cache", is_quiet=True) as local:
        assert (local.model, local.context_window) == ("tiny", 32_768)
        assert local.base_url.startswith("http://127.0.0.1:")
        assert chat(local.base_url, local.api_key, max_tokens=1)["model"] == "tiny"
        with pytest.raises(HTTPError, match="401"):
            chat(local.base_url, "wrong")
    assert not is_listening(local.base_url)
    assert capfd.readouterr() == ("", "")
    left = {path.name for path in (tmp_path / "cache").rglob("*") if path.suffix != ".lock"}
    assert left == {"me", "tiny.v1.gguf"}


def test_the_server_outlives_ctrl_c_but_not_its_parent(tmp_path, project):
    (project / "xllamacpp.py").write_text("raise SystemExit('the project ran')")
    command = [sys.executable, "-P", "-c", HOLD, convert(tmp_path), tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project, start_new_session=True, **pipes) as parent:
        url, key = parent.stdout.readline().split()
        assert key not in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True)
        os.killpg(parent.pid, signal.SIGINT)
        assert chat(url, key, max_tokens=1)["usage"]["completion_tokens"] == 1
        parent.kill()
        parent.wait()
    deadline = time.monotonic() + 10
    while is_listening(url):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("choice", "file"), [("me/m", "m-Q4_K_M.gguf"), ("me/m:q8_0", "sub/m.Q8_0.gguf")]
)
def test_a_quantisation_is_picked(hub, fetch, choice, file):
    names = ["mmproj-Q8_0.gguf", "m-IQ4_K_M.gguf", "m-Q4_K_M.gguf", "sub/m.Q8_0.gguf"]
    hub.files = {name: name.encode() for name in names}
    assert Path(fetch(choice).stdout).read_text() == file


def test_a_missing_quantisation_lists_the_others(hub, fetch):
    hub.files = {"m-Q2_K.gguf": b"x", "m-F16-00001-of-00002.gguf": b"x"}
    assert "It has: m-Q2_K.gguf." in fetch("me/m:F16").stderr


def test_a_download_resumes_in_the_next_run(hub, fetch):
    hub.files, hub.tamper = {"m.gguf": b"0123456789"}, lambda data: data[:4]
    assert "Run again to resume" in fetch("me/m").stderr
    hub.tamper = bytes
    assert Path(fetch("me/m").stdout).read_bytes() == b"0123456789"
    assert hub.downloads == [("m.gguf", 0), ("m.gguf", 4)]


def test_a_damaged_download_is_not_kept(hub, fetch):
    hub.files, hub.tamper = {"m.gguf": b"abc"}, bytes.upper
    assert "damaged" in fetch("me/m").stderr
    hub.tamper = bytes
    assert Path(fetch("me/m").stdout).read_bytes() == b"abc"


def test_a_download_and_a_conversion_show_their_progress(hub, tmp_path):
    hub.files = tiny_repository()
    eager = "from vivace.models import progress; progress.QUIET_S = 0"
    command = [sys.executable, "-c", eager + FETCH, "me/m", tmp_path]
    done = subprocess.run(command, env=os.environ | hub.env, capture_output=True, text=True)
    assert "Downloading model.safetensors: 100% of " in done.stderr
    assert 2 < done.stderr.count("Converting: ") <= 11 and "\r" not in done.stderr
    assert done.stdout == str(tmp_path / "me/m.v1.gguf")


@pytest.mark.parametrize(
    ("request_pattern", "status", "cause"),
    [
        ("api/models/unsloth", 403, "403 Forbidden"),
        ("api/models/unsloth", 404, "404 Not Found"),
        ("api/models/unsloth", 200, "a web page"),
        ("unsloth.*resolve", 401, "401 Unauthorized"),  # a gated repository lists its files
        ("unsloth.*resolve", 200, "a web page"),
        ("GET /unsloth", 451, "451 Unavailable"),  # the store of large files is another host
        ("GET /unsloth", 200, "a web page"),
    ],
)
def test_a_refused_default_gives_way_to_the_next(hub, fetch, request_pattern, status, cause):
    hub.files, hub.refusals = {"m-Q4_K_M.gguf": b"model"}, {request_pattern: status}
    first = fetch("")
    assert first.stdout.endswith(f"{SECOND}.v1.gguf")
    [line] = [line for line in first.stderr.splitlines() if "refused" in line]
    assert line.startswith(f"The hub refused {BEST.partition(':')[0]} ({cause}")
    assert line.endswith(f"Trying {SECOND} (a 6.2 GB download).")
    hub.requests.clear()
    later = fetch("")
    assert (later.stdout, later.stderr, hub.requests) == (first.stdout, "", [])


def test_a_default_that_the_mirror_has_only_in_part_gives_way_too(hub, fetch):
    hub.files, hub.refusals = {"m-Q2_K.gguf": b"model"}, {"SmolLM3": 403}
    assert fetch("").stdout.endswith(f"{LAST}.v1.gguf")


def test_naming_a_better_default_once_makes_it_the_default(hub, fetch):
    hub.files, hub.refusals = {"m-Q4_K_M.gguf": b"model"}, {"unsloth": 403}
    worse = fetch("").stdout
    named = fetch(BEST)
    assert named.returncode == 1 and "403" in named.stderr and "Trying" not in named.stderr
    hub.refusals = {}
    assert fetch(BEST).stdout == fetch("").stdout != worse


def test_when_every_default_is_refused_the_next_start_tries_them_again(hub, fetch):
    error = fetch("").stderr
    assert error.count("(403 Forbidden") == 3 and "No default model is available" in error
    hub.files = {"m-Q4_K_M.gguf": b"model"}
    assert "unsloth" in fetch("").stdout


@pytest.mark.parametrize("outage", ["no connection", "503"])
def test_an_outage_is_not_a_refusal(hub, fetch, outage):
    hub.files, working = {"m-Q4_K_M.gguf": b"model"}, hub.env

    def fetch_in_outage():
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            if outage == "503":
                hub.refusals = {"": 503}
            else:
                hub.env = working | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
            done = fetch("")
        hub.refusals, hub.env = {}, working
        return done

    error = fetch_in_outage().stderr
    assert error.startswith("refused: Could not download unsloth") and "SmolLM" not in error
    on_disk = fetch(LAST).stdout
    done = fetch_in_outage()
    assert done.stdout == on_disk and f"Using {LAST} (already on disk)." in done.stderr
    assert "unsloth" in fetch("").stdout


def test_a_smollm3_model_is_converted_and_is_shown_its_earlier_calls(tmp_path):
    from vivace.models.local.convert import FAMILIES

    steps = [FAMILIES["smollm3"].first_step, {"type": "ByteLevel", "add_prefix_space": False}]
    path = convert(
        tmp_path,
        config={"model_type": "smollm3", "no_rope_layer_interval": 4, "no_rope_layers": [1]},
        tokenizer={"pre_tokenizer": {"pretokenizers": steps}},
        chat={"chat_template": None, "eos_token": "<|im_end|>"},
    )
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "ab"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "seen"},
    ]
    with serve(str(path), tmp_path) as local:
        assert chat(local.base_url, local.api_key, max_tokens=1)["usage"]["completion_tokens"] == 1
        url = local.base_url.replace("/v1", "/apply-template")
        body = json.dumps({"messages": messages}).encode()
        with urlopen(Request(url, body, {"Authorization": f"Bearer {local.api_key}"})) as reply:
            prompt = json.load(reply)["prompt"]
    assert '</think>\n<tool_call>\n{"name": "look", "arguments": {}}' in prompt
    assert prompt.endswith("<|im_start|>assistant\n<think>\n\n</think>\n")


async def test_the_embedded_server_reports_its_prefill_often(tmp_path):
    seen = []
    with serve(str(convert(tmp_path)), tmp_path) as local:
        place = local.base_url, local.model, local.api_key
        client = Client(Endpoint(*place, row="llama.cpp", extra_body={"grammar": 'root ::= "a"'}))
        await client.reply(ModelRequest("", [], [UserMessage("x" * 600)]), seen.append)
        await client.close()
    progress = [event for event in seen if isinstance(event, PrefillProgress)]
    assert [event.done_tokens for event in progress[:3]] == [0, 128, 256]
    assert progress[-1].done_tokens == progress[-1].total_tokens > 600


def test_a_model_is_refused_before_its_weights_are_downloaded(hub, fetch):
    hub.files = tiny_repository(config={"model_type": "gemma"})
    assert "Cannot convert me/m: its architecture is gemma" in fetch("me/m").stderr
    assert ("model.safetensors", 0) not in hub.downloads


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config": {"rope_scaling": {"factor": 8}}}, "rope_scaling"),
        ({"config": {"model_type": "smollm3", "no_rope_layers": [0]}}, "no_rope_layers"),
        ({"config": {"model_type": "smollm3"}}, "tokenizer"),
        ({"config": {"head_dim": 32}}, "head_dim"),
        ({"config": {"vocab_size": 999}}, "vocabulary"),
        ({"config": {"rope_theta": None}}, "rope_theta"),
        ({"tokenizer": {"pre_tokenizer": None}}, "tokenizer"),
        ({"chat": {"chat_template": "[INST]"}}, "ChatML"),
        ({"tensors": {"model.layers.0.self_attn.q_proj.bias": (64,)}}, "unknown tensor"),
    ],
)
def test_what_cannot_be_converted_rightly_is_refused(tmp_path, changes, reason):
    from vivace.models.local.convert import Unsupported

    with pytest.raises(Unsupported, match=reason):
        convert(tmp_path, **changes)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"<html>", "is not a GGUF file"),
        (lambda data: data[:30], "is damaged"),
        (lambda data: data[:-9000], "(?s)could not load.*corrupted or incomplete"),
    ],
)
def test_a_bad_file(tmp_path, damage, message):
    path = convert(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(VivaceError, match=message), serve(str(path), tmp_path):
        pass


@pytest.mark.parametrize(
    ("choice", "message"),
    [("gone/m.gguf", r"No such file.*m\.gguf"), ("qwen", "neither"), ("../up", "neither")],
)
def test_a_bad_choice(tmp_path, choice, message):
    with pytest.raises(VivaceError, match=message), serve(choice, tmp_path):
        pass


def test_without_the_extra(tmp_path):
    hide = "import sys; sys.modules.update(xllamacpp=None, huggingface_hub=None, numpy=None)"
    command = [sys.executable, "-c", hide + FETCH, "", tmp_path]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert error.startswith("refused: --local needs the `local` extra")


@pytest.mark.real_model
@pytest.mark.timeout(600)
def test_a_real_model_answers_only_with_the_key(real_model, tmp_path):
    with serve(str(real_model), tmp_path) as local:
        assert local.context_window == 8192
        question = "What is the capital of France?"
        reply = chat(local.base_url, local.api_key, question, max_tokens=16)
        assert "Paris" in reply["choices"][0]["message"]["content"]
        with pytest.raises(HTTPError, match="401"):
            chat(local.base_url, None)


async def test_a_download_goes_through_the_proxy(hub, project, home):
    hub.files = {"m.gguf": b"not a model"}
    async with Relay(lambda _: hub.server_port) as proxy:
        words = "--proxy", proxy.address, "--local", "me/m", "-p", "Go"
        await asyncio.to_thread(run_vivace, project, hub.env, *words)
    assert proxy.heads[0].startswith(f"GET {hub.env['HF_ENDPOINT']}/api/")
