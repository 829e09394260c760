"""Gets a model from Hugging Face."""

import hashlib
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_url, model_info
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import WeakFileLock, build_hf_headers  # type: ignore[attr-defined]

from vivace.core.errors import VivaceError
from vivace.models.local import convert

LISTING_TIMEOUT_S = 60
PREFERRED_QUANTS = ("Q4_K_M", "Q8_0")
OTHER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def fetch(repository: str, quant: str, target: Path) -> None:
    """Puts the model at `target`, whole or not at all. Unfinished work waits beside it."""
    work = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with WeakFileLock(target.with_suffix(".lock")):
        if target.exists():  # another process got there first
            return
        with _downloading(repository):
            listing = model_info(repository, timeout=LISTING_TIMEOUT_S).siblings or []
        files = [entry.rfilename for entry in listing]
        if ggufs := [f for f in files if f.endswith(".gguf") and "mmproj" not in f]:
            model = _download(repository, _pick(repository, ggufs, quant), work)
        else:
            model = _convert(repository, quant, files, work)
        model.replace(target)
        shutil.rmtree(work)


def _pick(repository: str, files: list[str], quant: str) -> str:
    whole = sorted((f for f in files if not re.search(r"-\d+-of-\d+\.gguf$", f)), key=len)
    for wanted in [quant] if quant else PREFERRED_QUANTS:
        for file in whole:
            if re.search(rf"(?i)(^|[-_./]){wanted}\.gguf$", file):
                return file
    if len(whole) == 1 and not quant:
        return whole[0]
    raise VivaceError(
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
        convert.write(model, paths, work / "draft.gguf")
    except convert.Unsupported as error:
        raise VivaceError(
            f"Cannot convert {repository}: {error}. Use a GGUF repository of this model."
        ) from error
    return work / "draft.gguf"


def _download(repository: str, file: str, work: Path) -> Path:
    """Goes on from an earlier run's bytes, which `hf_hub_download` would throw away."""
    url = hf_hub_url(repository, file)
    work.mkdir(exist_ok=True)
    with _downloading(repository):
        remote = get_hf_file_metadata(url)
        # Named by its content, so that the halves of two versions are never joined.
        path = work / hashlib.sha256(f"{file}:{remote.etag}".encode()).hexdigest()
        with path.open("ab") as out:
            http_get(
                url,
                out,
                resume_size=out.tell(),
                headers=build_hf_headers(),
                expected_size=remote.size,
                displayed_filename=file,
            )
        _verify(path, remote.etag or "")
    return path


def _verify(path: Path, etag: str) -> None:
    """The etag of a large file is its SHA-256."""
    if len(etag) != 64:
        return
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != etag:
        path.unlink()
        raise ValueError("the file arrived damaged, and was discarded")


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client lets its HTTP library's errors through
        cause = " ".join(str(error).split()) or type(error).__name__
        other = "" if repository == OTHER_MODEL else f"`--local {OTHER_MODEL}` or "
        raise VivaceError(
            f"Could not download {repository}: {cause}\n"
            f"Run again to resume, or try {other}`--local PATH.gguf`."
        ) from error
