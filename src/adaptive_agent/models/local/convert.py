"""Convert safetensors to GGUF, a few rows at a time.

The output depends only on the input, and each slice's place in it is known in advance. So an interrupted
conversion continues after the last whole slice of its `.part` file.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from msgspec import Struct
from numpy.typing import NDArray

from .checkpoint import BYTES_PER_VALUE, Description, Tensor, cannot_convert, read_description, read_tensors
from .job import OnProgress
from .machine import require_space

_VALUES_PER_SLICE = 1 << 18  # small enough to stay in the processor's cache
# The larger model takes four bits a weight, which makes it no bigger and no slower than the smaller one.
_WEIGHTS = {"llama": Quantisation.Q8_0, "smollm3": Quantisation.Q4_0}


class _Slice(Struct, frozen=True):
    tensor: Tensor
    quantisation: Quantisation
    first_row: int
    rows: int
    padding: int

    @property
    def size(self) -> int:
        return _stored_size(self.tensor, self.quantisation, self.rows) + self.padding


def convert(folder: Path, target: Path, name: str, on_progress: OnProgress) -> None:
    description = read_description(folder, name)
    tensors = [tensor for tensor in read_tensors(folder, name) if not tensor.name.endswith(".inv_freq")]
    config = description.config
    head_size = config.head_dim or config.hidden_size // config.num_attention_heads
    header = _header(description, head_size, tensors, name, scratch=target.with_name(f"{target.name}.header"))
    slices = [part for one in tensors for part in _slices(one, _quantisation(description, one), head_size)]
    total = len(header) + sum(part.size for part in slices)

    partial = target.with_name(f"{target.name}.part")
    partial.touch()
    written = partial.stat().st_size
    require_space(target.parent, total - written, f"Converting {name}")
    with partial.open("r+b") as output:
        output.write(header)
        for part in slices:
            if output.tell() + part.size <= written:
                output.seek(part.size, os.SEEK_CUR)
                continue
            output.write(_encode(part, head_size))
            on_progress(f"Converting {name}", output.tell(), total)
        output.truncate()
        os.fsync(output.fileno())
    partial.replace(target)


def _header(model: Description, head_size: int, tensors: list[Tensor], name: str, scratch: Path) -> bytes:
    writer = gguf.GGUFWriter(scratch, model.architecture)
    _describe_network(writer, model, head_size)
    _describe_tokenizer(writer, model)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for tensor in tensors:
        stored_name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if stored_name is None or len(tensor.shape) not in (1, 2):
            raise cannot_convert(name, f"it has an unknown tensor, {tensor.name}")
        quantisation = _quantisation(model, tensor)
        size = _stored_size(tensor, quantisation, math.prod(tensor.shape[:-1]))
        writer.add_tensor_info(stored_name, tensor.shape, np.dtype(np.float32), size, quantisation)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        header = scratch.read_bytes()
    finally:
        scratch.unlink(missing_ok=True)
    return header + bytes(-len(header) % gguf.GGUF_DEFAULT_ALIGNMENT)


def _describe_network(writer: gguf.GGUFWriter, model: Description, head_size: int) -> None:
    config = model.config
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{_WEIGHTS[model.architecture].name}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)


def _describe_tokenizer(writer: gguf.GGUFWriter, model: Description) -> None:
    kinds = {None: gguf.TokenType.NORMAL, True: gguf.TokenType.CONTROL, False: gguf.TokenType.USER_DEFINED}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.pre_tokenizer)
    writer.add_token_list(model.tokens)
    writer.add_token_types([kinds[model.added.get(id)] for id in range(len(model.tokens))])
    writer.add_token_merges(model.merges)
    if model.config.bos_token_id is not None:
        writer.add_bos_token_id(model.config.bos_token_id)
    writer.add_eos_token_id(model.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(model.chat_template)


def _quantisation(model: Description, tensor: Tensor) -> Quantisation:
    """The embeddings also choose each token of the output, so they keep eight bits."""
    wanted = _WEIGHTS[model.architecture] if ".layers." in tensor.name else Quantisation.Q8_0
    block, _ = gguf.GGML_QUANT_SIZES[wanted]
    return wanted if len(tensor.shape) == 2 and tensor.shape[1] % block == 0 else Quantisation.F32


def _stored_size(tensor: Tensor, quantisation: Quantisation, rows: int) -> int:
    block, block_bytes = gguf.GGML_QUANT_SIZES[quantisation]
    return rows * tensor.shape[-1] // block * block_bytes


def _slices(tensor: Tensor, quantisation: Quantisation, head_size: int) -> Iterator[_Slice]:
    """Each holds whole attention heads, and the last pads the tensor to the file's alignment."""
    rows = math.prod(tensor.shape[:-1])
    step = max(_VALUES_PER_SLICE // (tensor.shape[-1] * head_size), 1) * head_size
    padding = -_stored_size(tensor, quantisation, rows) % gguf.GGUF_DEFAULT_ALIGNMENT
    for first in range(0, rows, step):
        is_last = first + step >= rows
        yield _Slice(tensor, quantisation, first, min(step, rows - first), padding if is_last else 0)


def _encode(part: _Slice, head_size: int) -> bytes:
    values = _read_rows(part)
    if part.tensor.name.endswith(("q_proj.weight", "k_proj.weight")):
        # Transformers rotates row i of a head with row i + half, and llama.cpp rotates neighbouring rows.
        values = values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    return gguf.quantize(values, part.quantisation).tobytes() + bytes(part.padding)


def _read_rows(part: _Slice) -> NDArray[np.float32]:
    tensor, width = part.tensor, part.tensor.shape[-1]
    stored = np.fromfile(
        tensor.file,
        dtype={"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[tensor.dtype],
        count=part.rows * width,
        offset=tensor.offset + part.first_row * width * BYTES_PER_VALUE[tensor.dtype],
    ).reshape(part.rows, width)
    if tensor.dtype == "BF16":  # the upper half of a float32
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)
