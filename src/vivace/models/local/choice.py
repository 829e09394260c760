"""From the user's choice of model to a GGUF file on disk."""

import re
from importlib.util import find_spec
from pathlib import Path

from vivace.core.errors import VivaceError

DEFAULT_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M"
CACHE_VERSION = 1  # raise it when the converter or its chat template changes
EXTRA_MODULES = ("gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors", "xllamacpp")


def model_file(choice: str | None, cache: Path) -> tuple[str, Path]:
    """The model's name and its file, which is downloaded if `cache` does not have it."""
    if missing := [module for module in EXTRA_MODULES if not find_spec(module)]:
        raise VivaceError(
            f"--local needs the `local` extra ({', '.join(missing)} not found). "
            "In Vivace's clone, install it again with `.[local]` in place of the dot."
        )
    choice = choice or DEFAULT_MODEL
    path = Path(choice).expanduser()
    if path.suffix.lower() == ".gguf" or path.is_file():
        return path.stem, path.absolute()
    match = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w-]+))?", choice, re.ASCII)
    if not match:
        raise VivaceError(
            f"{choice!r} is neither a .gguf file nor a Hugging Face name (owner/name[:QUANT])."
        )
    repository, quant = match[1], (match[2] or "").upper()
    stem = f"{repository}@{quant}" if quant else repository
    path = cache.absolute() / f"{stem}.v{CACHE_VERSION}.gguf"
    if not path.exists():
        from vivace.models.local.hub import fetch

        fetch(repository, quant, path)
    return repository.partition("/")[2], path
