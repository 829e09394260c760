"""Downloads a model from Hugging Face, and converts it if it is not GGUF."""

import hashlib
import io
import json
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_url,
    model_info,
    set_client_factory,
)
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    WeakFileLock,
    build_hf_headers,
    disable_progress_bars,
)
from huggingface_hub.utils._http import hf_request_event_hook

from vivace.models.endpoint import Network
from vivace.models.httpx_network import proxy_for, ssl_context
from vivace.models.local import convert
from vivace.models.local.errors import DownloadError, UnavailableError
from vivace.models.progress import ProgressLine

LISTING_TIMEOUT_S = 60
PREFERRED_QUANTS = ("Q4_K_M", "Q8_0")
REFUSAL_STATUSES = (401, 403, 404, 410, 451)
WEB_PAGE = rb"(?i)\s*<(!doctype|html|head|body)"
BLOCKED = "a web page came in its place"  # how some company proxies refuse


def fetch(repository: str, quant: str, target: Path, network: Network | None) -> None:
    """Puts the model at `target`, whole or not at all. A partial download is kept beside it."""
    disable_progress_bars("huggingface_hub.http_get")  # they show on a terminal only
    if network:
        set_client_factory(partial(_client, network))
    work = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target.with_suffix(".lock"), repository):
        if target.exists():  # another process got there first
            return
        with _downloading(repository):
            listing = model_info(repository, timeout=LISTING_TIMEOUT_S).siblings or []
        files = [entry.rfilename for entry in listing]
        if ggufs := [f for f in files if f.endswith(".gguf") and "mmproj" not in f]:
            model = _download(repository, _pick_gguf(repository, ggufs, quant), work)
        else:
            model = _convert(repository, quant, files, work)
        model.replace(target)
        shutil.rmtree(work)


def _client(network: Network) -> httpx2.Client:
    """The library's usual client, with the user's proxy and TLS settings."""
    proxy = proxy_for(httpx2.URL(constants.ENDPOINT), network)
    return httpx2.Client(
        transport=httpx2.HTTPTransport(ssl_context(network), proxy=proxy),
        follow_redirects=True,
        timeout=None,
        event_hooks={"request": [hf_request_event_hook]},
    )


@contextmanager
def _locked(lock: Path, repository: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(WeakFileLock(lock, timeout=1))
        except TimeoutError:
            print(f"Waiting for another process to download {repository}.", file=sys.stderr)
            stack.enter_context(WeakFileLock(lock))
        yield


def _pick_gguf(repository: str, files: list[str], quant: str) -> str:
    whole = sorted((f for f in files if not re.search(r"-\d+-of-\d+\.gguf$", f)), key=len)
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        for file in whole:
            if re.search(rf"(?i)(^|[-_./]){wanted}\.gguf$", file):
                return file
    if len(whole) == 1 and not quant:
        return whole[0]
    raise UnavailableError(
        f"{repository} has no single-file {quant or PREFERRED_QUANTS[0]} model. "
        f"Name another as {repository}:QUANT. It has: {', '.join(whole) or 'only split files'}."
    )


def _convert(repository: str, quant: str, files: list[str], work: Path) -> Path:
    weights = [f for f in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", f)]
    try:
        if not weights or not set(files).issuperset(convert.DESCRIPTION_FILES):
            raise convert.Unsupported("it has neither GGUF files nor safetensors with a tokenizer")
        if quant not in ("", "Q8_0"):
            raise convert.Unsupported(f"safetensors are converted to Q8_0 only, not {quant}")
        # Checked first, so that a model is refused before its weights are downloaded.
        model = convert.describe(
            *(_download(repository, f, work) for f in convert.DESCRIPTION_FILES)
        )
        paths = [_download(repository, file, work) for file in weights]
        print(f"Converting {repository} to GGUF. This happens once.", file=sys.stderr)
        with ProgressLine() as line:
            convert.write(
                model,
                paths,
                work / "draft.gguf",
                lambda done: line.show(f"Converting: {done:.0%}", done),
            )
    except convert.Unsupported as error:
        raise UnavailableError(
            f"Cannot convert {repository}: {error}. Use a GGUF repository of this model."
        ) from error
    return work / "draft.gguf"


class _DownloadFile(io.BufferedWriter):
    """A file that is appended to, and that shows how much of its download has arrived."""

    def __init__(self, path: Path, label: str, size: int | None, line: ProgressLine) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._label, self._size, self._line = label, size, line

    def write(self, data: Any) -> int:
        written = super().write(data)
        if self._size:
            done = self.tell() / self._size
            self._line.show(
                f"Downloading {self._label}: {done:.0%} of {self._size / 1e6:,.0f} MB", done
            )
        return written


def _download(repository: str, file: str, work: Path) -> Path:
    """Downloads one file. It resumes an earlier run's, which `hf_hub_download` would discard."""
    url = hf_hub_url(repository, file)
    work.mkdir(exist_ok=True)
    with _downloading(repository), ProgressLine() as line:
        remote = get_hf_file_metadata(url)
        # Named by its content, so that the halves of two versions are never joined.
        path = work / hashlib.sha256(f"{file}:{remote.etag}".encode()).hexdigest()
        out = _DownloadFile(path, file, remote.size, line)
        try:
            with out:
                http_get(
                    url,
                    out,
                    resume_size=out.tell(),
                    headers=build_hf_headers(),
                    expected_size=remote.size,
                    displayed_filename=file,
                )
        finally:  # a web page also fails the check of the size, which would hide the cause
            _reject_web_page(repository, path)
        _verify(path, remote.etag or "")
    return path


def _reject_web_page(repository: str, path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(1024)
    if re.match(WEB_PAGE, start):
        path.unlink()
        raise _refusal(repository, BLOCKED)


def _verify(path: Path, etag: str) -> None:
    """Checks a large file against its etag, which is its SHA-256. Small files have none."""
    if len(etag) != 64:
        return
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != etag:
        path.unlink()
        raise ValueError("the file arrived damaged, and was discarded")


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    """Sorts the hub client's errors into refusals and failures that may pass."""
    try:
        yield
    except UnavailableError:
        raise
    except json.JSONDecodeError as error:
        raise _refusal(repository, BLOCKED) from error
    except Exception as error:  # the hub client lets its HTTP library's errors through
        if isinstance(error, HfHubHTTPError) and error.response.status_code in REFUSAL_STATUSES:
            cause = f"{error.response.status_code} {error.response.reason_phrase}"
            if error.server_message:
                cause += f": {error.server_message}"
            raise _refusal(repository, cause) from error
        raise DownloadError(
            f"Could not download {repository}: {_one_line(str(error)) or type(error).__name__}\n"
            "Run again to resume, or use a file with `--local PATH.gguf`."
        ) from error


def _refusal(repository: str, cause: str) -> UnavailableError:
    return UnavailableError(f"The hub refused {repository} ({_one_line(cause)}).")


def _one_line(text: str) -> str:
    return " ".join(text.split())
