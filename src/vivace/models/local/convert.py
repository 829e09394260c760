"""Writes a SmolLM2- or SmolLM3-style safetensors model as a Q8_0 GGUF file.

A wrong conversion still loads, and then talks nonsense, so anything unfamiliar is refused.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
Q8 = gguf.GGMLQuantizationType.Q8_0
Q8_BLOCK = 32
LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class Family(msgspec.Struct):
    """What differs between the architectures that can be converted."""

    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str  # llama.cpp's name for it
    first_step: dict[str, Any]  # how tokenizer.json describes it
    template: str  # the models' own templates leave out tools, or earlier tool calls


FAMILIES = {  # by `model_type`
    "llama": Family(
        gguf.MODEL_ARCH.LLAMA,
        "smollm",
        {"type": "Digits", "individual_digits": True},
        "tools.jinja",
    ),
    "smollm3": Family(
        gguf.MODEL_ARCH.SMOLLM3,
        "llama-bpe",
        {
            "type": "Split",
            "pattern": {"Regex": LLAMA3_SPLIT},
            "behavior": "Isolated",
            "invert": False,
        },
        "smollm3.jinja",
    ),
}


class Unsupported(Exception):
    """The model cannot be converted. The message says why."""


class Config(msgspec.Struct):
    """The fields of config.json that a GGUF file needs."""

    model_type: str
    num_hidden_layers: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    vocab_size: int
    bos_token_id: int
    eos_token_id: int


class Model(msgspec.Struct):
    """All of a model but its weights."""

    config: Config
    tokens: list[str]
    added: dict[str, bool]  # the tokens added to the vocabulary, and whether each is special
    merges: list[str]


def describe(config_file: Path, tokenizer_file: Path, chat_file: Path) -> Model:
    """Reads the `DESCRIPTION_FILES`, and checks that the model can be converted."""
    try:
        raw, tokenizer, chat = (
            msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
            for path in (config_file, tokenizer_file, chat_file)
        )
        config = _config(raw)
        _check_tokenizer(tokenizer, chat, FAMILIES[config.model_type])
        ids = tokenizer["model"]["vocab"] | {
            t["content"]: t["id"] for t in tokenizer["added_tokens"]
        }
        if sorted(ids.values()) != list(range(config.vocab_size)):
            raise Unsupported("its tokenizer and its weights differ in vocabulary")
        return Model(
            config,
            tokens=sorted(ids, key=ids.get),
            added={token["content"]: token["special"] for token in tokenizer["added_tokens"]},
            merges=[m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]],
        )
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise Unsupported(f"its configuration is not understood ({error})") from error


def _config(raw: dict[str, Any]) -> Config:
    if raw.get("model_type") not in FAMILIES:
        known = " or ".join(FAMILIES)
        raise Unsupported(f"its architecture is {raw.get('model_type')}, not {known}")
    config = msgspec.convert(raw, Config)
    usual = {"hidden_act": "silu", "head_dim": config.hidden_size // config.num_attention_heads}
    if config.model_type == "smollm3":  # llama.cpp always skips RoPE in every fourth layer
        layers = range(1, config.num_hidden_layers + 1)
        usual |= {"no_rope_layer_interval": 4, "no_rope_layers": [int(n % 4 > 0) for n in layers]}
    unusual = (
        "use_sliding_window",
        "rope_scaling",
        "rope_interleaved",
        "attention_bias",
        "mlp_bias",
        "quantization_config",
    )
    for key in (*usual, *unusual):
        if raw.get(key) and raw[key] != usual.get(key):
            raise Unsupported(f"it sets {key} to {raw[key]}")
    return config


def _check_tokenizer(tokenizer: dict[str, Any], chat: dict[str, Any], family: Family) -> None:
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    if not (
        tokenizer["model"]["type"] == "BPE"
        and [step["type"] for step in steps] == [family.first_step["type"], "ByteLevel"]
        and steps[0] == family.first_step
        and not steps[1]["add_prefix_space"]
        and not tokenizer["normalizer"]
        and not chat.get("add_bos_token")
    ):
        raise Unsupported("its tokenizer is not of the SmolLM kind")
    # Newer repositories keep the template in a file of its own.
    if "<|im_end|>" not in str(chat.get("chat_template") or chat.get("eos_token")):
        raise Unsupported("it is not a chat model in the ChatML format")


def write(model: Model, weights: list[Path], target: Path, report: Callable[[float], None]) -> None:
    """Writes the GGUF file, and calls `report` with the fraction of the weights converted."""
    out = gguf.GGUFWriter(target, model.config.model_type)
    _add_shape(out, model.config)
    _add_tokenizer(out, model)
    done, total = 0, sum(path.stat().st_size for path in weights)
    try:
        for path in weights:
            for size in _add_weights(out, path, model.config):
                done += size
                report(done / total)
    except SafetensorError as error:
        raise Unsupported(f"its weights cannot be read ({error})") from error
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _add_shape(out: gguf.GGUFWriter, config: Config) -> None:
    out.add_block_count(config.num_hidden_layers)
    out.add_context_length(config.max_position_embeddings)
    out.add_embedding_length(config.hidden_size)
    out.add_feed_forward_length(config.intermediate_size)
    out.add_head_count(config.num_attention_heads)
    out.add_head_count_kv(config.num_key_value_heads)
    out.add_layer_norm_rms_eps(config.rms_norm_eps)
    out.add_rope_freq_base(config.rope_theta)
    out.add_rope_dimension_count(config.hidden_size // config.num_attention_heads)
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_tokenizer(out: gguf.GGUFWriter, model: Model) -> None:
    family = FAMILIES[model.config.model_type]
    types = {
        token: gguf.TokenType.CONTROL if is_special else gguf.TokenType.USER_DEFINED
        for token, is_special in model.added.items()
    }
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(family.pre_tokenizer)
    out.add_token_list(model.tokens)
    out.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in model.tokens])
    out.add_token_merges(model.merges)
    out.add_bos_token_id(model.config.bos_token_id)
    out.add_eos_token_id(model.config.eos_token_id)
    out.add_add_bos_token(False)
    out.add_chat_template(Path(__file__).with_name(family.template).read_text("utf-8"))


def _add_weights(out: gguf.GGUFWriter, path: Path, config: Config) -> Iterator[int]:
    """Adds the file's tensors, and yields the size in bytes that each had in it."""
    architecture = FAMILIES[config.model_type].architecture
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    with safe_open(path, "np") as weights:
        for key in weights.keys():  # noqa: SIM118  (not a dict)
            name = names.get_name(key, try_suffixes=(".weight",))
            if not name or not key.endswith(".weight"):
                raise Unsupported(f"it has an unknown tensor, {key}")
            original = weights.get_tensor(key)
            tensor = original.astype(np.float32)
            if "q_proj" in key:
                tensor = _interleave_rope(tensor, config.num_attention_heads)
            if "k_proj" in key:
                tensor = _interleave_rope(tensor, config.num_key_value_heads)
            if tensor.ndim == 1 or tensor.shape[-1] % Q8_BLOCK:
                out.add_tensor(name, tensor)
            else:
                out.add_tensor(name, gguf.quantize(tensor, Q8), raw_dtype=Q8)
            yield original.nbytes


def _interleave_rope(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Makes each head's rotary pairs adjacent, for ggml. Transformers stores two halves."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.swapaxes(1, 2).reshape(weight.shape)
