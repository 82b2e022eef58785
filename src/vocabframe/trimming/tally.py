"""Count any Hugging Face tokenizer's tokens over a corpus.

counts = count_corpus(source, TokenTally(load_tokenizer(name)), options)
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from vocabframe import scan
from vocabframe.artifacts import Counts
from vocabframe.config import ScanConfig
from vocabframe.corpus import Batch, Cut
from vocabframe.engine.chunks import Mask, batch_bytes, count_runs
from vocabframe.errors import ConfigError
from vocabframe.trimming.fast import FastEncoder
from vocabframe.trimming.spec import TokenizerSpec

# A batch gives tokens at once, or chunks that are encoded later. Which one can change in the
# middle of a run, if gigatoken is found out, so the first character of `text` tells.
_TOKEN, _CHUNK = "t", "c"
_SCHEMA = {"text": pl.String, "count": pl.UInt64}
_JOINED = 32  # chunks in one text

# The UTF-8 of the characters beyond ASCII that are white space, as numbers.
_WIDE_BLANKS = [
    int.from_bytes(character.encode())
    for character in map(chr, range(0x80, 0x3001))
    if character.isspace()
]


class TokenTally:
    """A `Tally` whose types are the tokenizer's own spellings, such as `Ġthe`.

    The counts are those of `encode(document, add_special_tokens=False)`, with stored truncation,
    padding and dropout ignored. `fast` allows gigatoken, and changes no count.
    """

    def __init__(self, spec: TokenizerSpec, fast: bool = True) -> None:
        self.spec = spec
        self.cut: Cut = "space" if spec.cuts_at_spaces else "never"
        self.settings = {"scanner": "tokenizer", "tokenizer_id": spec.tokenizer_id}
        self._fast = FastEncoder(spec) if fast else None
        self._tokens = pl.Series([None] * (max(spec.id_to_token, default=0) + 1), dtype=pl.String)
        self._tokens.scatter(list(spec.id_to_token), list(spec.id_to_token.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self.spec.text, self._fast is not None)

    def chunks(self, batch: Batch) -> pl.DataFrame:
        if self._fast and (ids := self._fast.encode(batch.texts)) is not None:
            return _tagged(_TOKEN, self._spelled(np.bincount(ids, minlength=len(self._tokens))))
        if self.cut == "never":  # whole documents hardly repeat, and are too large to hold on to
            whole = batch.frame().select("text", count=pl.lit(1, pl.UInt64))
            return _tagged(_TOKEN, self._encoded(whole))
        if self.spec.drops_blanks:  # shorter chunks repeat more
            codes = batch_bytes(batch)
            return _tagged(_CHUNK, count_runs(batch, (codes == 32) | (codes == 10)))
        return _tagged(_CHUNK, space_chunks(batch))

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        is_token = chunks["text"].str.starts_with(_TOKEN)
        plain = chunks.with_columns(pl.col("text").str.slice(1))
        texts = _joined(plain.filter(~is_token), self.spec.drops_blanks)
        return pl.concat([plain.filter(is_token), self._encoded(texts)])

    def kind(self) -> pl.Expr:
        return token_kind(self.spec)

    def _encoded(self, texts: pl.DataFrame) -> pl.DataFrame:
        """(text, count) of texts to (text, count) of their tokens."""
        totals = np.zeros(len(self._tokens), np.uint64)
        for part in in_slices(texts):
            rows = self.spec.encode_all(part["text"].to_list())
            ids = np.fromiter(chain.from_iterable(rows), np.intp)
            np.add.at(totals, ids, part["count"].to_numpy().repeat(list(map(len, rows))))
        return self._spelled(totals)

    def _spelled(self, totals: np.ndarray[Any, Any]) -> pl.DataFrame:
        seen = np.flatnonzero(totals)
        return pl.DataFrame({"text": self._tokens.gather(seen), "count": totals[seen]}, _SCHEMA)


def counts_by_id(spec: TokenizerSpec, counts: Counts | None) -> dict[int, int]:
    """Counts by token ID. They are refused unless this very tokenizer made them."""
    if counts is None:
        return {}
    if counts.settings.get("tokenizer_id") != spec.tokenizer_id:
        raise ConfigError("The counts were not made with this tokenizer. Give the corpus instead.")
    return {spec.token_to_id[text]: n for text, n in counts.frame.select("text", "count").rows()}


def token_kind(spec: TokenizerSpec) -> pl.Expr:
    """The scanner's kind for the token in `text`; null if it is special or part of a character."""
    ids = [i for i, text in spec.decoded.items() if text and i not in spec.special_ids]
    decoded = pl.DataFrame({"text": [spec.decoded[i] for i in ids]}, {"text": pl.String})
    kinds = decoded.select(scan.kind(ScanConfig())).to_series()
    tokens = pl.Series([spec.id_to_token[i] for i in ids], dtype=pl.String)
    return pl.col("text").replace_strict(tokens, kinds, default=None, return_dtype=pl.String)


def space_chunks(batch: Batch) -> pl.DataFrame:
    """(text, count) of a batch that is cut at `space_starts`."""
    return count_runs(batch, space_starts(batch))


def space_starts(batch: Batch) -> Mask:
    """For each of a batch's bytes, whether it is a U+0020 that follows a non-blank."""
    codes = batch_bytes(batch)
    starts: Mask = codes == 32
    starts[1:] &= codes[:-1] > 32
    wide = np.flatnonzero(starts[1:] & (codes[:-1] > 127)) + 1
    last = [codes.take(wide - back, mode="clip").astype(np.uint32) for back in (1, 2, 3)]
    two = last[1] << 8 | last[0]
    starts[wide[np.isin(two, _WIDE_BLANKS) | np.isin(last[2] << 16 | two, _WIDE_BLANKS)]] = False
    return starts


def in_slices(texts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """About 256 kB of `text` at a time, since an encoding is a hundred times its text's size."""
    ends = (texts["text"].str.len_bytes().cast(pl.UInt64) + 16).cum_sum() // 2**18
    start = 0
    for length in ends.unique_counts():
        yield texts.slice(start, length)
        start += length


def _joined(chunks: pl.DataFrame, drops_blanks: bool) -> pl.DataFrame:
    """Chunks of equal count, put end to end: `tokenizers` pays more per text than per word.

    That undoes a cut, so it is as exact as cutting, for chunks that had a cut at both ends.
    """
    inner = chunks["text"].str.contains(r"^[ \n]" if drops_blanks else r"(?s)^ .*\S$")
    group = pl.int_range(pl.len()) // _JOINED
    joined = chunks.filter(inner).sort("count").group_by("count", group=group)
    texts = joined.agg(pl.col("text").str.join(""))
    return pl.concat([chunks.filter(~inner), texts.select("text", "count")])


def _tagged(tag: str, counts: pl.DataFrame) -> pl.DataFrame:
    return counts.with_columns(text=tag + pl.col("text"))


def _revive(text: str, fast: bool) -> TokenTally:
    return TokenTally(TokenizerSpec.from_json(text), fast)
