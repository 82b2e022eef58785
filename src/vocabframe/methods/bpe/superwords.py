"""SuperBPE: first merges within words, and then merges within whole phrases.

    of the, of the, to the     t+h  th+e  _+the  o+f  ...  and at last  of+_the

The counts are of phrases, since those of words do not tell what follows what.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from vocabframe.corpus import Batch
from vocabframe.counts.counting import summed
from vocabframe.counts.counts import Counts, from_ranking
from vocabframe.engine.budget import Budget, release_unused
from vocabframe.engine.chunks import ChunkCounter, in_slices
from vocabframe.learners import sampling
from vocabframe.learners.merging import Merge
from vocabframe.methods.bpe import learning
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.native.merge import OpenWords, open_words
from vocabframe.settings import RunConfig
from vocabframe.tokenizer.encoder import joined
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split

# So that no line of boilerplate becomes one token. The bytes bound a script that has no spaces.
_MOST_WORDS, _MOST_BYTES = 4, 64
_ONE_IN = 50  # of the merges may take in a line end
_SLICE = 2**21  # bytes


def learn(
    phrases: Counts, config: BpeConfig, run: RunConfig
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """As `learning.learn`, with each merge's `stage`; and what the header says of the learning."""
    words, least = _words_in(phrases, run), phrases.internal.counted.least_weight
    opened = learning.open_pretokens(sampling.kept(words, config.learn_from), "weight")
    early = learning.choose(opened, config, config.merges - (config.superwords or 0), least)
    header = learning.left_out(sampling.left_out(words, config.learn_from))
    del words, opened

    sample = sampling.evenly(phrases, config.learn_from)
    ids, offsets = joined(rows for _, rows in learning.encoded([sample.texts], early))
    header["sample"] = {"one_in": sample.step, "bytes": sample.size, "of_bytes": sample.whole}
    opened = open_words(ids, np.diff(offsets), sample.texts["weight"].to_numpy())
    del sample, ids, offsets
    release_unused()
    late = _across_spaces(opened, config, least, early)
    del opened

    stages = ["subword"] * len(early) + ["superword"] * len(late)
    uses = learning.encoded_uses(phrases, early + late)
    return learning.as_entries(early + late, uses, stage=stages), header


def _across_spaces(
    phrases: OpenWords, config: BpeConfig, least: int, early: list[Merge]
) -> list[Merge]:
    """Line ends join their text last, so that a line without one is cut nearly the same."""
    number, longest = config.superwords or 0, config.max_token_length or _MOST_BYTES

    def is_short(token: bytes) -> bool:
        return len(token) <= longest and len(token.split()) <= _MOST_WORDS

    def has_no_end(token: bytes) -> bool:
        return is_short(token) and token[-1] not in b"\r\n"

    choose = partial(learning.choose, phrases, config, least_weight=least)
    found = choose(number - number // _ONE_IN, after=early, admits=has_no_end)
    phrases.requeue()
    return found + choose(number - len(found), after=early + found, admits=is_short)


def _words_in(phrases: Counts, run: RunConfig) -> Counts:
    """The pre-tokens of the phrases. In a mix, their counts are the weighted ones."""
    tally = PretokenTally(Split.pick(phrases.settings))
    counter = ChunkCounter(tally.chunking, Budget.of(run).size)

    def chunks() -> Iterator[pl.DataFrame]:
        for frame in (part for batch in phrases.batches() for part in in_slices(batch, _SLICE)):
            times = frame[phrases.internal.ranked_by].to_numpy()
            yield from counter.add(Batch(frame["text"].rechunk().to_arrow(), times=times))
        yield from counter.drain()

    types = (tally.types(part) for frame in chunks() for part in in_slices(frame, _SLICE))
    ranking = summed(chain([tally.schema.to_frame()], types), run)
    return from_ranking(ranking, phrases.manifest, tally.counted)
