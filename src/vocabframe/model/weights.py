"""Find the tensors that have a row for each token, or refuse by name."""

import glob
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from vocabframe.errors import ConfigError, Flag, Place, notify, require
from vocabframe.formats.locating import SENTENCE_FILES
from vocabframe.model.configs import is_known, sections, to_json, vocabulary_sizes
from vocabframe.model.tensors import (
    FLOAT_BYTES,
    Header,
    Row,
    Tensor,
    gathered,
    read_header,
    write_gathered,
)
from vocabframe.result.extra_files import StoredFile
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint, hub_errors
from vocabframe.tokenizer.spec import TokenizerSpec

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_OTHER_WEIGHTS = re.compile(r"[^/]*\.(safetensors|bin|pt|pth|ckpt|pkl|h5|msgpack|onnx|gguf|np[yz])")
# Other programs' copies of the whole model, which the result does without.
_COPIES = re.compile(
    r"((pytorch|tf|flax|openvino)_)?model([.-][\w.-]+)?\.\w+|consolidated.*|.*\.(onnx|gguf)"
)
_TRAINING_STATE = re.compile(r"(training_args|optimizer|scheduler|scaler|rng_state(_\d+)?)\.\w+")
# The modules of sentence-transformers that see vectors only, never token IDs.
_BLIND_MODULES = {"CNN", "Dense", "Dropout", "LayerNorm", "LSTM", "Normalize", "Pooling"}

_EMBEDDING = re.compile(
    r"(.*\.)?(word_embeddings?|wte|embed_tokens(_per_layer)?|embed_in|shared|tok_embeddings"
    r"|token_embeddings?|tokens_embed|transformer\.w|embeddings?)(\.weight)?"
)
HEAD = re.compile(
    r"((.*\.)?(lm_head|generator_lm_head|predictions|embed_out|proj_out|output_projection"
    r"|vocab_projector|lm_loss|pred_layer\.proj)(\.decoder|\.out_proj)?"
    r"|decoder|output|head)\.(weight|bias)"
    r"|(.*\.)?final_logits_bias"
)
_HASHED = re.compile(r"hash|engram|ngram_embedding(\.|_?\d)")  # tables of n-grams of IDs
# Tensors that are as long as the vocabulary only by chance.
_POSITIONS = re.compile(r"position|pos_emb|wpe")
_INNER = re.compile(r"\.\d+\.|norm|\bln_|dense|transform\b|pooler|token_type|attn|conv", re.I)


@dataclass(frozen=True)
class Model:
    """A model that is safe to give other rows."""

    checkpoint: Checkpoint
    shards: Mapping[str, Header]
    axes: Mapping[str, int]  # the tensors with a row for each token, and the axis that has them
    rows: int
    companions: tuple[str, ...]
    hashes_ids: bool  # so that no old token may move

    def size(self, rows: int) -> tuple[int, int]:
        """The stored parameters and their bytes, with so many rows."""
        tensors = [t for header in self.shards.values() for t in gathered(header, self.axes, rows)]
        return sum(math.prod(t.shape) for t in tensors), sum(t.end - t.start for t in tensors)

    def files(self, rows: Sequence[Row]) -> dict[str, Content]:
        """The new model by file name. Large files are functions that write them."""
        checkpoint = self.checkpoint
        files: dict[str, Content] = {
            name: StoredFile.at(checkpoint.path(name)) for name in self.companions
        }
        files |= {name: partial(self._write, name, rows) for name in self.shards}
        if _WEIGHTS not in self.shards:
            index = checkpoint.json(_INDEX)
            totals = index["metadata"] = dict(index.get("metadata") or {})
            parameters, totals["total_size"] = self.size(len(rows))
            if "total_parameters" in totals:
                totals["total_parameters"] = parameters
            files[_INDEX] = to_json(index)
        return files

    def _write(self, name: str, rows: Sequence[Row], out: Path) -> None:
        if not self.checkpoint.path(name).exists():  # only now, so that a dry run fetches none
            self.checkpoint.find(glob.escape(name))
        write_gathered(self.checkpoint.path(name), self.axes, rows, out)


def open_model(spec: TokenizerSpec) -> Model | None:
    """The model beside a tokenizer, or None if there are no weights."""
    checkpoint = spec.checkpoint or NO_FILES
    refuse = partial(_refuse, checkpoint)
    try:
        listing = checkpoint.listing()
    except ConfigError:  # the hub does not answer, and the cache may serve
        if not checkpoint.present(_WEIGHTS, _INDEX):
            raise
        listing = checkpoint.present("*")
    names = _shard_names(checkpoint, listing)
    if "adapter_config.json" in listing:
        refuse("a PEFT adapter lies beside the weights. Merge it first, with merge_and_unload()")
    for name in filter(_OTHER_WEIGHTS.fullmatch, listing):
        if name in names or _TRAINING_STATE.fullmatch(name):
            continue
        if not names:
            refuse(f"its weights are in {name}; only {_WEIGHTS} and its shards are read, no pickle")
        if not _COPIES.fullmatch(name):
            refuse(f"{name} may be a part of it. If it is not, take it out of a copy of the folder")
    if not names:
        return None
    config = checkpoint.json("config.json")
    own_code = [part for part in sections(config) if part.get("auto_map")]
    if not all(map(is_known, own_code)):
        refuse(
            "auto_map in config.json names code of its own, which may rely on the old IDs. If "
            "transformers loads it without trust_remote_code, take auto_map out of a copy"
        )
    sizes = vocabulary_sizes(config)
    if len(sizes) > 1:
        refuse(f"config.json states several values of vocab_size ({sizes})")

    shards = {name: _header(checkpoint, name) for name in names}
    tensors = [tensor for header in shards.values() for tensor in header.tensors]
    tables = [t for t in tensors if _EMBEDDING.fullmatch(t.name) and len(t.shape) == 2]
    rows = sizes[0] if sizes else max((table.shape[0] for table in tables), default=0)
    axes = _vocabulary_axes(tensors, rows, config, refuse)
    if not any(table.name in axes for table in tables):
        found = ", ".join(f"{table.name} has {table.shape[0]}" for table in tables) or "none found"
        refuse(f"no known embedding has vocab_size, {rows}, rows ({found})")
    if beyond := [i for i in spec.id_to_token if i >= rows and i not in spec.added_ids]:
        refuse(f"it has {rows} rows, but the tokenizer has ordinary IDs up to {max(beyond)}")
    if own_code:
        notify(
            "model",
            f"auto_map is left out, so the result runs on transformers' own code for "
            f"{own_code[0]['model_type']}, as the original does without trust_remote_code",
        )
    companions = tuple(_sentence_files(checkpoint, refuse))
    hashes_ids = any(_HASHED.search(tensor.name) for tensor in tensors)
    return Model(checkpoint, shards, axes, rows, companions, hashes_ids)


