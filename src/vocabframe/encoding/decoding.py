"""IDs back to text: those of a list, of a file of numbers, or of token files."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocabframe.corpus.find.ignored import head_of
from vocabframe.corpus.open.encodings import as_utf8
from vocabframe.encoding.layouts import LAYOUTS, TYPES, Flat, Megatron
from vocabframe.encoding.opening import Opened
from vocabframe.encoding.token_files import TokenFile
from vocabframe.engine.codec import Codec, Encoded
from vocabframe.errors import ArtifactError, ConfigError, CorpusError, Place
from vocabframe.result.result import Vocabulary, vocabulary_id
from vocabframe.show.text import quote
from vocabframe.storage.parquet import StoredTable, check_version, damaged
from vocabframe.storage.staging import is_cut_off, replacing

Description = Mapping[str, Any]
PART = re.compile(r".*-[0-9a-f]{16}\.parquet")  # the name of one in a folder of parts
COMPLETE = ".vocabframe-complete"  # hidden and empty, or Polars or datasets would read it
_ALIKE = ("dtype", "tokens", "documents", "vocabulary_id", "corpus_id", "shuffle")
_NOT_AN_ID = re.compile(rb"(?<!\S)(?![0-9]{1,18}(?!\S))\S+")


class Documents(NamedTuple):
    ids: NDArray[Any]
    offsets: NDArray[np.int64]
    opening: Sequence[int] = ()  # the marks that `encode` put around each
    closing: Sequence[int] = ()


def decoded(codec: Codec, parts: Sequence[Documents]) -> Iterator[bytes]:
    """Each document from a new line, without its marks. All IDs are checked before any text."""
    for ids, *_ in parts:
        is_wrong = (ids < 0) | (ids >= codec.size)
        if len(codec.texts) < codec.size:  # a foreign tokenizer may leave gaps
            is_wrong = ~np.isin(ids, list(codec.texts))
        for at in np.flatnonzero(is_wrong)[:1]:
            raise ConfigError(
                f"ID {ids[at]} at position {at + 1} is no token's. This vocabulary's IDs run "
                f"from 0 to {codec.size - 1}. Decode with the one that encoded."
            )
    between = b""
    for ids, offsets, opening, closing in parts:
        for start, end in itertools.pairwise(offsets.tolist()):
            for mark in opening:
                start += bool(start < end and ids[start] == mark)
            for mark in reversed(closing):
                end -= bool(start < end and ids[end - 1] == mark)
            yield between
            between = b"\n"
            for text in filter(None, codec.decode(ids[start:end])):
                yield text
                between = b"" if text.endswith(b"\n") else b"\n"


def one_document(codec: Codec, ids: Any) -> Documents:
    """From the IDs of a text within the tokenizer's own marks."""
    with suppress(TypeError, ValueError):  # no iterable, or rows of several lengths
        if not isinstance(ids, np.ndarray | str | bytes):
            ids = ids.tolist() if hasattr(ids, "tolist") else list(ids)
        found = np.asarray(ids, None if len(ids) else np.int64)
        if found.ndim == 1 and found.dtype.kind in "iu":
            return Documents(found, np.array([0, len(found)]), codec.opening, codec.closing)
    raise ConfigError("Give one list of IDs, which are whole numbers, or call decode_batch.")


def parse_ids(data: bytes, name: str) -> NDArray[np.int64]:
    """Whole numbers separated by blanks, or as Python and JSON print a list."""
    data = as_utf8(data, name).translate(bytes.maketrans(b"[],", b"   "))
    if bad := _NOT_AN_ID.search(data):
        line, word = data.count(b"\n", 0, bad.start()) + 1, bad[0].decode(errors="replace")
        raise CorpusError(
            f"{Place(name, line)}: {quote(word, 24)} is not an ID. "
            "Give whole numbers from 0 up, separated by spaces."
        )
    return np.fromstring(data.strip(), np.int64, sep=" ")


def read_tokens(path: Path, opened: Opened) -> list[Documents] | None:
    """None for a file that is no token file."""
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
            return [Documents(*_indexed(path, megatron.read_dtype(index.read_bytes()), megatron))]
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


def _read_tables(path: Path, opened: Opened) -> Iterator[Documents]:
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
            yield _with_marks(encoded, table.header, opened)


def _read_file(file: TokenFile, description: Description, opened: Opened) -> Documents:
    path, layout = file.ids, LAYOUTS.get(str(description.get("layout", "flat")))
    if str(description["dtype"]) not in TYPES or layout is None:
        raise damaged(file.about, "its dtype or its layout is unknown")
    dtype = np.dtype(TYPES[description["dtype"]])
    if os.path.getsize(path) / dtype.itemsize != description.get("tokens"):
        raise damaged(path, f"it is not as long as {file.about} says")
    has_index = description.get("eos_id") is not None or layout.beside(path)[0].exists()
    if layout.field in description and has_index:
        return _with_marks(_indexed(path, dtype, layout), description, opened)
    ids = np.fromfile(path, dtype)
    offsets = np.union1d(np.flatnonzero(ids == description.get("bos_id")), [0, len(ids)])
    return _with_marks((ids, offsets), description, opened)


def _indexed(path: Path, dtype: np.dtype[Any], layout: Flat) -> Encoded:
    index, tokens = layout.beside(path)[0], os.path.getsize(path) / dtype.itemsize
    with suppress(LookupError, ValueError):
        offsets = layout.read_index(index.read_bytes())
        if (offsets[0], offsets[-1]) == (0, tokens) and (np.diff(offsets) >= 0).all():
            return np.fromfile(path, dtype), offsets
    raise damaged(index, f"its documents do not end where those of {path} do")


def _with_marks(encoded: Encoded, description: Description, opened: Opened) -> Documents:
    bos, eos = description.get("bos_id"), description.get("eos_id")
    opening, closing = () if bos is None else opened.codec.opening or (bos,), opened.codec.closing
    closing += () if eos is None or closing[-1:] == (eos,) else (eos,)
    added = description.get("marks_added", ["opening", "closing"])
    return Documents(*encoded, opening * ("opening" in added), closing * ("closing" in added))
