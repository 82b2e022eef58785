"""From counted pre-tokens to the merges, and to the use that the corpus makes of each token."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget, release_unused
from vocabframe.engine.chunks import in_slices
from vocabframe.engine.threads import in_threads
from vocabframe.errors import ConfigError, Flag, words_of
from vocabframe.learners import sampling
from vocabframe.learners.merging import Merge, learn_merges
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.native.encode import Rows
from vocabframe.native.merge import Words, open_words
from vocabframe.settings import RunConfig
from vocabframe.show.text import byte_size
from vocabframe.text.hashing import buffers
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, shown
from vocabframe.tokenizer.superwords import TwoStages

# While learning, bytes are numbered as BpeTrainer numbers them, since the IDs break its ties.
_BYTES = [BYTE_OF_CHARACTER[character] for character in sorted(BYTE_OF_CHARACTER)]
_SYMBOLS = bytes(map(_BYTES.index, range(256)))
_SLICE = 2**16  # pre-tokens whose bytes are counted at a time
_ENCODED = 2**21  # bytes at a time
_BYTES_PER_BYTE = 32  # of memory for the text of distinct pre-tokens: prose takes 20, noise 45
_WRITTEN = 45  # and for that of the tokens, which several files spell out


def learn(counts: Counts, config: BpeConfig) -> pl.DataFrame:
    """A row for each byte and merge: (bytes, left, right, pair_count, count), perhaps `weighted`.

    `count` is the number of times that the finished tokenizer uses it in the whole corpus.
    """
    words = open_pretokens(sampling.kept(counts, config.learn_from), "weight")
    release_unused()
    merges = choose(words, config, config.merges, counts.internal.counted.least_weight)
    del words  # before others are opened

    def rest(column: str) -> Iterator[pl.DataFrame]:
        frames = sampling.sampled(counts, config.learn_from)
        return (frame.filter(~pl.col("kept")) for frame in frames) if column == "weight" else frames

    uses = {}
    for name, column in ({"count": "count"} | {counts.internal.ranked_by: "weight"}).items():
        made = [merge.saved if column == "weight" else 0 for merge in merges]
        for slab in _slabs(rest(column), config.learn_from):
            made = _replayed(merges, open_pretokens(slab, column), made)
        uses[name] = uses_of(counts, name, merges, made)
    return as_entries(merges, uses)


def choose(
    words: Words,
    config: BpeConfig,
    number: int,
    least_weight: int = 1,
    *,
    after: Sequence[Merge] = (),
    admits: Callable[[bytes], bool] = bool,
) -> list[Merge]:
    """Up to so many merges, in words to which those of `after` have been applied."""
    reserved = set(config.markers.texts)
    found = learn_merges(
        words,
        [bytes([byte]) for byte in _BYTES] + [merge.spelling for merge in after],
        min_count=config.min_count * least_weight,
        max_length=config.max_token_length,
        admits=lambda spelling: admits(spelling) and shown(spelling) not in reserved,
    )
    return list(islice(found, number))


def left_out(rest: sampling.LeftOut | None) -> dict[str, Any]:
    return {"left_out": asdict(rest)} if rest else {}


def as_entries(
    merges: Sequence[Merge], uses: Mapping[str, pl.Series], **origins: list[str]
) -> pl.DataFrame:
    def of_merges(values: Iterable[int | str], kind: type[pl.DataType]) -> pl.Series:
        return pl.Series([*[None] * 256, *values], dtype=kind)

    spellings = [bytes([byte]) for byte in range(256)] + [merge.spelling for merge in merges]
    return pl.DataFrame(
        {
            "bytes": spellings,
            "left": of_merges((_id(merge.left) for merge in merges), pl.UInt32),
            "right": of_merges((_id(merge.right) for merge in merges), pl.UInt32),
            "pair_count": of_merges((merge.pair_count for merge in merges), pl.UInt64),
            **{name: of_merges(values, pl.String) for name, values in origins.items()},
            **uses,
        }
    )


def encoded(
    frames: Iterable[pl.DataFrame], merges: Sequence[Merge]
) -> Iterator[tuple[pl.DataFrame, Rows]]:
    """Slices of pre-tokens or phrases, each with the symbols that the merges leave of its texts."""
    rows = np.array([merge[:3] for merge in merges], np.uint32).reshape(-1, 3)
    stages = TwoStages(np.array(list(_SYMBOLS), np.uint32), rows)
    slices = (part for frame in frames for part in in_slices(frame, _ENCODED))
    return in_threads(lambda part: (part, stages.apply(part["text"].rechunk().to_arrow())), slices)


def encoded_uses(counts: Counts, merges: Sequence[Merge]) -> dict[str, pl.Series]:
    """By ID, how often encoding the counted texts gives each token."""
    columns = dict.fromkeys(("count", counts.internal.ranked_by))
    totals = {name: np.zeros(256 + len(merges), np.uint64) for name in columns}
    for part, (symbols, offsets) in encoded(counts.batches(), merges):
        for name, total in totals.items():
            np.add.at(total, symbols, part[name].to_numpy().repeat(np.diff(offsets)))
    by_id = [*_SYMBOLS, *range(256, 256 + len(merges))]
    return {name: pl.Series(total[by_id]) for name, total in totals.items()}


def _id(symbol: int) -> int:
    return _BYTES[symbol] if symbol < 256 else symbol


def open_pretokens(pretokens: pl.DataFrame, column: str) -> Words:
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


def uses_of(counts: Counts, column: str, merges: Sequence[Merge], made: list[int]) -> pl.Series:
    """A token is used as often as it was made, less the times that it went into another."""
    uses = _byte_counts(counts, column) + made
    for merge, times in zip(merges, made, strict=True):
        uses[_id(merge.left)] -= times
        uses[_id(merge.right)] -= times
    return pl.Series(uses, dtype=pl.UInt64)


def check_memory(text: int, run: RunConfig) -> None:
    sampling.check_memory(text, run, lambda size: size * _BYTES_PER_BYTE, "pre-tokens")


def check_tokens(entries: pl.DataFrame, run: RunConfig) -> None:
    """A long run gives tokens several times its size, which only the merging shows."""
    size = int(entries["bytes"].bin.size().cast(pl.Int64).sum())
    try:
        Budget.of(run).require(size * _WRITTEN, f"Writing tokens of {byte_size(size)} in all")
    except ConfigError as error:
        raise ConfigError(f"{words_of(error)} Or set {Flag('max_token_length')}.") from None
