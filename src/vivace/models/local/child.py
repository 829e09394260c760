"""The server process. It reads its settings on standard input, prints its address and serves."""

import os
import sys
import threading

import msgspec

PROMPT_CACHE_MIB = 1024  # llama.cpp's own 8 GiB is too much for a laptop
BATCH_TOKENS = 128  # progress is reported once a batch, and the default 2,048 can take minutes


class ServerSettings(msgspec.Struct):
    path: str
    name: str
    window: int
    api_key: str


def main() -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=ServerSettings)
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    parent = os.dup(1)
    os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings.path
    params.model_alias = {settings.name}
    params.n_ctx = settings.window
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = BATCH_TOKENS
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings.api_key]
    params.use_jinja = True
    params.ui = False
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        sys.exit(str(error))
    os.write(parent, f"{server.listening_address}\n".encode())
    watch.join()


def _exit_with_parent() -> None:
    """Exits when standard input closes, which it does however the parent ends, even by SIGKILL."""
    os.read(0, 1)
    os._exit(0)
