"""A Hugging Face hub on loopback, and a tiny model to serve from it."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

BLOCK_PAGE = b"\n<!DOCTYPE html><title>Blocked by your company</title>"


def tiny_repository(config=(), tokenizer=(), chat=(), tensors=()):
    """The files of a one-layer model with random weights."""
    gguf, np = pytest.importorskip("gguf"), pytest.importorskip("numpy")
    safetensors = pytest.importorskip("safetensors.numpy")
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
        "tokenizer_config.json": {"chat_template": "<|im_start|><|im_end|>"} | dict(chat),
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    arrays = {name: rng.normal(size=shape).astype(np.float16) for name, shape in weights.items()}
    return files | {"model.safetensors": safetensors.save(arrays)}


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files` as any repository. `server.tamper` may change a file on its way.

    `server.refusals` maps a pattern for "METHOD /path" to a status. With 200, a web page is sent.
    """

    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/main/")[2]
        hub.requests.append(request := f"{self.command} {self.path}")
        status = next((s for key, s in hub.refusals.items() if re.search(key, request)), None)
        if status == 200:
            return self.answer(200, BLOCK_PAGE, {})
        if status or not hub.files:
            return self.send_error(status or 403)
        listing = {"id": "me/m", "siblings": [{"rfilename": file} for file in hub.files]}
        data = hub.files[name] if name else json.dumps(listing).encode()
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        headers = {"ETag": hashlib.sha256(data).hexdigest()}
        if self.command == "GET" and name:
            hub.downloads.append((name, start))
            data = hub.tamper(data)
        return self.answer(206 if start else 200, data[start:], headers)

    do_HEAD = do_GET

    def answer(self, status, data, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    """The hub client reads its address on import, so give `hub.env` to a new process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.refusals, server.tamper = {}, {}, bytes
        server.requests, server.downloads = [], []
        url = f"http://127.0.0.1:{server.server_port}"
        server.env = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
