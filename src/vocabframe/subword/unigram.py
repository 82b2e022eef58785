"""The Unigram learner: the pieces that spell the words shortest, and a probability for each."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vocabframe.subword import lattice, selection
from vocabframe.subword.candidates import Candidates, Flags, Floats, Indices, number_substrings
from vocabframe.subword.lattice import LONGEST_TEXT, UNIT, Block, Inventory, Longs

# Scores are whole 128ths of a nat. SentencePiece keeps its sums below 2^17, and up to there a
# 32-bit float holds every such number. So no sum is rounded, and no tie is broken by chance.
NAT = 128
UNUSED = 0.1  # the uses that every piece is given, so that none is impossible

_text = pl.col("text")


def learn_unigram(
    words: pl.DataFrame, size: int, *, alphabet: Sequence[str], forbidden: Collection[str] = ()
) -> pl.DataFrame:
    """Distinct words (text, count) to at most `size` pieces (text, score), the likeliest first.

    Every character of `alphabet` is a piece, and no piece holds any other character.
    """
    letters = sorted(set(alphabet) - set(forbidden))
    if size < len(letters):
        raise ValueError(f"{len(letters)} characters do not fit in {size} pieces")
    pieces = pl.DataFrame({"text": letters}, {"text": pl.String}).with_columns(uses=0.0)
    if len(runs := _runs(words, letters)):
        blocks, candidates = _lay_out(runs, size, set(forbidden))
        chosen = selection.select(blocks, candidates, size - len(letters))
        pieces = pl.concat([_uses(blocks, candidates, chosen), pieces]).unique("text", keep="first")
    scores = pl.Series("score", -_costs(pieces["uses"].to_numpy()) / NAT)
    return pieces.select("text", scores).sort("score", "text", descending=[True, False])


def unigram_memory(text_bytes: int) -> int:
    """About how much `learn_unigram` takes at its peak, for words of so many bytes in all."""
    return 80_000_000 + 15_000_000 * pl.thread_pool_size() + 140 * text_bytes


def _runs(words: pl.DataFrame, letters: Sequence[str]) -> pl.DataFrame:
    """The stretches of the words that the letters spell, shortest first: text, count, length."""
    known = "".join(rf"\x{{{ord(letter):x}}}" for letter in letters) or "a&&b"
    runs = words.filter(pl.col("count") > 0).select(_text, pl.col("count").cast(pl.Int128))
    for pattern in (f"[{known}]+", f"(?s).{{1,{LONGEST_TEXT}}}"):
        runs = runs.with_columns(_text.str.extract_all(pattern)).explode("text").drop_nulls()
    summed = runs.group_by("text").agg(pl.sum("count").cast(pl.Float64))
    return summed.with_columns(length=_text.str.len_chars()).sort("length", "text")


def _lay_out(runs: pl.DataFrame, size: int, forbidden: set[str]) -> tuple[list[Block], Candidates]:
    counts, sizes = runs["count"].to_numpy(), runs["length"].to_numpy().astype(np.intp) + 1
    counts = counts / selection.once(counts)
    found = number_substrings(runs["text"], counts, selection.rarest(counts, sizes, size))
    # Every character is a piece already, as only ASCII is where the rest would be bytes.
    found = replace(found.without(forbidden), widths=found.widths.clip(max=1))
    steps = np.full(len(found.longest), UNIT, np.int32)
    return Block(found.longest, steps, sizes, counts, counts).divided(), found


def _uses(blocks: Sequence[Block], candidates: Candidates, chosen: Flags) -> pl.DataFrame:
    """(text, uses) in the shortest cuttings."""
    pieces = Inventory(candidates, chosen)

    def path(block: Block) -> tuple[Indices, Floats]:
        laid = pieces.lay_out(block)
        _, edges, texts = laid.viterbi(laid.costs(pieces.prices))
        return laid.pieces[edges], block.counts[texts]

    uses = np.zeros(len(pieces.numbers))
    for numbers, counts in lattice.each(path, [*blocks, *selection.spellings(candidates, chosen)]):
        np.add.at(uses, numbers, counts)
    return pl.DataFrame({"text": candidates.texts(pieces.numbers[1:]), "uses": uses[1:]})


def _costs(uses: Floats) -> Longs:
    # Rounded at once, since the last bit of a logarithm differs between processors.
    costs: Longs = np.rint(NAT * np.log(math.fsum(uses + UNUSED) / (uses + UNUSED))).astype(
        np.int64
    )
    return costs.clip(1)
