"""Turns a Llama-architecture model in safetensors into one GGUF file, with no PyTorch."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from lorimer.errors import InputError
from lorimer.records import Json

Kind = gguf.GGMLQuantizationType
Weights = NDArray[np.float32]

SMOLLM_SPLITTING = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
]
# Four bits read half as much memory for each token, and cost a smaller model too much accuracy.
FOUR_BITS_FROM_BYTES = 2_000_000_000


def require_convertible(source: str, folder: Path) -> None:
    """Refuse what `convert` would get wrong. This reads only the JSON files, so it can precede the download."""
    instead = "Name a repository of GGUF files, or a .gguf file, instead."
    for name in "config.json", "tokenizer.json", "tokenizer_config.json":
        if not (folder / name).exists():
            raise InputError(f"local:{source} has no {name}, so it cannot be converted. {instead}")
    config = _json(folder, "config")
    if config.get("model_type") != "llama":
        raise InputError(f"local:{source} is a {config.get('model_type')} model, and only llama converts. {instead}")
    for feature in "rope_scaling", "attention_bias", "mlp_bias", "quantization_config":
        if config.get(feature):
            raise InputError(f"local:{source} uses {feature}, which cannot be converted. {instead}")
    if (_json(folder, "tokenizer").get("pre_tokenizer") or {}).get("pretokenizers") != SMOLLM_SPLITTING:
        raise InputError(f"local:{source} does not tokenize as SmolLM does, so it cannot be converted. {instead}")
    if not isinstance(_json(folder, "tokenizer_config").get("chat_template"), str):
        raise InputError(f"local:{source} has no chat template. Name an instruction-tuned model.")


def convert(folder: Path, target: Path) -> None:
    config = _json(folder, "config")
    shards = sorted(folder.glob("*.safetensors"))
    kind = Kind.Q4_0 if sum(shard.stat().st_size for shard in shards) >= FOUR_BITS_FROM_BYTES else Kind.Q8_0
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, _json(folder, "tokenizer"), _json(folder, "tokenizer_config"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for shard in shards:
        for name, weights in _tensors(shard):
            if count := heads.get(name.split(".")[-2]):
                # Transformers rotates the two halves of each head, and llama.cpp its neighbouring pairs.
                weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            stored = Kind.F32 if weights.ndim == 1 else kind if ".layers." in name else Kind.Q8_0
            if new_name := names.get_name(name, try_suffixes=[".weight"]):
                writer.add_tensor(new_name, gguf.quantize(weights, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_theta", 10_000))


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, settings: Json) -> None:
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def _tensors(shard: Path) -> Iterator[tuple[str, Weights]]:
    with shard.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    data = np.memmap(shard, np.uint8, "r", offset=8 + length)
    for name, entry in header.items():
        raw = np.asarray(data[slice(*entry["data_offsets"])])
        yield name, gguf.dequantize(raw, Kind.__members__[entry["dtype"]]).reshape(entry["shape"])


def _json(folder: Path, name: str) -> Json:
    return json.loads((folder / f"{name}.json").read_bytes())
