"""Turns the user's choice of model, or the list of defaults, into a GGUF file on disk."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

from vivace.core.errors import VivaceError
from vivace.models.endpoint import Network
from vivace.models.local.errors import DownloadError, UnavailableError

# Best first, each with the size of its download.
DEFAULT_MODELS = {
    "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M": "2.5 GB",
    "HuggingFaceTB/SmolLM3-3B": "6.2 GB",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "3.4 GB",
}
CACHE_VERSION = 1  # raise it when the converter or a chat template changes
EXTRA_MODULES = ("gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors", "xllamacpp")


def model_file(choice: str | None, cache: Path, network: Network | None = None) -> tuple[str, Path]:
    """Returns the model's name and its file, which is downloaded if `cache` does not have it."""
    _require_extra()
    choice = choice or get_default(cache, network)
    path = Path(choice).expanduser()
    if path.suffix.lower() == ".gguf" or path.is_file():
        return path.stem, path.absolute()
    repository, quant = _parse(choice)
    path = cached_path(choice, cache)
    if not path.exists():
        from vivace.models.local.hub import fetch

        fetch(repository, quant, path, network)
    return repository.partition("/")[2], path


def get_default(cache: Path, network: Network | None = None) -> str:
    """Puts the best default model that can be had in `cache`, and returns its Hugging Face name."""
    models = defaults_to_try(cache)
    while True:
        model = models.pop(0)
        try:
            model_file(model, cache, network)
            return model
        except UnavailableError as error:
            _refusal_marker(model, cache).touch()
            if not models:
                raise UnavailableError(
                    f"{error}\nNo default model is available. "
                    "Name another with `--local OWNER/NAME` or `--local PATH.gguf`."
                ) from error
            print(f"{error} Trying {describe_default(models[0], cache)}.", file=sys.stderr)
        except DownloadError as error:
            models = [other for other in models if cached_path(other, cache).exists()]
            if not models:
                raise
            print(f"{error}\nUsing {describe_default(models[0], cache)}.", file=sys.stderr)


def defaults_to_try(cache: Path) -> list[str]:
    """Lists the default models, best first, without those that were refused at an earlier start.

    A refusal counts only while another default is on disk. With none, all are tried again.
    """
    on_disk = [model for model in DEFAULT_MODELS if cached_path(model, cache).exists()]
    return [
        model
        for model in DEFAULT_MODELS
        if model in on_disk or not (on_disk and _refusal_marker(model, cache).exists())
    ]


def describe_default(model: str, cache: Path) -> str:
    """Returns a default model's name with the size of its download, to show to the user."""
    is_cached = cached_path(model, cache).exists()
    return f"{model} ({'already on disk' if is_cached else f'a {DEFAULT_MODELS[model]} download'})"


def cached_path(model: str, cache: Path) -> Path:
    repository, quant = _parse(model)
    stem = f"{repository}@{quant}" if quant else repository
    return cache.absolute() / f"{stem}.v{CACHE_VERSION}.gguf"


def _refusal_marker(model: str, cache: Path) -> Path:
    return cached_path(model, cache).with_suffix(".refused")


def _parse(model: str) -> tuple[str, str]:
    """Splits `owner/name[:QUANT]` into the repository and the quantisation."""
    match = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w-]+))?", model, re.ASCII)
    if not match:
        raise VivaceError(
            f"{model!r} is neither a .gguf file nor a Hugging Face name (owner/name[:QUANT])."
        )
    return match[1], (match[2] or "").upper()


def _require_extra() -> None:
    if missing := [module for module in EXTRA_MODULES if not find_spec(module)]:
        raise VivaceError(
            f"--local needs the `local` extra ({', '.join(missing)} not found). "
            "In Vivace's clone, install it again with `.[local]` in place of the dot."
        )
