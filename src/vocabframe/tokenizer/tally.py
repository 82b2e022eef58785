"""Count any Hugging Face tokenizer's tokens over a corpus."""

from typing import Any

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.chunks import count_runs, in_slices, longest
from vocabframe.engine.codec import kinds_of
from vocabframe.errors import ConfigError
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.tokenizer.encoder import ENCODING, Encoder
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.uses import count_uses

_JOINED = 32  # chunks in one text


class TokenTally(Tally):
    """A `Tally` whose types are the tokenizer's own spellings, such as `Ġthe`.

    The counts are those of `encode(document, add_special_tokens=False)`, with stored truncation,
    padding and dropout ignored.
    """

    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec = spec
        self._encoder = Encoder(spec, spec.chunking)
        self.cut, self.chunking = spec.cut, self._encoder.finest_cut or spec.chunking
        rules = {"scanner": "tokenizer", "tokenizer_id": spec.tokenizer_id}
        self.counted = Counted(CountKind.TOKENIZER, rules)

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenTally, (self.spec,)

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        encoder = self._encoder
        if self.cut and encoder.finest_cut and encoder.find_added(batch.texts).any():
            return self.types(count_runs(batch, self.spec.chunking))  # finer cuts might part one
        return None

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        encode, slices = self._encoder.encode_distinct, in_slices(self._texts(chunks))
        parts = ((part, encode(part["text"].rechunk().to_arrow())) for part in slices)
        uses = count_uses(parts, self.spec.size).with_columns(text=pl.Series(self.spec.tokens))
        return uses.filter(pl.col("count") > 0).select("text", "count")

    def memory_for(self, chunks: pl.DataFrame) -> int:
        return ENCODING * longest(self._texts(chunks))

    def _texts(self, chunks: pl.DataFrame) -> pl.DataFrame:
        if self.cut is None:
            return chunks
        if self._encoder.kernel or self.spec.has_superwords:
            return divided(self.spec, chunks)
        return divided(self.spec, _joined(chunks, self.spec.drops_blanks))

    def kind(self) -> pl.Expr:
        return token_kind(self.spec)


def counts_by_id(spec: TokenizerSpec, counts: Counts | None) -> dict[int, int]:
    """Counts by token ID. They are refused unless this very tokenizer made them."""
    if counts is None:
        return {}
    if counts.internal.counted.rules.get("tokenizer_id") != spec.tokenizer_id:
        raise ConfigError("The counts were not made with this tokenizer. Give the corpus instead.")
    return {spec.token_to_id[text]: n for text, n in counts.frame.select("text", "count").rows()}


def token_kind(spec: TokenizerSpec) -> pl.Expr:
    """The scanner's kind for the token in `text`; null if it is special or part of a character."""
    ids = [i for i, text in spec.decoded.items() if text and i not in spec.special_ids]
    kinds = kinds_of(pl.Series([spec.decoded[i] for i in ids], dtype=pl.String))
    tokens = pl.Series([spec.id_to_token[i] for i in ids], dtype=pl.String)
    return pl.col("text").replace_strict(tokens, kinds, default=None, return_dtype=pl.String)


def _joined(chunks: pl.DataFrame, drops_blanks: bool) -> pl.DataFrame:
    """Chunks of equal count, put end to end: `tokenizers` pays more per text than per word.

    That undoes a cut, so it is as exact as cutting, for chunks that had a cut at both ends.
    """
    inner = chunks["text"].str.contains(r"^[ \n]" if drops_blanks else r"(?s)^ .*\S$")
    group = pl.int_range(pl.len()) // _JOINED
    joined = chunks.filter(inner).sort("count").group_by("count", group=group)
    texts = joined.agg(pl.col("text").str.join(""))
    return pl.concat([chunks.filter(~inner), texts.select("text", "count")])
