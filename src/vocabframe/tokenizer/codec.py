"""Encoding and decoding with a `tokenizer.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe.corpus import Batch
from vocabframe.engine import Tally, cuts
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.codec import Codec, Encoded, describe, look_up, non_blank
from vocabframe.errors import CorpusError, Flag
from vocabframe.result import Vocabulary
from vocabframe.tokenizer.encoder import Encoder
from vocabframe.tokenizer.losses import Losses
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.roles import Roles, stored_configs
from vocabframe.tokenizer.spec import TokenizerSpec

# Bytes of memory, as measured: for text in flight; for an entry; and if tokenizers holds it too.
_WORKING, _PER_ENTRY, _WITH_LIBRARY = 100 * 10**6, 900, 3_000
_TOKEN_SCHEMA = {"chunk": pl.UInt32, "id": pl.UInt32, "missing": pl.String, "opens": pl.Boolean}


class TokenizerCodec(Codec):
    """It reads special tokens' spellings as `spec` does: see `with_markers_as_text`."""

    _allows_special = False

    def __init__(self, spec: TokenizerSpec, roles: Roles | None = None) -> None:
        self.spec, self.cut, self.chunking = spec, spec.cut, spec.chunking
        self.byte_ids, self.size = spec.byte_ids, spec.size
        # Unigram must name an unk, even where bytes spell all that it lacks.
        self.unk_id = None if spec.unk_id in spec.byte_ids else spec.unk_id
        self.opening, self.closing, eos, self.pad_id, bos = roles or Roles.of(spec, {})
        unsaid = next(iter(spec.find(["<|endoftext|>"]).values()), None)  # by GPT-2's files
        self.bos_id, self.eos_id = (unsaid if id is None else id for id in (bos, eos))

    @cached_property
    def texts(self) -> Mapping[int, str]:  # type: ignore[override]
        return self.spec.id_to_token

    def allowing_special(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _allows_special=True)
        for name in ("_encoder", "_losses"):
            vars(twin).pop(name, None)
        return twin

    @cached_property
    def _encoder(self) -> Encoder:
        if self._allows_special:
            return Encoder(replace(self.spec, markers_as_text=False), self.chunking)
        return Encoder(self.spec.without_marker_pieces(), self.chunking)

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self._encoder.spec)

    def prepare(self) -> bool:
        _ = self._encoder.kernel
        return True

    def keep_within(self, budget: Budget, *, measuring: bool = False) -> None:
        self._encoder.budget = budget
        if budget.limit:
            entries, kernel = len(self.spec.model), None if measuring else self._encoder.kernel
            each = _PER_ENTRY if kernel and kernel.encode_words else _WITH_LIBRARY
            budget.require(_WORKING + entries * each, f"A tokenizer of {entries:,} entries")

    @cached_property
    def entries(self) -> pl.DataFrame:
        spec, schema = self.spec, {"id": pl.UInt32, "text": str, "reserved": bool, "kind": str}
        reserved = {*spec.special_ids, self.unk_id}
        rows = [(id, text, id in reserved, None) for id, text in spec.id_to_token.items()]
        decoded = pl.Series(list(spec.decoded.values()), dtype=pl.String)
        return describe(pl.DataFrame(rows, schema, orient="row"), decoded)

    def encode(self, texts: pa.Array) -> Encoded:
        return self._encoder.encode(texts)

    def dropped(self, texts: pa.Array) -> Counter[str]:
        found = Counter[str]()
        if self.spec.unk_id is not None or not self._losses.gaps:
            return found
        texts = texts.take(self._losses.suspects(texts))
        chunks = texts if self.cut is None else cut_runs(Batch(texts), self.chunking)[0]
        distinct, times = pc.value_counts(chunks).flatten()
        for row, gone in self._losses.unspelled(distinct).items():
            text, count = distinct[row].as_py(), times[row].as_py()
            for place in sorted(gone):
                found[text[place]] += count
        return found

    @cached_property
    def blank_ids(self) -> list[int]:
        return [id for id, text in self.spec.decoded.items() if text and text.isspace()]

    def stray(self, byte: int) -> int:
        raise CorpusError(
            f"Byte 0x{byte:02X} is not UTF-8, and this tokenizer takes only text. "
            f"Convert the input, or pass {Flag('out')} with {Flag('encoding')}."
        )

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        yield self.spec.tokenizer.decode(ids.tolist(), skip_special_tokens=False).encode()

    @property
    def rules(self) -> dict[str, Any]:
        markers_as_text = self._encoder.spec.markers_as_text
        return {"tokenizer_id": self.spec.tokenizer_id, "markers_as_text": markers_as_text}

    def divided(self, chunks: pl.DataFrame) -> pl.DataFrame:
        return chunks if self.cut is None else divided(self._encoder.spec, chunks)

    def tokens(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """(chunk, text) to (chunk, id), in order."""
        ids, offsets = self._encoder.encode_distinct(chunks["text"].rechunk().to_arrow())
        return pl.DataFrame(
            {"chunk": chunks["chunk"].to_numpy().repeat(np.diff(offsets)), "id": ids}
        )

    def unknown(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """(chunk, text) to the (chunk, text) of each unk."""
        rows = pl.DataFrame(self._missing(chunks)[0], _TOKEN_SCHEMA, orient="row")
        return rows.filter(pl.col("id").eq_missing(self.unk_id)).select("chunk", text="missing")

    def measured(self, chunks: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        tokens, texts, lost = self.tokens(chunks), chunks["text"].rechunk().to_arrow(), []
        lacks = pl.col("id").is_in(list(self._lacking))
        # Offsets cost time, so only the chunks that need them are encoded again.
        again = chunks.join(tokens.filter(lacks), on="chunk", how="semi")
        plain = tokens.filter(~lacks).with_columns(missing=pl.lit(None, pl.String), opens=False)
        rows, unknown = self._missing(again)

        removed, unspelled = self._losses.removed(texts), self._losses.unspelled(texts)
        # A BPE puts an unk after the fallback bytes that follow it, which shifts its offsets.
        lacked = unspelled if self._losses.gaps else unknown
        for chunk in removed.keys() | lacked.keys():
            text, gone = texts[chunk].as_py(), removed.get(chunk, set())
            every = gone | lacked.get(chunk, set())
            lost.append((chunk, "".join(text[place] for place in every)))
            dropped = every if self.unk_id is None else gone
            rows += [(chunk, None, text[place], True) for place in dropped]
        spelled = pl.DataFrame(lost, {"chunk": pl.UInt32, "lost": pl.String}, orient="row")
        losses = chunks.join(spelled, on="chunk", how="left").select(
            "chunk",
            characters=non_blank(pl.col("text")),
            lost_characters=non_blank(pl.col("lost")).fill_null(0),
        )
        return pl.concat([plain, pl.DataFrame(rows, _TOKEN_SCHEMA, orient="row")]), losses

    @cached_property
    def _lacking(self) -> frozenset[int]:
        partial = self.entries.filter(pl.col("decoded").is_null())["id"]
        return frozenset([*partial, *([] if self.unk_id is None else [self.unk_id])])

    def _missing(self, chunks: pl.DataFrame) -> tuple[list[Any], dict[int, set[int]]]:
        """The tokens that are unk or a part of a character, and by chunk the places of the unks."""
        unknown = defaultdict[int, set[int]](set)
        texts, lacking, rows = chunks["text"].to_list(), self._lacking, []
        encodings = self._encoder.spec.tokenizer.encode_batch(texts, add_special_tokens=False)
        for chunk, text, encoding in zip(chunks["chunk"], texts, encodings, strict=True):
            last = None
            for id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
                if id == self.unk_id:
                    rows.append((chunk, id, text[start:end].strip() or text[start:end], True))
                    unknown[chunk].update(range(start, end))
                elif id in lacking:
                    while end - start > 1 and text[end - 1].isascii():
                        end -= 1
                    rows.append((chunk, id, text[end - 1 : end], end != last))
                    last = end
        return rows, unknown


class ByteCodec(TokenizerCodec):
    """For entries that begin with the 256 bytes, and each have their `bytes` in hexadecimal."""

    is_lossless = True

    def __init__(self, spec: TokenizerSpec, vocabulary: Vocabulary, pretokens: Tally) -> None:
        super().__init__(spec, Roles.of(spec, stored_configs(vocabulary)))
        if not spec.has_superwords:  # for which the entries tell more than the pre-tokens
            self.cut, self.chunking = pretokens.cut, pretokens.chunking
        self._frame = vocabulary.frame
        self.bos_id = next(iter(self.opening), None)  # an EOS may be spelled as GPT-2's BOS is

    @cached_property
    def texts(self) -> Mapping[int, str]:  # type: ignore[override]
        return dict(enumerate(self._frame["text"].to_list()))

    @cached_property
    def _bytes(self) -> list[bytes]:
        spellings = list(map(bytes.fromhex, self._frame["bytes"].to_list()))
        for id in self.opening:  # which is stored without bytes
            spellings[id] = self.texts[id].encode()
        return spellings

    def allowing_special(self) -> Self:
        twin = super().allowing_special()
        spellings = [token.content.encode() for token in self.spec.added]

        def spares(cut: cuts.Cut) -> bool:
            return not any(cut.starts(np.frombuffer(data, np.uint8)).any() for data in spellings)

        twin.cut = self.cut if self.cut and spares(self.cut) else None
        twin.chunking = self.chunking if spares(self.chunking) else twin.cut or cuts.NOWHERE
        return twin

    @cached_property
    def entries(self) -> pl.DataFrame:
        return super().entries.with_columns(self._frame["text"])

    def stray(self, byte: int) -> int:
        return byte

    def decode(self, ids: NDArray[np.integer[Any]]) -> Iterator[bytes]:
        return look_up(self._bytes, ids)
