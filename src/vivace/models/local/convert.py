"""Writes a SmolLM-style safetensors model as a Q8_0 GGUF file.

A wrong conversion still loads, and then talks nonsense, so anything unfamiliar is refused.
"""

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


class Unsupported(Exception):
    """Says what about the model cannot be converted."""


class Config(msgspec.Struct):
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
    config: Config
    tokens: list[str]
    special: set[str]
    merges: list[str]


def describe(config_file: Path, tokenizer_file: Path, chat_file: Path) -> Model:
    try:
        raw, tokenizer, chat = (
            msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
            for path in (config_file, tokenizer_file, chat_file)
        )
        config = _config(raw)
        _check_tokenizer(tokenizer, chat)
        ids = tokenizer["model"]["vocab"] | {
            t["content"]: t["id"] for t in tokenizer["added_tokens"]
        }
        if sorted(ids.values()) != list(range(config.vocab_size)):
            raise Unsupported("its tokenizer and its weights differ in vocabulary")
        return Model(
            config,
            tokens=sorted(ids, key=ids.get),
            special={token["content"] for token in tokenizer["added_tokens"]},
            merges=[m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]],
        )
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise Unsupported(f"its configuration is not understood ({error})") from error


def _config(raw: dict[str, Any]) -> Config:
    if raw.get("model_type") != "llama":
        raise Unsupported(f"its architecture is {raw.get('model_type')}, not llama")
    config = msgspec.convert(raw, Config)
    usual = {"hidden_act": "silu", "head_dim": config.hidden_size // config.num_attention_heads}
    unusual = (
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


def _check_tokenizer(tokenizer: dict[str, Any], chat: dict[str, Any]) -> None:
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    if not (
        tokenizer["model"]["type"] == "BPE"
        and [step["type"] for step in steps] == ["Digits", "ByteLevel"]
        and steps[0]["individual_digits"]
        and not steps[1]["add_prefix_space"]
        and not tokenizer["normalizer"]
        and not chat.get("add_bos_token")
        and all(token["special"] for token in tokenizer["added_tokens"])
    ):
        raise Unsupported("its tokenizer is not of the SmolLM kind")
    if "<|im_start|>" not in str(chat.get("chat_template")):
        raise Unsupported("it is not a chat model in the ChatML format")


def write(model: Model, weights: list[Path], target: Path) -> None:
    out = gguf.GGUFWriter(target, "llama")
    _add_shape(out, model.config)
    _add_tokenizer(out, model)
    try:
        for path in weights:
            _add_weights(out, path, model.config)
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
    control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(model.tokens)
    out.add_token_types([control if token in model.special else normal for token in model.tokens])
    out.add_token_merges(model.merges)
    out.add_bos_token_id(model.config.bos_token_id)
    out.add_eos_token_id(model.config.eos_token_id)
    out.add_add_bos_token(False)
    # These models' own templates leave tools out.
    out.add_chat_template(Path(__file__).with_name("tools.jinja").read_text("utf-8"))


def _add_weights(out: gguf.GGUFWriter, path: Path, config: Config) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    with safe_open(path, "np") as weights:
        for key in weights.keys():  # noqa: SIM118  (not a dict)
            name = names.get_name(key, try_suffixes=(".weight",))
            if not name or not key.endswith(".weight"):
                raise Unsupported(f"it has an unknown tensor, {key}")
            tensor = weights.get_tensor(key).astype(np.float32)
            if "q_proj" in key:
                tensor = _interleave_rope(tensor, config.num_attention_heads)
            if "k_proj" in key:
                tensor = _interleave_rope(tensor, config.num_key_value_heads)
            if tensor.ndim == 1 or tensor.shape[-1] % Q8_BLOCK:
                out.add_tensor(name, tensor)
            else:
                out.add_tensor(name, gguf.quantize(tensor, Q8), raw_dtype=Q8)


def _interleave_rope(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers stores each head's rotary pairs as two halves; ggml wants them adjacent."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.swapaxes(1, 2).reshape(weight.shape)
