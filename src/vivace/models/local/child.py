"""The server's own process. It reads an order, answers with its address, and serves."""

import os
import sys
import threading

import msgspec

PROMPT_CACHE_MIB = 1024  # llama.cpp's own 8 GiB is too much for a laptop


class Order(msgspec.Struct):
    path: str
    name: str
    window: int
    api_key: str


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    watch = threading.Thread(target=_exit_with_parent, daemon=True)
    watch.start()
    parent = os.dup(1)
    os.dup2(2, 1)  # whatever llama.cpp prints belongs in the log

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = order.path
    params.model_alias = {order.name}
    params.n_ctx = order.window
    params.n_parallel = 1
    params.cache_ram_mib = PROMPT_CACHE_MIB
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [order.api_key]
    params.use_jinja = True
    params.ui = False
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        sys.exit(str(error))
    os.write(parent, f"{server.listening_address}\n".encode())
    watch.join()


def _exit_with_parent() -> None:
    """The pipe closes however the parent ends, even by SIGKILL."""
    os.read(0, 1)
    os._exit(0)
