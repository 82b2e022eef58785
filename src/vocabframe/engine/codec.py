"""Text to IDs and back. `encode` and `audit` both go through a codec, and so agree."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.budget import Budget
from vocabframe.engine.cuts import Cut
from vocabframe.errors import ConfigError, require
from vocabframe.settings import ScanConfig
from vocabframe.text.scripts import scripts_of

Ids = NDArray[np.uint32]
Encoded = tuple[Ids, NDArray[np.int64]]  # the IDs of several texts, and where each text's begin

PARTIAL = "partial"  # the kind and script of an entry that is only a part of a character
_SLICE = 1 << 16  # IDs decoded at a time


class Codec(ABC):
    """It is made, and it encodes and decodes, without Polars' threads, which a fork loses."""

    cut: Cut | None  # where a long text may be parted without changing its IDs
    chunking: Cut  # the finest such rule
    opening: tuple[int, ...]  # the marks that its own library puts around a document
    closing: tuple[int, ...] = ()
    unk_id: int | None = None
    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None
    texts: Mapping[int, str]  # of the entries, in the order of their IDs
    byte_ids: frozenset[int] = frozenset()  # the entries of one byte, which spell any text
    is_lossless = False  # whether decoding gives back every byte

    @property
    @abstractmethod
    def entries(self) -> pl.DataFrame:
        """(id, text, reserved, decoded, kind, script) and perhaps more."""

    @property
    @abstractmethod
    def rules(self) -> Mapping[str, Any]:
        """As JSON, all that decides its IDs."""

    def divided(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """The rows, with several for a `text` that is too long to encode at once."""
        return chunks

    @cached_property
    def size(self) -> int:
        """One more than the highest ID, since a foreign tokenizer may leave gaps."""
        return max(self.texts, default=-1) + 1

    @abstractmethod
    def allowing_special(self) -> Self:
        """A copy that reads a reserved entry's spelling as that entry, and not as text."""

    def prepare(self) -> bool:
        """Get ready to encode without Polars' threads, and tell whether it can."""
        return False

    def keep_within(self, budget: Budget, *, measuring: bool = False) -> None:  # noqa: B027
        """Size what it remembers by this, and refuse work that would break the limit."""

    def guarding_eos(self) -> Self:
        """The codec for documents that end in EOS, which their text must then not give."""
        return self

    @abstractmethod
    def encode(self, texts: pa.Array) -> Encoded:
        """The IDs of a large_string array, without marks. The offsets end with their number."""

    def encode_cut(self, documents: list[list[str]], terms: bool) -> Encoded:
        """`encode` or `terms`, for documents that the user has cut into tokens."""
        raise ConfigError(
            "A list cannot be encoded. Give str or bytes, or call encode_batch for several texts. "
            "Only a vocabulary built from token records takes lists of tokens."
        )

    def terms(self, texts: pa.Array) -> Encoded:
        """As `encode`, but in any order within a text, and with entries that overlap others."""
        return self.encode(texts)

    def dropped(self, texts: pa.Array) -> Counter[str]:
        """The characters that `encode` passes over, for want of both an entry and an unk."""
        return Counter()

    @cached_property
    def blank_ids(self) -> list[int]:
        """The entries that stand for blanks alone."""
        return [id for id, text in self.texts.items() if text.isspace()]

    @abstractmethod
    def measured(self, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """(chunk, text), numbered from 0, to its tokens and its losses, each in any order.

        A token is (chunk, id, missing, opens). `missing` is the text behind an unk, or the
        character of which a token is only a part. `opens` is true for one token of each such
        occurrence. A dropped character may have a row with no ID.

        The losses are (chunk, characters, lost_characters), neither of which counts blanks.
        """

    @abstractmethod
    def stray(self, byte: int) -> int:
        """The ID for a byte that is not UTF-8."""

    @abstractmethod
    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        """The text of one document's IDs, in parts. Each ID is that of an entry."""


def encode_around(
    split: list[list[str]], encode: Callable[[pa.Array], Encoded], marks: Ids
) -> Encoded:
    """Texts as `re.split` with a group gives them. `marks` has the ID of each separator."""
    ids, offsets = encode(as_texts([run.encode() for runs in split for run in runs[::2]]))
    if not len(marks):
        return ids, offsets
    firsts = np.cumsum([0, *(len(runs) // 2 + 1 for runs in split)])  # of each text's runs
    earlier = firsts - np.arange(len(firsts))  # separators before each text
    return np.insert(ids, np.delete(offsets, firsts), marks), offsets[firsts] + earlier


def is_missing(text: object) -> bool:
    """None, or what pandas has in its place."""
    if isinstance(text, float | np.floating):
        return bool(np.isnan(text))
    return text is None or type(text).__name__ == "NAType"


def matrix(codec: Codec, parts: Iterable[Encoded], first: int = 0) -> Any:
    """A row of counts for each text, with a column for each ID from `first` on. Unk has none."""
    sparse, blocks = require("scipy.sparse", "sparse"), []
    for ids, offsets in parts:
        counts = (ids != codec.unk_id) & (ids >= first)
        offsets = np.append(0, counts.cumsum())[offsets]
        cells = np.ones(offsets[-1], np.int64), ids[counts] - first, offsets
        blocks.append(sparse.csr_matrix(cells, (len(offsets) - 1, codec.size - first)))
        blocks[-1].sum_duplicates()
    if not blocks:
        return sparse.csr_matrix((0, codec.size - first), dtype=np.int64)
    return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")


def look_up(table: list[bytes], ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
    for start in range(0, len(ids), _SLICE):
        yield b"".join([table[id] for id in ids[start : start + _SLICE].tolist()])


def non_blank(text: pl.Expr) -> pl.Expr:
    """How many of a text's characters are not white space."""
    return (text.str.len_chars() - text.str.count_matches(r"\s")).cast(pl.Int64)


def kinds_of(texts: pl.Series) -> pl.Series:
    """The kind that the default scanner would give each text."""
    return texts.to_frame("text").select(kind=scan.kind(ScanConfig())).to_series()


def describe(entries: pl.DataFrame, decoded: pl.Series) -> pl.DataFrame:
    """Entries with their `decoded` text, and a `kind` and `script` for each ordinary one."""
    ordinary = ~pl.col("reserved")
    kind = pl.when(decoded.is_null()).then(pl.lit(PARTIAL)).otherwise(kinds_of(decoded))
    return entries.with_columns(
        decoded=decoded,
        kind=pl.when(ordinary).then(pl.coalesce("kind", kind)),
        script=pl.when(ordinary).then(scripts_of(decoded).fill_null(PARTIAL)),
    )
