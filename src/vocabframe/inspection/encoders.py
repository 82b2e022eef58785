"""How an audit turns chunks of text into IDs, and finds the text that has no entry."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Protocol

import numpy as np
import polars as pl

from vocabframe.config import REQUIRED_RESERVED
from vocabframe.engine import cuts
from vocabframe.engine.cuts import Cut
from vocabframe.engine.scanning import ScanTally
from vocabframe.subword.spec import TokenizerSpec

TOKEN_SCHEMA = {"chunk": pl.UInt32, "id": pl.UInt32, "missing": pl.String, "opens": pl.Boolean}


class Encoder(Protocol):
    @property
    def entries(self) -> pl.DataFrame:
        """(id, text, reserved, decoded, kind, script) and perhaps more."""

    @property
    def unk_id(self) -> int | None: ...

    @property
    def byte_ids(self) -> frozenset[int]:
        """The entries of one byte, with which any text can be spelled."""

    @property
    def cut(self) -> Cut | None: ...

    @property
    def chunking(self) -> Cut:
        """The bytes before which a batch may be cut without changing its tokens or words."""

    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """(chunk, text) to a row for each token: (chunk, id, missing, opens).

        `missing` is the text behind an unk, or the character of which a token is only a part.
        `opens` is true for one token of each such occurrence.
        """


@dataclass(frozen=True)
class ScanEncoder:
    """A frequency vocabulary."""

    entries: pl.DataFrame
    tally: ScanTally
    unk_id: int = REQUIRED_RESERVED.index("<unk>")
    byte_ids: frozenset[int] = frozenset()

    @property
    def cut(self) -> Cut | None:
        return self.tally.cut

    @property
    def chunking(self) -> Cut:
        return self.tally.chunking

    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        text, unknown = pl.col("text"), pl.col("id") == self.unk_id
        found = self.tally.tokens(chunks.with_columns(count=pl.lit(1, pl.UInt64)))
        if dropped := self.tally.config.drop_kind:
            found = found.filter(~self.tally.kind().is_in(dropped))
        return (
            found.filter(text != "")
            .join(self.entries.select("text", "id"), on="text", how="left")
            .with_columns(pl.col("id").fill_null(self.unk_id))
            .select("chunk", "id", missing=pl.when(unknown).then(text), opens=unknown)
        )


@dataclass(frozen=True)
class SubwordEncoder:
    """A Harris or trimmed vocabulary, or any Hugging Face tokenizer."""

    entries: pl.DataFrame
    spec: TokenizerSpec
    cut: Cut | None
    unk_id: int | None
    byte_ids: frozenset[int]

    @property
    def chunking(self) -> Cut:
        return self.cut or cuts.NOWHERE

    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        rows = self.spec.encode_all(chunks["text"].to_list())
        numbers = chunks["chunk"].to_numpy().repeat([len(row) for row in rows])
        ids = np.fromiter(chain.from_iterable(rows), np.uint32, len(numbers))
        tokens = pl.DataFrame({"chunk": numbers, "id": ids})
        lacks = pl.col("id").is_in(list(self._lacking))
        # Offsets cost time, so only the chunks that need them are encoded again.
        again = chunks.join(tokens.filter(lacks), on="chunk", how="semi")
        plain = tokens.filter(~lacks).with_columns(missing=pl.lit(None, pl.String), opens=False)
        return pl.concat([plain, self._missing(again)])

    @cached_property
    def _lacking(self) -> frozenset[int]:
        partial = self.entries.filter(pl.col("decoded").is_null())["id"]
        return frozenset([*partial, *([] if self.unk_id is None else [self.unk_id])])

    def _missing(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """The rows of `tokens` for each unk and each part of a character."""
        texts, lacking, rows = chunks["text"].to_list(), self._lacking, []
        encodings = self.spec.tokenizer.encode_batch(texts, add_special_tokens=False)
        for chunk, text, encoding in zip(chunks["chunk"], texts, encodings, strict=True):
            last = None
            for id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                if id == self.unk_id:
                    rows.append((chunk, id, text[start:end].strip() or text[start:end], True))
                elif id in lacking:
                    while end - start > 1 and text[end - 1].isascii():
                        end -= 1
                    rows.append((chunk, id, text[end - 1 : end], end != last))
                    last = end
        return pl.DataFrame(rows, TOKEN_SCHEMA, orient="row")