def _refuse(checkpoint: Checkpoint, why: str) -> NoReturn:
    raise ConfigError(
        f"{Place(checkpoint.name)}: the model cannot be resized safely: {why}. "
        f"Pass {Flag('model', False)} to change the tokenizer alone."
    )


def _shard_names(checkpoint: Checkpoint, listing: list[str]) -> list[str]:
    if _WEIGHTS in listing:
        return [_WEIGHTS]
    if _INDEX not in listing or not (checkpoint.present(_INDEX) or checkpoint.find(_INDEX)):
        return []
    shard_of = checkpoint.json(_INDEX).get("weight_map")
    if not isinstance(shard_of, dict) or not shard_of:
        _refuse(checkpoint, f"{_INDEX} has no weight_map")
    names = sorted({str(name) for name in shard_of.values()})
    for name in names:
        if not re.fullmatch(r"[^/\\]+\.safetensors", name):
            _refuse(checkpoint, f"{_INDEX} names {name!r}, not a safetensors file beside it")
    return names


def _header(checkpoint: Checkpoint, name: str) -> Header:
    path = checkpoint.path(name)
    if checkpoint.commit is None or path.exists():
        return read_header(path)
    hub = require("huggingface_hub", "trim")
    with hub_errors(checkpoint.name):
        remote = hub.parse_safetensors_file_metadata(
            checkpoint.name, name, revision=checkpoint.commit
        )
    items = remote.tensors.items()
    return Header(tuple(Tensor(key, t.dtype, tuple(t.shape), *t.data_offsets) for key, t in items))


def _vocabulary_axes(
    tensors: list[Tensor], rows: int, config: dict[str, Any], refuse: Callable[[str], NoReturn]
) -> dict[str, int]:
    """Names decide, since a hidden size or a number of positions may equal the vocabulary's."""
    # Fused and feed-forward layers are a few times as wide as a size that the config states.
    other_sizes = {
        value * factor
        for part in sections(config)
        for key, value in part.items()
        if type(value) is int and not re.search(r"(?<!type_)vocab_size|_id$", key)
        for factor in (1, 2, 3, 4)
    }
    axes: dict[str, int] = {}
    for tensor in tensors:
        name, shape = tensor.name, tensor.shape
        axis = len(shape) - 1 if name.endswith("final_logits_bias") else 0
        known = _EMBEDDING.fullmatch(name) or HEAD.fullmatch(name)
        by_chance = _POSITIONS.search(name) or (rows in other_sizes and _INNER.search(name))
        is_near = len(shape) == 2 and 0.9 * rows < shape[0] < 1.1 * rows
        if known and shape and shape[axis] == rows and math.prod(shape[:axis]) == 1 and all(shape):
            if tensor.dtype not in FLOAT_BYTES:
                refuse(f"{name} is quantized ({tensor.dtype})")
            axes[name] = axis
        elif (rows in shape or (is_near and re.search(r"embed|head\b", name))) and not by_chance:
            refuse(f"{name} {list(shape)} may have a row for each token, but is not known to")
        elif re.fullmatch(r"(.*\.)?lm_head\.weight", name):
            refuse(f"{name} {list(shape)} does not have vocab_size, {rows}, rows")
    for tensor in tensors:  # scales, codebooks and packed weights of an embedding or a head
        module, _, leaf = tensor.name.rpartition(".")
        twin = f"{module}.weight"
        of_tokens = _EMBEDDING.fullmatch(twin) or HEAD.fullmatch(twin)
        if of_tokens and tensor.name not in axes and re.search(r"scale|qweight|zero|absmax", leaf):
            refuse(f"{tensor.name} belongs to a quantized embedding or head")
    return axes


def _sentence_files(checkpoint: Checkpoint, refuse: Callable[[str], NoReturn]) -> list[str]:
    names = checkpoint.present(*SENTENCE_FILES)
    for module in checkpoint.json("modules.json", list):
        if not isinstance(module, dict):
            refuse("modules.json should list objects with a type and a path")
        kind, folder = str(module.get("type")), str(module.get("path") or ".")
        own, short = kind.startswith("sentence_transformers."), kind.rpartition(".")[2]
        if own and folder != "." and short in _BLIND_MODULES:
            checkpoint.path(folder)  # refuses one that leads outside
            names += checkpoint.find(f"{glob.escape(folder)}/*")
        elif not (own and folder == "." and short in ("Transformer", "StaticEmbedding")):
            refuse(f"the module {kind} in modules.json may hold a vocabulary of its own")
    return names
