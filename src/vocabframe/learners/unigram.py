"""The Unigram learner: the pieces that spell the words shortest, and a probability for each.

BPE proposes more pieces than there is room for, as in MinGram (arXiv 2606.27019). Those go whose
loss would lengthen the words least. The rest are scored by their uses in the shortest cuttings.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from vocabframe.learners import selection
from vocabframe.learners.candidates import Candidates, Flags, number_pieces
from vocabframe.learners.lattice import LONGEST_TEXT, UNIT, Amounts, Block, Inventory, Longs, totals
from vocabframe.learners.merging import learn_merges
from vocabframe.native.merge import Words

PROPOSED = 1.55  # pieces for each one wanted, which two prunings bring down
LONGEST = 32  # characters in a piece, which bounds the edges at a node where texts are runs
UNUSED = 0.1  # added to every piece's uses, so that none is impossible
# Scores are whole 128ths of a nat. SentencePiece keeps its sums below 2^17, and up to there a
# 32-bit float holds every such number. So no sum is rounded, and no tie is broken by chance.
NAT = 128

_text = pl.col("text")


def learn_unigram(
    words: pl.DataFrame,
    size: int,
    *,
    alphabet: Sequence[str],
    forbidden: Collection[str] = (),
    min_count: int = 1,
) -> pl.DataFrame:
    """Words (text, count, weight) to at most `size` pieces (text, score), the likeliest first.

    Every character of `alphabet` is a piece, and no piece holds any other. None is `forbidden`,
    and the words have each longer one at least `min_count` times.
    """
    letters = sorted(set(alphabet) - set(forbidden))
    if not letters:
        return pl.DataFrame(schema={"text": pl.String, "score": pl.Float64})
    runs, room = _runs(words, letters), size - len(letters)
    proposed = _proposed(runs, letters, math.ceil(room * PROPOSED), set(forbidden), min_count)
    candidates = number_pieces(runs["text"], [*letters, *proposed])
    blocks, longer = _blocks(runs, candidates), candidates.lengths > 1

    chosen = selection.Search(blocks, candidates).prune(longer, room)
    # A small corpus uses fewer than there is room for. The earliest merges may serve another.
    chosen[np.flatnonzero(longer & ~chosen)[: room - chosen.sum()]] = True

    texts = candidates.texts(np.flatnonzero(chosen | (candidates.lengths == 1)))
    pieces = pl.DataFrame({"text": texts, "score": -_costs(blocks, candidates, chosen) / NAT})
    return pieces.sort("score", "text", descending=[True, False])


def unigram_memory(text_bytes: int) -> int:
    """About how much `learn_unigram` takes at its peak, for words of so many bytes in all.

    It is fitted to prose, DNA and noise at 32,000 pieces. Each further piece takes 1,300 bytes.
    """
    return 70_000_000 + 15_000_000 * pl.thread_pool_size() + 30 * text_bytes


def _runs(words: pl.DataFrame, letters: Sequence[str]) -> pl.DataFrame:
    """The stretches of the words that the letters spell, cut to fit a lattice, with their `length`.

    Their order suits both the merging, which likes equal weights together, and the lattice.
    """
    known = "".join(rf"\x{{{ord(letter):x}}}" for letter in letters)
    runs, length = words["text", "count", "weight"].remove(count=0), _text.str.len_chars()
    total = pl.exclude("text").cast(pl.Int128).sum().clip(0, 2**63).cast(pl.UInt64)  # no wrapping
    for pattern, applies in (
        (f"[{known}]+", _text.str.contains(f"[^{known}]")),
        (f"(?s).{{1,{LONGEST_TEXT}}}", length > LONGEST_TEXT),
    ):
        parts = runs.filter(applies).with_columns(_text.str.extract_all(pattern)).explode("text")
        runs = pl.concat([runs.remove(applies), parts.group_by("text").agg(total)])
    return runs.with_columns(length=length).filter(length > 0).sort("weight", "length", "text")


def _proposed(
    runs: pl.DataFrame, letters: Sequence[str], most: int, forbidden: set[str], min_count: int
) -> list[str]:
    """The first tokens that BPE makes of the runs."""
    symbols = np.zeros(ord(letters[-1]) + 1, np.uint32)
    symbols[[ord(letter) for letter in letters]] = np.arange(len(letters))
    symbols = symbols[np.frombuffer(runs["text"].str.join().item().encode("utf-32-le"), "<u4")]
    words = Words(symbols, runs["length"], runs["weight"], runs["count"])
    del symbols
    spellings = [letter.encode() for letter in letters]
    merges = learn_merges(
        words, spellings, min_count=min_count, admits=lambda data: len(data.decode()) <= LONGEST
    )
    texts = (merge.spelling.decode() for merge in merges)
    return list(dict.fromkeys(islice((text for text in texts if text not in forbidden), most)))


def _blocks(runs: pl.DataFrame, candidates: Candidates) -> list[Block]:
    if runs.is_empty():
        return []
    counts, sizes = runs["weight"].to_numpy().astype(float), runs["length"].to_numpy() + 1
    counts /= selection.once(counts)
    steps = np.broadcast_to(np.int32(UNIT), sizes.sum())
    return Block(candidates.longest, steps, sizes.astype(np.intp), counts, counts).divided()


def _costs(blocks: Sequence[Block], candidates: Candidates, chosen: Flags) -> Longs:
    """The negative log-probabilities of the characters and the chosen, in their order."""
    pieces, spellings = Inventory(candidates, chosen), selection.spellings(candidates, chosen)
    uses = totals(partial(_shortest, pieces), [*blocks, *spellings], len(pieces.numbers)) + UNUSED
    # Rounded at once, since the last bit of a logarithm differs between processors.
    costs: Longs = np.rint(NAT * np.log(math.fsum(uses[1:]) / uses)).astype(np.int64)

    # A rare piece of common parts would lose to them, and never be used. So it is made likelier.
    laid, longer = [pieces.lay_out(block) for block in spellings], pieces.lengths > 1
    while laid:
        spelled = np.concatenate([s.forward(costs.take(s.pieces))[s.block.lasts] for s in laid])
        if (costs[longer] <= spelled).all():  # a tie goes to the longer piece
            break
        costs[longer] = np.minimum(costs[longer], spelled)
    excess = round(NAT * math.log(math.fsum(np.exp(-costs[1:] / NAT))))
    return (costs[1:] + max(excess, 0)).clip(1)


def _shortest(pieces: Inventory, block: Block) -> Amounts:
    """The pieces of each text's shortest cutting, with the text's count."""
    laid = pieces.lay_out(block)
    _, edges, texts = laid.viterbi(laid.costs(pieces.prices))
    return laid.pieces[edges], block.counts[texts]
