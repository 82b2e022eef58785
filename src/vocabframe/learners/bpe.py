"""BPE over bytes: from counted pre-tokens to the merges, and to the use of each token."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import release_unused
from vocabframe.learners import sampling
from vocabframe.learners.merging import Merge, Mergeable, learn_merges
from vocabframe.native.encode import Ids, Merges
from vocabframe.native.merge import Words
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, shown
from vocabframe.tokenizer.superwords import TwoStages
from vocabframe.tokenizer.uses import count_uses, encoded

# While learning, bytes are numbered as BpeTrainer numbers them, since the IDs break its ties.
_BYTES = [BYTE_OF_CHARACTER[character] for character in sorted(BYTE_OF_CHARACTER)]
_SYMBOLS = bytes(map(_BYTES.index, range(256)))


@dataclass(frozen=True)
class Limits:
    merges: int
    min_count: int  # of a pair
    max_length: int | None  # bytes in a token
    forbidden: Collection[str]  # what no token may spell
    learn_from: int  # bytes of distinct words
    counted_in: str = "count"  # the column that `min_count` is of


def learn_bpe(counts: Counts, limits: Limits) -> pl.DataFrame:
    """The 256 bytes and the merges, as `as_entries` lays them out."""
    # N merges make at most N words whole, so each merge is as common as the next word in rank,
    # unless pairs are passed over. Forgetting the rarer pairs saves a third of the time.
    kept, rank = sampling.kept(counts, limits.learn_from), 256 + limits.merges
    likely = kept["weight"][rank] if rank < len(kept) and not limits.max_length else 1
    for floor in dict.fromkeys((max(likely, limits.min_count), limits.min_count)):
        words = open_pretokens(kept, limits, floor)
        release_unused()
        merges = choose(words, limits, limits.merges)
        if len(merges) == limits.merges:
            break
    if counts.internal.counted.mix:
        return as_entries(merges, counts.batches())
    # The merged words tell their own tokens, so only the others have to be encoded.
    known = words.uses(256 + len(merges))
    return as_entries(merges, sampling.rest(counts, limits.learn_from), known)


def open_pretokens(pretokens: pl.DataFrame, limits: Limits, floor: int = 1) -> Words:
    """From (text, count, weight)."""
    data = pretokens["text"].str.join().cast(pl.Binary).item().translate(_SYMBOLS)
    lengths, counts = pretokens["text"].str.len_bytes(), pretokens[limits.counted_in]
    return Words(np.frombuffer(data, np.uint8), lengths, pretokens["weight"], counts, floor)


def choose(
    words: Mergeable,
    limits: Limits,
    number: int,
    after: Sequence[Merge] = (),
    admits: Callable[[bytes], bool] = bool,
) -> list[Merge]:
    """Up to so many merges, in words to which those of `after` have been applied."""
    found = learn_merges(
        words,
        [bytes([byte]) for byte in _BYTES] + [merge.spelling for merge in after],
        min_count=limits.min_count,
        max_length=limits.max_length,
        admits=lambda spelling: admits(spelling) and shown(spelling) not in limits.forbidden,
    )
    return list(islice(found, number))


def tables(merges: Sequence[Merge]) -> tuple[Ids, Ids]:
    """What `Merges` encodes by: each byte's symbol, and (left, right, token) by rank."""
    ranked = np.array([merge[:3] for merge in merges], np.uint32).reshape(-1, 3)
    return np.array(list(_SYMBOLS), np.uint32), ranked


def as_entries(
    merges: Sequence[Merge],
    words: Iterable[pl.DataFrame],
    known: NDArray[np.uint64] | int = 0,
    encoder: Callable[[Ids, Ids], Merges | TwoStages] = Merges,
    **origins: list[str],
) -> pl.DataFrame:
    """By ID: bytes, left, right, pair_count, the `origins`, count and perhaps `weighted`.

    The counts are the uses that are `known`, and those in the `words`.
    """
    size = 256 + len(merges)
    uses = count_uses(encoded(encoder(*tables(merges)).apply, words), size)
    ids = [*_BYTES, *range(256, size)]
    columns = {
        "left": pl.Series([ids[merge.left] for merge in merges], dtype=pl.UInt32),
        "right": pl.Series([ids[merge.right] for merge in merges], dtype=pl.UInt32),
        "pair_count": pl.Series([merge.pair_count for merge in merges], dtype=pl.UInt64),
        **{name: pl.Series(values, dtype=pl.String) for name, values in origins.items()},
    }
    single = pl.DataFrame({"bytes": [bytes([byte]) for byte in range(256)]})
    spellings = pl.Series([merge.spelling for merge in merges], dtype=pl.Binary)
    entries = pl.concat([single, pl.DataFrame({"bytes": spellings, **columns})], how="diagonal")
    return entries.hstack(uses.with_columns(count=uses["count"] + known)[np.argsort(ids)])
