"""Reads token files back, for `decode`."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vocabframe.corpus.find.ignored import head_of
from vocabframe.encoding.framing import without_marks
from vocabframe.encoding.layouts import LAYOUTS, TYPES, Flat, Megatron
from vocabframe.encoding.opening import Opened
from vocabframe.encoding.token_files import TokenFile
from vocabframe.engine.codec import Encoded
from vocabframe.errors import ArtifactError, Place
from vocabframe.result.result import Vocabulary, vocabulary_id
from vocabframe.storage.parquet import StoredTable, check_version, damaged
from vocabframe.storage.staging import is_cut_off, replacing

Description = Mapping[str, Any]
PART = re.compile(r".*-[0-9a-f]{16}\.parquet")  # the name of one in a folder of parts
COMPLETE = ".vocabframe-complete"  # hidden and empty, or Polars or datasets would read it
_ALIKE = ("dtype", "tokens", "documents", "vocabulary_id", "corpus_id", "shuffle")


def read_tokens(path: Path, opened: Opened) -> list[Encoded] | None:
    """The documents of token files, less the marks that `encode` added. None for any other file."""
    if path.is_dir() or head_of(path).startswith(b"PAR1"):
        return list(_read_tables(path, opened))
    if is_cut_off(path.parent, path.name):
        with replacing(path.parent, path.name):
            pass
    file, megatron = TokenFile(path), Megatron()
    if (description := file.description()) is None:
        if path.suffix != ".bin" or not (index := megatron.beside(path)[0]).is_file():
            return None
        with suppress(LookupError):
            return [_indexed(path, megatron.read_dtype(index.read_bytes()), megatron)]
        raise damaged(index, f"it does not tell the type of the IDs in {path}")
    _check(file.about, description, opened)
    if "shards" not in description:
        return [_read_file(file, description, opened)]
    try:
        listed = {TokenFile(path.with_name(each["file"])): each for each in description["shards"]}
    except (TypeError, KeyError, ValueError):
        listed = {}
    if not listed:
        raise damaged(file.about, "it lists no shards")
    found = []
    for shard, facts in listed.items():
        own = shard.description() or {}
        if any(own.get(key) != facts.get(key, description.get(key)) for key in _ALIKE):
            raise damaged(shard.ids, f"it is not the shard that {file.about} lists")
        found.append(_read_file(shard, own, opened))
    return found


def is_encoded_by(description: Description, opened: Opened) -> bool:
    """By this vocabulary, or by one that it extends."""
    found, size = description.get("vocabulary_id"), description.get("vocabulary_size")
    if found == opened.vocabulary_id:
        return True
    ours = opened.vocabulary
    return ours is not None and type(size) is int and found == _id_of_first(ours, size)


@lru_cache(8)
def _id_of_first(vocabulary: Vocabulary, size: int) -> str:
    return vocabulary_id(vocabulary.frame.head(size))


def _check(path: Path, description: Description, opened: Opened) -> None:
    check_version(path, description)
    if not is_encoded_by(description, opened):
        raise ArtifactError(
            f"{Place(path)} was encoded with another vocabulary. Give that one's folder."
        )


def _read_tables(path: Path, opened: Opened) -> Iterator[Encoded]:
    if path.is_dir() and not (path / COMPLETE).exists():
        raise ArtifactError(
            f"{Place(path)} is no complete folder of token files, as it lacks {COMPLETE}. "
            "Run encode again, or name one of its parts."
        )
    parts = (part for part in path.rglob("*") if PART.fullmatch(part.name))
    for table in map(StoredTable, sorted(parts, key=str) if path.is_dir() else [path]):
        if table.header.get("layout") != "parquet":
            raise ArtifactError(
                f"{Place(table.path)} is no token file. Give one that encode wrote."
            )
        _check(table.path, table.header, opened)
        for frame in table.frames():
            lists = frame["input_ids"].drop_nulls().rechunk().to_arrow()
            encoded = lists.flatten().to_numpy(), lists.offsets.to_numpy()
            yield _unmarked(encoded, table.header, opened)


def _read_file(file: TokenFile, description: Description, opened: Opened) -> Encoded:
    path, layout = file.ids, LAYOUTS.get(str(description.get("layout", "flat")))
    if str(description["dtype"]) not in TYPES or layout is None:
        raise damaged(file.about, "its dtype or its layout is unknown")
    dtype = np.dtype(TYPES[description["dtype"]])
    if os.path.getsize(path) / dtype.itemsize != description.get("tokens"):
        raise damaged(path, f"it is not as long as {file.about} says")
    has_index = description.get("eos_id") is not None or layout.beside(path)[0].exists()
    if layout.field in description and has_index:
        return _unmarked(_indexed(path, dtype, layout), description, opened)
    ids = np.fromfile(path, dtype)
    offsets = np.union1d(np.flatnonzero(ids == description.get("bos_id")), [0, len(ids)])
    return _unmarked((ids, offsets), description, opened)


def _indexed(path: Path, dtype: np.dtype[Any], layout: Flat) -> Encoded:
    index, tokens = layout.beside(path)[0], os.path.getsize(path) / dtype.itemsize
    with suppress(LookupError, ValueError):
        offsets = layout.read_index(index.read_bytes())
        if (offsets[0], offsets[-1]) == (0, tokens) and (np.diff(offsets) >= 0).all():
            return np.fromfile(path, dtype), offsets
    raise damaged(index, f"its documents do not end where those of {path} do")


def _unmarked(encoded: Encoded, description: Description, opened: Opened) -> Encoded:
    bos, eos = description.get("bos_id"), description.get("eos_id")
    opening, closing = () if bos is None else opened.codec.opening or (bos,), opened.codec.closing
    closing += () if eos is None or closing[-1:] == (eos,) else (eos,)
    added = description.get("marks_added", ["opening", "closing"])
    return without_marks(*encoded, opening * ("opening" in added), closing * ("closing" in added))
