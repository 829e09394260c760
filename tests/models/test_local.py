import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest

from vivace.core.errors import VivaceError
from vivace.models.local import serve

from support.real_model import real_model  # noqa: F401

pytest.importorskip("xllamacpp")
gguf = pytest.importorskip("gguf")
np = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.numpy")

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


def tiny_repository(config=(), tokenizer=(), chat=(), tensors=()):
    """The files of a one-layer model with random weights."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *gguf.vocab.bytes_to_unicode().values(), "ab"]
    shapes = {"model.embed_tokens": (len(tokens), 64), "model.norm": (64,)}
    for name in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{name}"] = (64,)
    for name in ("q", "k", "v", "o"):
        shapes[f"model.layers.0.self_attn.{name}_proj"] = (64, 64)
    for name in ("gate", "up", "down"):
        shapes[f"model.layers.0.mlp.{name}_proj"] = (64, 64)
    rng = np.random.default_rng(0)
    weights = {f"{name}.weight": shape for name, shape in shapes.items()} | dict(tensors)
    steps = [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "add_prefix_space": False},
    ]
    documents = {
        "config.json": {
            "model_type": "llama",
            "num_hidden_layers": 1,
            "max_position_embeddings": 100_000,
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10_000,
            "vocab_size": len(tokens),
            "bos_token_id": 1,
            "eos_token_id": 2,
        }
        | dict(config),
        "tokenizer.json": {
            "normalizer": None,
            "pre_tokenizer": {"pretokenizers": steps},
            "added_tokens": [
                {"id": i, "content": t, "special": True} for i, t in enumerate(special)
            ],
            "model": {
                "type": "BPE",
                "vocab": {t: i for i, t in enumerate(tokens)},
                "merges": ["a b"],
            },
        }
        | dict(tokenizer),
        "tokenizer_config.json": {"chat_template": "<|im_start|>"} | dict(chat),
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    arrays = {name: rng.normal(size=shape).astype(np.float16) for name, shape in weights.items()}
    return files | {"model.safetensors": safetensors.save(arrays)}


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` as any repository. `server.tamper` may change a file on its way."""

    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/main/")[2]
        if not hub.files:
            return self.send_error(403)
        listing = {"id": "me/m", "siblings": [{"rfilename": file} for file in hub.files]}
        data = hub.files[name] if name else json.dumps(listing).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(206 if start else 200)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        if self.command == "GET" and name:
            hub.downloads.append((name, start))
            data = hub.tamper(data)
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[start:])
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    def fetch(choice):
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        env |= {"HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}
        command = [sys.executable, "-c", FETCH, choice, tmp_path / "cache"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.downloads, server.tamper, server.fetch = {}, [], bytes, fetch
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def convert(folder, **changes):
    from vivace.models.local import convert

    for name, data in tiny_repository(**changes).items():
        (folder / name).write_bytes(data)
    model = convert.describe(*(folder / name for name in convert.DESCRIPTION_FILES))
    convert.write(model, [folder / "model.safetensors"], folder / "tiny.gguf")
    return folder / "tiny.gguf"


def chat(base_url, key, prompt="ab", **options):
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0} | options
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with urlopen(Request(f"{base_url}/chat/completions", json.dumps(body).encode(), headers)) as r:
        return json.load(r)


def is_listening(base_url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(base_url).port)) == 0


def test_a_repository_is_converted_once_and_served_until_the_end(hub, tmp_path, capfd):
    hub.files = tiny_repository()
    assert hub.fetch("me/tiny").returncode == 0
    hub.files = {}
    assert hub.fetch("me/tiny").returncode == 0
    with serve("me/tiny", tmp_path / "cache") as local:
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
def test_a_quantisation_is_picked(hub, choice, file):
    names = ["mmproj-Q8_0.gguf", "m-IQ4_K_M.gguf", "m-Q4_K_M.gguf", "sub/m.Q8_0.gguf"]
    hub.files = {name: name.encode() for name in names}
    assert Path(hub.fetch(choice).stdout).read_text() == file


def test_a_missing_quantisation_lists_the_others(hub):
    hub.files = {"m-Q2_K.gguf": b"x", "m-F16-00001-of-00002.gguf": b"x"}
    assert "It has: m-Q2_K.gguf." in hub.fetch("me/m:F16").stderr


def test_a_download_resumes_in_the_next_run(hub):
    hub.files, hub.tamper = {"m.gguf": b"0123456789"}, lambda data: data[:4]
    assert "Run again to resume" in hub.fetch("me/m").stderr
    hub.tamper = bytes
    assert Path(hub.fetch("me/m").stdout).read_bytes() == b"0123456789"
    assert hub.downloads == [("m.gguf", 0), ("m.gguf", 4)]


def test_a_damaged_download_is_not_kept(hub):
    hub.files, hub.tamper = {"m.gguf": b"abc"}, bytes.upper
    assert "damaged" in hub.fetch("me/m").stderr
    hub.tamper = bytes
    assert Path(hub.fetch("me/m").stdout).read_bytes() == b"abc"


def test_a_refused_download_names_the_cause_and_another_model(hub):
    error = hub.fetch("").stderr
    assert error.startswith("refused: Could not download unsloth/Qwen3-4B-Instruct-2507-GGUF: 403")
    assert "--local HuggingFaceTB/SmolLM2-1.7B-Instruct" in error


def test_a_model_is_refused_before_its_weights_are_downloaded(hub):
    hub.files = tiny_repository(config={"model_type": "gemma"})
    assert "Cannot convert me/m: its architecture is gemma" in hub.fetch("me/m").stderr
    assert ("model.safetensors", 0) not in hub.downloads


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config": {"rope_scaling": {"factor": 8}}}, "rope_scaling"),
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
def test_a_real_model_answers_only_with_the_key(real_model, tmp_path):  # noqa: F811
    with serve(str(real_model), tmp_path) as local:
        assert local.context_window == 8192
        question = "What is the capital of France?"
        reply = chat(local.base_url, local.api_key, question, max_tokens=16)
        assert "Paris" in reply["choices"][0]["message"]["content"]
        with pytest.raises(HTTPError, match="401"):
            chat(local.base_url, None)
