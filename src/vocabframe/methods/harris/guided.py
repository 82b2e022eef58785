"""The guided method: the segments that spell the corpus shortest while cutting where words join.

A pre-token costs its count for every piece, and its say for every cut: a reward where there is
evidence, a penalty where there is none. So common words stay whole and rare ones come apart at
their morphemes.
"""

import math

import numpy as np
import polars as pl

from vocabframe.methods.harris import evidence, lattice, scoring, selection
from vocabframe.methods.harris.candidates import Candidates, lay_out, number_substrings
from vocabframe.methods.harris.lattice import UNIT, Block, Floats, Ints
from vocabframe.methods.harris.sample import words_in

PENALTY = 0.5  # for a cut without evidence; the strongest affix earns 1
SPIKE = 0.3
AGREEMENT = 0.2  # on top, where two kinds of evidence meet
BEGINNING = 0.7  # of an ending's strength: a word starts like a prefix by chance more often
CAPITALISED = 0.5  # of a lower-case word's say
UNSPACED = 0.2  # of a word's say when no space stands before it
SPARE = 0.04  # chosen beyond the size at first, to replace segments that turn out idle
RAREST = 8  # in a large corpus, a substring that occurs less often is never worth a place

_text, _word, _kind = pl.col("text"), pl.col("word"), pl.col("evidence")
_spaced = _text.str.starts_with(" ")


def learn(types: pl.DataFrame, size: int, morphology: float) -> pl.DataFrame:
    """A sample of pre-tokens to (text, cost): up to `size` segments, and the ASCII seen."""
    blocks, candidates = _lay_out(types, size, morphology)
    chosen = selection.select(blocks, candidates, size + int(size * SPARE))
    if chosen.sum() > size:
        # Some segments mislead the encoder so often that they are priced out of use.
        chosen &= scoring.taken(blocks, scoring.fit_costs(blocks, candidates, chosen))
        chosen = selection.resize(blocks, candidates, chosen, size)
    costs = scoring.fit_costs(blocks, candidates, chosen)
    entries = np.flatnonzero(chosen | (candidates.widths == 1))
    return pl.DataFrame({"text": candidates.texts(entries), "cost": costs[entries]})


def _lay_out(types: pl.DataFrame, size: int, morphology: float) -> tuple[list[Block], Candidates]:
    """The lattice of the pre-tokens, with the evidence turned into the costs of its steps."""
    words = words_in(types)
    rewards = _rewards(evidence.find_cuts(words, words))
    counts = (types["count"] * types["stands_for"]).to_numpy()
    tokens = math.fsum(counts)
    says = _says(types, morphology * tokens)
    steps = _steps(types, rewards, says / (counts + says))

    least = min(RAREST, tokens / (24 * size + 1))
    candidates, table = number_substrings(types["text"], counts, least)
    blocks, offset = [], 0
    for shape, part in lattice.block_ranges(types["length"].to_numpy()):
        width = part.stop - part.start
        costs = np.zeros((shape.length + 1, width), np.int32)
        costs[1:] = steps[offset : offset + width * shape.length].reshape(width, -1).T
        numbers = lay_out(table, shape, offset, width)
        blocks.append(Block(shape, numbers, costs, counts[part] + says[part], counts[part]))
        offset += width * shape.length
    return blocks, candidates


def _rewards(cuts: pl.DataFrame) -> pl.DataFrame:
    """Evidence (word, at, evidence, strength) to one reward a cut (word, at, reward)."""
    strength = pl.col("strength") * pl.when(_kind == "beginning").then(BEGINNING).otherwise(1.0)
    affix = (3 * (strength - 0.1)).clip(0, 1)
    reward = pl.when(_kind == evidence.TWO_WAY_SPIKE).then(SPIKE).otherwise(affix)
    return (
        cuts.with_columns(reward=reward)
        .group_by("word", "at")
        .agg(pl.col("reward").max() + AGREEMENT * (_kind.n_unique() > 1))
    )


def _says(types: pl.DataFrame, total: float) -> Floats:
    """How much each pre-token's cuts matter. It grows slowly with the count, so rare words tell."""
    case = pl.when(_text.str.strip_prefix(" ") == _word).then(1.0).otherwise(CAPITALISED)
    place = pl.when(_spaced).then(1.0).otherwise(UNSPACED)
    say = pl.col("count").sqrt().sqrt() * pl.col("stands_for") * case * place
    says = types.select(pl.when(_word.is_not_null()).then(say).otherwise(0.0)).to_series()
    return (says * (total / (math.fsum(says) or 1.0))).to_numpy()


def _steps(types: pl.DataFrame, rewards: pl.DataFrame, share: Floats) -> Ints:
    """The cost of ending a piece after each character of the joined pre-tokens.

    `share` is the part of each pre-token's weight that is its say, the rest being its count.
    """
    length = pl.col("length")
    placed = types.select("word", "length", start=length.cum_sum() - length, spaced=_spaced)
    lengths, starts = placed["length"].to_numpy(), placed["start"].to_numpy()
    cut = np.full(lengths.sum(), PENALTY)
    cut[starts[placed["spaced"].to_numpy()]] = 0  # a word's own edges are neither right nor wrong
    cut[starts + lengths - 1] = 0
    found = placed.join(rewards, on="word").select(
        "reward", place=pl.col("start") + pl.col("spaced") + pl.col("at") - 1
    )
    cut[found["place"].to_numpy()] = -found["reward"].to_numpy()
    steps: Ints = np.rint(UNIT * (1 + np.repeat(share, lengths) * (cut - 1))).astype(np.int32)
    return steps
