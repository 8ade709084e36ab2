"""Read a Hugging Face model folder: its configuration, its tokenizer and where its tensors lie."""

import json
import math
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..protocol import ModelError

INDEX = "model.safetensors.index.json"
BYTES_PER_VALUE = {"F32": 4, "F16": 2, "BF16": 2}

# llama.cpp splits text by built-in rules that it knows by name. A wrong name gives nonsense, not an error.
_PRE_TOKENIZERS = {
    ("llama", "Digits", "ByteLevel"): "smollm",
    ("smollm3", "Split", "ByteLevel"): "llama-bpe",
}
# SmolLM3's own template thinks at length, and starts with today's date, so that no prefix could be kept.
_CHATML_WITHOUT_THINKING = (
    "{% set opening = '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' %}"
    "{% for message in messages %}"
    "{{ opening if message.role == 'assistant' else '<|im_start|>' + message.role + '\\n' }}"
    "{{ message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ opening }}{% endif %}"
)


class Config(Struct, frozen=True):
    hidden_size: int
    intermediate_size: int
    max_position_embeddings: int
    num_attention_heads: int
    num_hidden_layers: int
    rms_norm_eps: float
    vocab_size: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    rope_theta: float = 10000.0
    bos_token_id: int | None = None


class Description(Struct, frozen=True):
    architecture: str
    config: Config
    tokens: list[str]
    added: dict[int, bool]  # whether each added token is special
    merges: list[str]
    pre_tokenizer: str
    eos_token_id: int
    chat_template: str


class Tensor(Struct, frozen=True):
    name: str
    dtype: str
    shape: tuple[int, ...]
    file: Path
    offset: int


def cannot_convert(name: str, reason: str) -> ModelError:
    return ModelError(
        "unavailable", f"{name} cannot be converted: {reason}. Name a GGUF file or repository of the model."
    )


def read_description(folder: Path, name: str) -> Description:
    try:
        return _describe(folder)
    except FileNotFoundError as error:
        raise cannot_convert(name, f"it has no {Path(error.filename).name}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise cannot_convert(name, f"its description is incomplete ({error})") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise cannot_convert(name, str(error)) from None


def _describe(folder: Path) -> Description:
    raw = _load(folder / "config.json")
    rope = raw.get("rope_scaling") or raw.get("rope_parameters") or {"rope_type": "default"}
    architecture = raw.get("model_type")
    if architecture not in ("llama", "smollm3") or rope.get("rope_type") != "default":
        raise ValueError("only the plain Llama and SmolLM3 architectures are converted from safetensors")
    config = msgspec.convert(raw | rope, Config)
    tokenizer, settings = _load(folder / "tokenizer.json"), _load(folder / "tokenizer_config.json")
    splitters = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    steps = (architecture, *(splitter["type"] for splitter in splitters))
    if tokenizer["model"]["type"] != "BPE" or tokenizer.get("normalizer") or steps not in _PRE_TOKENIZERS:
        raise ValueError("only the tokenizer of the SmolLM family is converted from safetensors")
    template_file = folder / "chat_template.jinja"
    template = template_file.read_text("utf-8") if template_file.is_file() else settings.get("chat_template")
    if not isinstance(template, str):
        raise ValueError("it has no chat template, so it is not an instruct model")
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    texts = {id: text for text, id in ids.items()}
    eos = settings["eos_token"]
    return Description(
        architecture=architecture,
        config=config,
        tokens=[texts.get(id, f"[PAD{id}]") for id in range(config.vocab_size)],
        added={token["id"]: token["special"] for token in tokenizer["added_tokens"]},
        merges=[pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]],
        pre_tokenizer=_PRE_TOKENIZERS[steps],
        eos_token_id=ids[eos if isinstance(eos, str) else eos["content"]],
        chat_template=_CHATML_WITHOUT_THINKING if architecture == "smollm3" else template,
    )


def weight_files(folder: Path) -> list[str]:
    if not (folder / INDEX).is_file():
        return ["model.safetensors"]
    return sorted({Path(name).name for name in _load(folder / INDEX)["weight_map"].values()})


def read_tensors(folder: Path, name: str) -> list[Tensor]:
    try:
        return [tensor for file in weight_files(folder) for tensor in _tensors_of(folder / file)]
    except FileNotFoundError as error:
        raise cannot_convert(name, f"it has no {Path(error.filename).name}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise cannot_convert(name, f"its weights cannot be read ({error})") from None


def _tensors_of(file: Path) -> list[Tensor]:
    """A safetensors file is the length of a JSON header, the header, and the values."""
    size = file.stat().st_size
    with file.open("rb") as content:
        start = 8 + int.from_bytes(content.read(8), "little")
        if start > min(size, 100_000_000):
            raise ValueError(f"{file.name} is not a safetensors file")
        header = json.loads(content.read(start - 8))
    header.pop("__metadata__", None)
    tensors = [
        Tensor(name, entry["dtype"], tuple(entry["shape"]), file, start + entry["data_offsets"][0])
        for name, entry in header.items()
    ]
    for tensor in tensors:
        if tensor.dtype not in BYTES_PER_VALUE:
            raise ValueError(f"{tensor.name} has the type {tensor.dtype}")
        if tensor.offset + math.prod(tensor.shape) * BYTES_PER_VALUE[tensor.dtype] > size:
            raise ValueError(f"{file.name} is cut short")
    return tensors


def _load(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise ValueError(f"{file.name} is not valid JSON") from None
