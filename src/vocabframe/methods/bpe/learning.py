"""From counted pre-tokens to the merges, and to the use that the corpus makes of each token."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget, release_unused
from vocabframe.errors import ConfigError, Flag
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.native.merge import Words, open_words
from vocabframe.settings import RunConfig
from vocabframe.show.text import byte_size
from vocabframe.subword import sampling
from vocabframe.subword.merging import Merge, learn_merges
from vocabframe.subword.spelling import BYTE_OF_CHARACTER, shown
from vocabframe.text.hashing import buffers

# While learning, bytes are numbered as BpeTrainer numbers them, since the IDs break its ties.
_BYTES = [BYTE_OF_CHARACTER[character] for character in sorted(BYTE_OF_CHARACTER)]
_SYMBOLS = bytes(map(_BYTES.index, range(256)))
_SLICE = 2**16  # pre-tokens whose bytes are counted at a time
_BYTES_PER_BYTE = 32  # of memory for the text of distinct pre-tokens: prose takes 20, noise 45
_WRITTEN = 45  # and for that of the tokens, which several files spell out


def learn(counts: Counts, config: BpeConfig) -> pl.DataFrame:
    """A row for each byte and merge: (bytes, left, right, pair_count, count), perhaps `weighted`.

    `count` is the number of times that the finished tokenizer uses it in the whole corpus.
    """
    kept = pl.concat(frame.filter("kept") for frame in sampling.sampled(counts, config.learn_from))
    words, reserved = _words(kept, "weight"), set(config.markers.texts)
    del kept
    release_unused()
    found = learn_merges(
        words,
        [bytes([byte]) for byte in _BYTES],
        min_count=config.min_count * counts.inside.counted.least_weight,
        max_length=config.max_token_length,
        admits=lambda spelling: shown(spelling) not in reserved,
    )
    merges = list(islice(found, config.merges))
    del found, words  # before others are opened

    def rest(column: str) -> Iterator[pl.DataFrame]:
        frames = sampling.sampled(counts, config.learn_from)
        return (frame.filter(~pl.col("kept")) for frame in frames) if column == "weight" else frames

    uses = {}
    for name, column in ({"count": "count"} | {counts.inside.ranked_by: "weight"}).items():
        made = [merge.saved if column == "weight" else 0 for merge in merges]
        for slab in _slabs(rest(column), config.learn_from):
            made = _replayed(merges, _words(slab, column), made)
        uses[name] = pl.Series(_uses(_byte_counts(counts, name), merges, made), dtype=pl.UInt64)

    def of_merges(values: Iterable[int], kind: type[pl.DataType]) -> pl.Series:
        return pl.Series([*[None] * 256, *values], dtype=kind)

    spellings = [bytes([byte]) for byte in range(256)] + [merge.spelling for merge in merges]
    return pl.DataFrame(
        {
            "bytes": spellings,
            "left": of_merges((_id(merge.left) for merge in merges), pl.UInt32),
            "right": of_merges((_id(merge.right) for merge in merges), pl.UInt32),
            "pair_count": of_merges((merge.pair_count for merge in merges), pl.UInt64),
            **uses,
        }
    )


def _id(symbol: int) -> int:
    return _BYTES[symbol] if symbol < 256 else symbol


def _words(pretokens: pl.DataFrame, column: str) -> Words:
    data, offsets = buffers(pretokens["text"].rechunk().to_arrow())
    symbols = np.frombuffer(data.tobytes().translate(_SYMBOLS), np.uint8)
    return open_words(symbols, np.diff(offsets), pretokens[column].to_numpy())


def _slabs(frames: Iterable[pl.DataFrame], most: int) -> Iterator[pl.DataFrame]:
    """Parts of about `most` bytes, though not so small that going through the merges dominates."""
    slab = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // max(most, 10**6)
    for frame in frames:
        yield from frame.with_columns(slab=slab).partition_by("slab")


def _replayed(merges: Sequence[Merge], words: Words, made: list[int]) -> list[int]:
    """Add how often each merge is made in further words."""
    return [n + words.merge(m.left, m.right, m.token) for m, n in zip(merges, made, strict=True)]


def _byte_counts(counts: Counts, column: str) -> list[int]:
    totals = np.zeros(256, np.uint64)
    for frame in (part for batch in counts.batches() for part in batch.iter_slices(_SLICE)):
        data, offsets = buffers(frame["text"].rechunk().to_arrow())
        np.add.at(totals, data, frame[column].to_numpy().repeat(np.diff(offsets)))
    return list(totals.tolist())


def _uses(of_bytes: list[int], merges: Sequence[Merge], made: list[int]) -> list[int]:
    """A token is used as often as it was made, less the times that it went into another."""
    uses = of_bytes + made
    for merge, times in zip(merges, made, strict=True):
        uses[_id(merge.left)] -= times
        uses[_id(merge.right)] -= times
    return uses


def check_memory(text: int, run: RunConfig) -> None:
    sampling.check_memory(text, run, lambda size: size * _BYTES_PER_BYTE, "pre-tokens")


def check_tokens(entries: pl.DataFrame, run: RunConfig) -> None:
    """A long run gives tokens several times its size, which only the merging shows."""
    size = int(entries["bytes"].bin.size().cast(pl.Int64).sum())
    try:
        Budget.of(run).require(size * _WRITTEN, f"Writing tokens of {byte_size(size)} in all")
    except ConfigError as error:
        raise ConfigError(error, " Or set ", Flag("max_token_length"), ".") from None
