"""Ranks the n-grams of a corpus whose tokens fit in memory as numbers.

That is several times faster than summing and sorting the runs as texts, and gives the same rows.
"""

from collections.abc import Callable, Sized
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus import Corpus
from vocabframe.corpus.batches import BLOCK
from vocabframe.engine.budget import PROGRAM, Budget, release_unused
from vocabframe.engine.ranking import Ranking
from vocabframe.engine.runs import Numbers, Runs, summed
from vocabframe.engine.sequences import NgramTally
from vocabframe.engine.threads import in_threads
from vocabframe.settings import RunConfig
from vocabframe.show.progress import progress
from vocabframe.vocabulary import merge_counts

_MOST = 2**29  # tokens, since a count, a run and its length share 63 bits
_SLICE = 2**18  # rows of the ranking
# A word with a control character after its first sorts among the runs of another word.
_BELOW_SPACE = r"(?s).[\x00-\x1F]"


def rank_held(
    corpus: Corpus, tally: NgramTally, run: RunConfig, sift: Callable[[pl.DataFrame], pl.DataFrame]
) -> Ranking | None:
    """`sift` turns the tally's rows for single tokens into their types (text, kind, count).

    None is for a corpus that must be counted the usual way, and can be read again for that.
    """
    budget, lengths, documents = Budget.of(run), tally.config.lengths, tally.counted.documents
    is_small = isinstance(corpus.documents, Sized) or (corpus.size or budget.size) < budget.size
    is_plain = not (tally.is_grouped or corpus.config.count_field or run.work_dir or run.ray)
    if not (is_small and is_plain) or lengths[-1] == 2:  # pairs repeat, and are summed as fast
        return None
    room, tokens, parts = 8 * budget.size - PROGRAM, 0, []
    with progress(corpus.size, shown=run.progress) as advance:
        batches = tally.linked(corpus.batches(tally.cut, advance), BLOCK)
        for batch, singles, solid in in_threads(tally.scanned, batches, budget.threads):
            size, own = batch.texts.nbytes, slice(len(batch.before), None)
            room -= 4 * size + len(solid.codes) * (50 + len(lengths) * (44 if documents else 24))
            tokens += size  # at most
            if room < 0 or 2 * tokens > _MOST or solid.words.str.contains(_BELOW_SPACE).any():
                return None
            stream = solid.codes[own], solid.opens[own], solid.owners[own] + batch.first
            parts.append((batch.first, singles, solid.words, *stream))
    if not any(len(part[3]) for part in parts):
        return None

    sums = []
    for _, same in groupby(parts, lambda part: part[0]):  # several are the parts of one document
        sums.append(merge_counts(each := [part[1] for part in same]))
        if documents and len(each) > 1:
            sums[-1] = sums[-1].with_columns(documents=pl.lit(1, pl.UInt64))
    words = sift(merge_counts(sums)).sort("text")
    codes = np.concatenate([words["text"].search_sorted(p[2]).to_numpy()[p[3]] for p in parts])
    opens, owners = (np.concatenate([part[at] for part in parts]) for at in (4, 5))
    del parts, sums
    release_unused()
    return _ranked(words, codes, opens, owners, lengths)


def _ranked(
    words: pl.DataFrame, codes: Numbers, opens: NDArray[np.bool_], owners: Numbers, lengths: range
) -> Ranking:
    """The words are sorted by text. So runs sort as their numbers do, and no texts are compared."""
    if 1 in lengths:  # each word once more, so that blanks get a number too
        codes = np.append(codes, np.arange(len(words), dtype=codes.dtype))
        opens = np.append(opens, np.ones(len(words), bool))
    runs, found, documents = Runs(words["text"], codes, opens, lengths), [], []
    for n, numbers, places in runs:
        counts = summed(numbers, owners[places] if n > 1 and "documents" in words else None)
        counts = counts if n > 1 else words.with_columns(counts["text"])
        rarity = _MOST - counts["count"].to_numpy().astype(np.int64)
        found.append((rarity * _MOST + counts["text"].to_numpy()) << 5 | n)
        documents.append(counts.select(pl.col("^documents$").cast(pl.UInt32)))
    del numbers, places, counts, rarity
    keys = np.concatenate([found.pop(0) for _ in lengths])
    holders = pl.concat(documents)[keys.argsort()] if "documents" in words else pl.DataFrame()
    keys.sort()

    # Kinds and counts wait in narrower types than they are handed out in.
    kinds = pl.concat([pl.Series("kind", [scan.NGRAM]), words["kind"]])
    kinds = kinds.cast(pl.Enum(kinds.unique()))

    def rows(start: int) -> pl.DataFrame:
        part = keys[start : start + _SLICE]
        length, numbers, count = part & 31, part >> 5 & _MOST - 1, _MOST - (part >> 5) // _MOST
        kind = kinds.gather((runs.first_codes(numbers) + 1) * (length == 1))
        columns = [runs.spelled(numbers, length), kind, pl.Series("count", count, pl.UInt32)]
        return pl.DataFrame([*columns, *holders[start : start + _SLICE]])

    frames, schema = list(in_threads(rows, range(0, max(len(keys), 1), _SLICE))), words.schema
    return lambda: (frame.cast(schema) for frame in frames)
