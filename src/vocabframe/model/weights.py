"""Find the tensors that have a row for each token, or refuse by name."""

import glob
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Flag, Place, notify, require
from vocabframe.formats.locating import SENTENCE_FILES
from vocabframe.model.configs import MODEL_TYPES, sections, to_json, vocabulary_sizes
from vocabframe.model.tensors import FLOAT_BYTES, Row, Tensor, read_tensors, write_gathered
from vocabframe.result.extra_files import StoredFile
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint, hub_errors
from vocabframe.tokenizer.spec import TokenizerSpec

WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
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
# Tensors that are as long as the vocabulary only by chance.
_POSITIONS = re.compile(r"position|pos_emb|wpe")
_INNER = re.compile(r"\.\d+\.|norm|\bln_|dense|transform\b|pooler|token_type|attn|conv", re.I)


@dataclass(frozen=True)
class Savings:
    """The size of the model's stored tensors."""

    parameters_before: int
    parameters_after: int
    bytes_before: int
    bytes_after: int


@dataclass(frozen=True)
class Model:
    """A model that is safe to give other rows."""

    checkpoint: Checkpoint
    shards: Mapping[str, list[Tensor]]
    axes: Mapping[str, int]  # the tensors with a row for each token, and the axis that has them
    rows: int
    companions: list[str]

    @property
    def tensors(self) -> list[Tensor]:
        return list(chain(*self.shards.values()))

    @property
    def hashes_ids(self) -> bool:
        """Whether it has tables of n-grams of IDs, so that no old token may move."""
        return any(re.search(r"hash|engram|ngram_embedding(\.|_?\d)", t.name) for t in self.tensors)

    def savings(self, rows: int) -> Savings:
        both = self.tensors, [t.resized(self.axes.get(t.name), rows) for t in self.tensors]
        parameters = [sum(math.prod(tensor.shape) for tensor in each) for each in both]
        return Savings(*parameters, *(sum(tensor.size for tensor in each) for each in both))

    def files(self, rows: Sequence[Row]) -> dict[str, Content]:
        """The new model by file name. Large files are functions that write them."""
        files: dict[str, Content] = {name: partial(self._write, name, rows) for name in self.shards}
        files |= {name: StoredFile.at(self.checkpoint.path(name)) for name in self.companions}
        if WEIGHTS not in self.shards:
            index, new = self.checkpoint.json(_INDEX), self.savings(len(rows))
            totals = {"total_parameters": new.parameters_after, "total_size": new.bytes_after}
            files[_INDEX] = to_json(index | {"metadata": totals})
        return files

    def _write(self, name: str, rows: Sequence[Row], out: Path) -> None:
        if not self.checkpoint.path(name).exists():  # only now, so that a dry run fetches none
            self.checkpoint.find(glob.escape(name))
        write_gathered(self.checkpoint.path(name), self.axes, rows, out)


class _UnsafeError(Exception):
    """Why a model cannot be given other rows."""


def open_model(spec: TokenizerSpec) -> Model | None:
    """The model beside a tokenizer, or None if there are no weights."""
    checkpoint = spec.checkpoint or NO_FILES
    try:
        shards = {name: _tensors(checkpoint, name) for name in _shard_names(checkpoint)}
        return _model(spec, checkpoint, shards) if shards else None
    except _UnsafeError as why:
        raise ConfigError(
            f"{Place(checkpoint.name)}: the model cannot be resized safely: {why}. "
            f"Pass {Flag('model', False)} to change the tokenizer alone."
        ) from None


def _shard_names(checkpoint: Checkpoint) -> list[str]:
    try:
        listing = checkpoint.listing()
    except ConfigError:  # the hub does not answer, and the cache may serve
        if not checkpoint.present(WEIGHTS, _INDEX):
            raise
        listing = checkpoint.present("*")
    names = [WEIGHTS] if WEIGHTS in listing else []
    if not names and _INDEX in listing and (checkpoint.present(_INDEX) or checkpoint.find(_INDEX)):
        shard_of = checkpoint.json(_INDEX).get("weight_map")
        names = sorted(set(map(str, shard_of.values()))) if isinstance(shard_of, dict) else []
        if not names or not all(re.fullmatch(r"[^/\\]+\.safetensors", name) for name in names):
            raise _UnsafeError(f"{_INDEX} has no weight_map of safetensors files beside it")
    if "adapter_config.json" in listing:
        raise _UnsafeError("a PEFT adapter lies beside it. Merge it first, with merge_and_unload()")
    for name in filter(_OTHER_WEIGHTS.fullmatch, listing):
        is_needless = _TRAINING_STATE.fullmatch(name) or (names and _COPIES.fullmatch(name))
        if name not in names and not is_needless:
            raise _UnsafeError(
                f"{name} may be a part of it, and only {WEIGHTS} and its shards are read, no "
                "pickle. If it is no part, take it out of a copy of the folder"
            )
    return names


