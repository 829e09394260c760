"""Recognises a server that users run themselves, and asks for the window that it really keeps.

That window is chosen when the server starts, and is often far below what the model could take.
"""

import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from vivace.models.endpoint import Endpoint
from vivace.models.listing import ServedModel, fetch

MIN_WINDOW = 16_000  # below this, a few files fill it and the history is compacted all the time


class Software(Struct, frozen=True):
    """A program that serves models."""

    name: str
    row: str | None  # of the quirks table
    how_to_widen: str


OLLAMA = Software("Ollama", "ollama", "Start it with OLLAMA_CONTEXT_LENGTH=65536")
LLAMA_CPP = Software("llama.cpp", "llama.cpp", "Start it with --ctx-size 65536")
LM_STUDIO = Software("LM Studio", None, "Load the model with a context length of 65536")
BY_OWNER = {  # these sign each entry of their list of models
    "llamacpp": LLAMA_CPP,
    "vllm": Software("vLLM", "vllm", "Start it with --max-model-len 65536"),
    "sglang": Software("SGLang", "sglang", "Start it with --context-length 65536"),
}


class SelfHosted(Struct, frozen=True):
    """What a server said of itself."""

    software: Software
    window: int | None  # for the model that was asked about; None until it is loaded

    @property
    def warning(self) -> str:
        """Says what to do if the window is too small to work in. Otherwise it is empty."""
        if not self.window or self.window >= MIN_WINDOW:
            return ""
        return (
            f"{self.software.name} keeps only {self.window:,} tokens, which a few files fill. "
            f"{self.software.how_to_widen}, then run /auth so that Vivace asks it again."
        )


class _OllamaModel(Struct):
    name: str
    context_length: int | None = None


class _OllamaLoaded(Struct):
    models: list[_OllamaModel]


class _Slot(Struct):
    n_ctx: int


class _LlamaCppProperties(Struct):
    default_generation_settings: _Slot


class _StudioModel(Struct):
    id: str
    state: str
    loaded_context_length: int | None = None


class _StudioModels(Struct):
    data: list[_StudioModel]


async def recognise(endpoint: Endpoint, served: Mapping[str, ServedModel]) -> SelfHosted | None:
    """Returns what the endpoint's server is, given its list of models. None if it is unknown."""
    root = replace(endpoint, base_url=re.sub(r"/v1(?=\?|$)", "", endpoint.base_url))
    listed = served.get(endpoint.model) or next(iter(served.values()), ServedModel(""))
    software = BY_OWNER.get(listed.owned_by or "")
    if software is LLAMA_CPP:
        properties = await fetch(root, "/props", _LlamaCppProperties)
        size = properties.default_generation_settings.n_ctx if properties else None
        return SelfHosted(software, size or None)
    if software:
        return SelfHosted(software, listed.window)
    if not (endpoint.is_loopback or endpoint.base_url.startswith("http:") or endpoint.row):
        return None  # a hosted service, which has neither of the paths below
    if loaded := await fetch(root, "/api/ps", _OllamaLoaded):
        sizes = {one.name.lower(): one.context_length for one in loaded.models}
        name = endpoint.model.lower()
        return SelfHosted(OLLAMA, sizes.get(name) or sizes.get(f"{name}:latest"))
    if studio := await fetch(root, "/api/v0/models", _StudioModels):
        sizes = {one.id: one.loaded_context_length for one in studio.data}
        return SelfHosted(LM_STUDIO, sizes.get(endpoint.model))
    return None
