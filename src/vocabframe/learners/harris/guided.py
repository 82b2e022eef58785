"""The guided method: the segments that spell the corpus shortest while cutting where words join.

A pre-token costs its count for every piece, and its cut weight for every cut: a reward where there
is evidence, a penalty where there is none. So common words stay whole and rare ones come apart at
their morphemes.
"""

import math

import numpy as np
import polars as pl

from vocabframe.learners.candidates import Floats, Ints, number_substrings
from vocabframe.learners.harris import affixes, variety
from vocabframe.learners.harris.sample import in_parts, words_in
from vocabframe.learners.harris.scoring import PASSES, TRIAL_PASSES, Scores
from vocabframe.learners.lattice import LONGEST_TEXT, UNIT, Block
from vocabframe.learners.selection import Search, once

PENALTY = 0.5  # for a cut without evidence; the strongest affix earns 1
SPIKE = 0.3
AGREEMENT = 0.2  # on top, where two kinds of evidence meet
BEGINNING = 0.7  # of an ending's strength: a word starts like a prefix by chance more often
CAPITALISED = 0.5  # of a lower-case word's cut weight
UNSPACED = 0.2  # of a word's cut weight when no space stands before it
SPARE = 0.04  # chosen beyond the size at first, to replace segments that turn out idle
# At a morphology of 1, the cut weights add up to this for each word, which in prose is about 1 for
# each pre-token. Going by words keeps code and data, which have fewer, from being cut harder.
PER_WORD = 1.7
RAREST = 8  # in a large corpus, a substring that occurs less often is never worth a place
SCARCE = 300  # in a small one, it must occur once for each this many characters a segment

_text, _word, _kind = pl.col("text"), pl.col("word"), pl.col("evidence")
_spaced = _text.str.starts_with(" ")


def learn(types: pl.DataFrame, size: int, morphology: float, min_count: int) -> pl.DataFrame:
    """A sample of pre-tokens to (text, cost): up to `size` segments, and the ASCII seen."""
    search = _lay_out(types, size, morphology, min_count)
    chosen = search.select(size + int(size * SPARE))
    if chosen.sum() > size:
        # Some segments mislead the encoder so often that they are priced out of use.
        chosen &= Scores(search, chosen, TRIAL_PASSES).taken()
        chosen = search.fill(search.prune(chosen, size), size)
    return Scores(search, chosen, PASSES).entries()


def find_cuts(known: pl.Series, asked: pl.Series) -> pl.DataFrame:
    """The cuts in the distinct words `asked`, by the statistics of the words `known`.

    Columns: word, at (letters before the cut), evidence ("ending", "beginning" or
    "two-way spike") and strength. A cut with several kinds of evidence has a row for each.
    """
    return pl.concat([variety.peaks(known, asked), affixes.cuts(known, asked)])


def _lay_out(types: pl.DataFrame, size: int, morphology: float, min_count: int) -> Search:
    """The pre-tokens in blocks, with the evidence turned into the costs of their steps."""
    rewards = _rewards(find_cuts(words := words_in(types), words))
    types = in_parts(types, LONGEST_TEXT)
    counts = (types["weight"] * types["stands_for"]).round().to_numpy()
    counts = counts / once(counts)
    weights = _cut_weights(types, counts, morphology)
    steps = _steps(types, rewards, weights / (counts + weights))

    sizes = types["length"].to_numpy().astype(np.intp) + 1
    least = min(RAREST, math.fsum(counts * sizes) / (SCARCE * size + 1))
    least, occurrences = max(least, 2) if min_count > 1 else least, types["count"].to_numpy()
    # Weighing enough mostly proves that a substring occurs often enough, which saves counting it.
    is_proof = min_count == 1 or (counts * min_count <= occurrences * least).all()
    floor = None if is_proof else (occurrences, min_count)
    candidates = number_substrings(types["text"], counts, least, floor)
    block = Block(candidates.longest, steps, sizes, counts + weights, counts)
    return Search(block.divided(), candidates)


def _rewards(cuts: pl.DataFrame) -> pl.DataFrame:
    """Evidence (word, at, evidence, strength) to one reward a cut (word, at, reward)."""
    strength = pl.col("strength") * pl.when(_kind == "beginning").then(BEGINNING).otherwise(1.0)
    affix = (3 * (strength - 0.1)).clip(0, 1)
    reward = pl.when(_kind == variety.TWO_WAY_SPIKE).then(SPIKE).otherwise(affix)
    agreement = AGREEMENT * (_kind.n_unique() > 1)
    return cuts.with_columns(reward=reward).group_by("word", "at").agg(pl.max("reward") + agreement)


def _cut_weights(types: pl.DataFrame, counts: Floats, morphology: float) -> Floats:
    """How much each pre-token's cuts matter. It grows slowly with the count, so rare words tell."""
    case = pl.when(_text.str.strip_prefix(" ") == _word).then(1.0).otherwise(CAPITALISED)
    place = pl.when(_spaced).then(1.0).otherwise(UNSPACED)
    factor = pl.when(_word.is_not_null()).then(case * place).otherwise(0.0)
    factors = types.select(factor).to_series().to_numpy()
    weights = factors * (types["weight"].sqrt().sqrt() * types["stands_for"]).to_numpy()
    total = morphology * PER_WORD * math.fsum(factors * counts)
    scaled: Floats = weights * (total / (math.fsum(weights) or 1.0))
    return scaled


def _steps(types: pl.DataFrame, rewards: pl.DataFrame, share: Floats) -> Ints:
    """The cost of ending a piece at each node of the joined pre-tokens.

    `share` is the part of each pre-token's weight that is its cut weight, the rest being its count.
    """
    nodes = pl.col("length") + 1
    placed = types.select("word", nodes=nodes, start=nodes.cum_sum() - nodes, spaced=_spaced)
    sizes, starts = placed["nodes"].to_numpy(), placed["start"].to_numpy()
    cut = np.full(sizes.sum(), PENALTY)
    cut[starts[placed["spaced"].to_numpy()] + 1] = 0  # a word's edges are neither right nor wrong
    cut[starts + sizes - 1] = 0
    found = placed.join(rewards, on="word")
    cut[(found["start"] + found["spaced"] + found["at"]).to_numpy()] = -found["reward"].to_numpy()
    steps: Ints = np.rint(UNIT * (1 + np.repeat(share, sizes) * (cut - 1))).astype(np.int32)
    return steps