def _tensors(checkpoint: Checkpoint, name: str) -> list[Tensor]:
    path = checkpoint.path(name)
    if checkpoint.commit is None or path.exists():
        return read_tensors(path)
    parse = require("huggingface_hub", "trim").parse_safetensors_file_metadata
    with hub_errors(checkpoint.name):
        remote = parse(checkpoint.name, name, revision=checkpoint.commit).tensors
    return [Tensor(key, tensor.dtype, tuple(tensor.shape)) for key, tensor in remote.items()]


def _model(spec: TokenizerSpec, checkpoint: Checkpoint, shards: dict[str, list[Tensor]]) -> Model:
    config, tensors = checkpoint.json("config.json"), list(chain(*shards.values()))
    for kind in {str(p.get("model_type")) for _, p in sections(config) if p.get("auto_map")}:
        if kind not in MODEL_TYPES:
            raise _UnsafeError("auto_map names code of its own, which may rely on the old IDs")
        notify("model", f"auto_map is left out, so the result runs on transformers' own {kind}")
    if len(sizes := vocabulary_sizes(config)) > 1:
        raise _UnsafeError(f"config.json states several values of vocab_size ({sizes})")
    tables = [t for t in tensors if _EMBEDDING.fullmatch(t.name) and len(t.shape) == 2]
    rows = sizes[0] if sizes else max((table.shape[0] for table in tables), default=0)
    axes = _vocabulary_axes(tensors, rows, config)
    if not any(table.name in axes for table in tables):
        found = ", ".join(f"{table.name} has {table.shape[0]}" for table in tables) or "none found"
        raise _UnsafeError(f"no known embedding has vocab_size, {rows}, rows ({found})")
    if (last := max(spec.id_to_token.keys() - spec.added_ids, default=0)) >= rows:
        raise _UnsafeError(f"it has {rows} rows, but the tokenizer has ordinary IDs up to {last}")
    return Model(checkpoint, shards, axes, rows, _sentence_files(checkpoint))


def _vocabulary_axes(tensors: list[Tensor], rows: int, config: dict[str, Any]) -> dict[str, int]:
    """Names decide, since a hidden size or a number of positions may equal the vocabulary's."""
    # Fused and feed-forward layers are a few times as wide as a size that the config states.
    other_sizes = {
        value * factor
        for _, part in sections(config)
        for key, value in part.items()
        if type(value) is int and not re.search(r"(?<!type_)vocab_size|_id$", key)
        for factor in (1, 2, 3, 4)
    }
    axes: dict[str, int] = {}
    for tensor in tensors:
        name, shape = tensor.name, tensor.shape
        axis = len(shape) - 1 if name.endswith("final_logits_bias") else 0
        by_chance = _POSITIONS.search(name) or (rows in other_sizes and _INNER.search(name))
        is_near = len(shape) == 2 and 0.9 * rows < shape[0] < 1.1 * rows
        module, _, leaf = name.rpartition(".")  # a scale or a codebook lies beside its weight
        is_packing = re.search(r"scale|qweight|zero|absmax", leaf) and _is_known(f"{module}.weight")
        has_rows = shape and shape[axis] == rows and math.prod(shape[:axis]) == 1 and all(shape)
        may_have_rows = rows in shape or (is_near and re.search(r"embed|head\b", name))
        if is_packing or (_is_known(name) and has_rows and tensor.dtype not in FLOAT_BYTES):
            raise _UnsafeError(f"{name} is quantized ({tensor.dtype})")
        if _is_known(name) and has_rows:
            axes[name] = axis
        elif (may_have_rows and not by_chance) or re.fullmatch(r"(.*\.)?lm_head\.weight", name):
            raise _UnsafeError(f"{name} {list(shape)} is no known table of {rows} tokens' rows")
    return axes


def _is_known(name: str) -> bool:
    return bool(_EMBEDDING.fullmatch(name) or HEAD.fullmatch(name))


def sentence_modules(checkpoint: Checkpoint) -> list[tuple[str, str]]:
    """The class and the folder of each module, if this is a model of sentence-transformers."""
    listed = (m if isinstance(m, dict) else {} for m in checkpoint.json("modules.json", list))
    return [(str(module.get("type")), str(module.get("path") or ".")) for module in listed]


def _sentence_files(checkpoint: Checkpoint) -> list[str]:
    names = checkpoint.present(*SENTENCE_FILES)
    for kind, folder in sentence_modules(checkpoint):
        known = {"Transformer", "StaticEmbedding"} if folder == "." else _BLIND_MODULES
        if not kind.startswith("sentence_transformers.") or kind.split(".")[-1] not in known:
            raise _UnsafeError(f"its module {kind} may hold a vocabulary of its own")
        if checkpoint.path(folder) != checkpoint.folder:
            names += checkpoint.find(f"{glob.escape(folder)}/*")
    return names
