"""SuperBPE: first merges within words, and then merges within whole phrases.

    of the, of the, to the     t+h  th+e  _+the  o+f  ...  and at last  of+_the

The counts are of phrases, since those of words do not tell what follows what.
"""

import numpy as np
import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import release_unused
from vocabframe.learners import bpe, sampling
from vocabframe.learners.merging import Merge
from vocabframe.native.merge import Words
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.superwords import TwoStages
from vocabframe.tokenizer.uses import encoded

# So that no line of boilerplate becomes one token. The bytes bound a script that has no spaces.
_MOST_WORDS, _MOST_BYTES = 4, 64
_ONE_IN = 50  # of the merges may take in a line end


def learn_superwords(
    counts: Counts, early: list[Merge], limits: bpe.Limits, number: int
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The entries of the `early` merges and of `number` in phrases; and the size of their sample.

    Line ends join their text last, so that a line without one is cut nearly the same.
    """
    phrases, sample = sampling.evenly(counts, limits.learn_from)
    stages = TwoStages(*bpe.tables(early))
    ids, offsets = joined(rows for _, rows in encoded(stages.apply, [phrases]))
    opened = Words(ids, np.diff(offsets), phrases["weight"], phrases[limits.counted_in])
    del phrases, stages, ids, offsets
    release_unused()

    def is_short(token: bytes) -> bool:
        most_bytes = limits.max_length or _MOST_BYTES
        return len(token) <= most_bytes and len(token.split()) <= _MOST_WORDS

    def has_no_end(token: bytes) -> bool:
        return is_short(token) and token[-1] not in b"\r\n"

    found = bpe.choose(opened, limits, number - number // _ONE_IN, early, has_no_end)
    opened.requeue()
    found += bpe.choose(opened, limits, number - len(found), early + found, is_short)
    del opened
    stage = ["subword"] * len(early) + ["superword"] * len(found)
    return bpe.as_entries(early + found, counts.batches(), encoder=TwoStages, stage=stage), sample
