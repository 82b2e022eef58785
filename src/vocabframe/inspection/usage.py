"""One pass over a corpus that tallies a vocabulary's use by entry, source and script.

As in the engine, each distinct chunk of text is encoded once. Here its count is kept by source.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow.compute as pc

from vocabframe.codec import Codec, kinds_of
from vocabframe.config import RunConfig, ScanConfig
from vocabframe.corpus import Batch, Corpus
from vocabframe.engine.budget import Budget, size_of
from vocabframe.engine.chunks import count_runs, cut_runs
from vocabframe.engine.ranking import rank_parts
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.store import CountStore, compact
from vocabframe.engine.threads import in_threads
from vocabframe.hashing import buffers
from vocabframe.progress import progress
from vocabframe.scripts import COMMON, scripts_of

SUMS = (
    *("bytes", "words", "tokens", "word_tokens"),
    *("unknown_tokens", "unknown_word_tokens", "fallback_tokens", "single_byte_tokens"),
)
MOST_MISSING = 100
_WINDOW = 96 * 2**20  # bytes of counted chunks that are merged before they are encoded
_SLICE = 2**18  # bytes of distinct chunks that one thread encodes at a time
_WORDS = ScanTally(ScanConfig(normalize="none"))

_count, _text, _source = pl.col("count"), pl.col("text"), pl.col("source")
_Sources = npt.NDArray[np.uint32]


@dataclass(frozen=True)
class Usage:
    sums: pl.DataFrame  # source, script and `SUMS`; a source is a row number of the manifest
    counts: pl.DataFrame  # id, count, of the entries that occur
    used: pl.DataFrame  # source, used_entries, rare_entries
    missing: pl.DataFrame  # text, count, of the commonest
    missing_types: int


def measure(corpus: Corpus, codec: Codec, rare_below: int, run: RunConfig) -> Usage:
    budget = Budget.of(run)
    ordinary = codec.entries.filter(~pl.col("reserved")).select("id")
    sums, used, missing = [], [], CountStore(budget)
    counts = pl.DataFrame(schema={"id": pl.UInt32, "count": pl.UInt64})
    unfinished = pl.DataFrame(schema={"source": pl.UInt32, **counts.schema})

    with progress(corpus.size, shown=run.progress) as advance:
        batches = _with_sources(corpus, corpus.batches(codec.cut, advance))
        counted = in_threads(lambda pair: _chunks(codec, *pair), batches, budget.threads)
        for window in _windows(counted, min(_WINDOW, budget.size // 2)):
            uses = []
            for part in in_threads(lambda s: _tally(codec, s), _slices(window), budget.threads):
                sums.append(part.sums)
                uses.append(part.uses)
                missing.add(part.missing)
            new = _total(uses, "source", "id")
            counts = _total([counts, new.drop("source")], "id")
            # Sources come in order, so only the last one can go on in the next window.
            by_source = _total([unfinished, new.join(ordinary, on="id")], "source", "id")
            unfinished = by_source.filter(_source == _source.max())
            used.append(_used(by_source.filter(_source < _source.max()), rare_below))
            sums = [_total(sums, "source", "script")]
    used.append(_used(unfinished, rare_below))

    commonest, types = [], 0
    for frame in rank_parts(missing.parts(), budget)():
        commonest.append(frame.head(max(MOST_MISSING - types, 0)))
        types += len(frame)
    return Usage(sums[0], counts, pl.concat(used), pl.concat(commonest), types)


def _with_sources(corpus: Corpus, batches: Iterable[Batch]) -> Iterator[tuple[Batch, _Sources]]:
    """Each batch with the source of each of its texts."""
    starts = np.zeros(1, np.int64)  # the first document of each source so far
    for batch in batches:
        finished = [record.documents for record in corpus.records[len(starts) - 1 : -1]]
        starts = np.append(starts, starts[-1] + np.cumsum(finished, dtype=np.int64))
        documents = np.arange(batch.first, batch.first + len(batch.texts))
        yield batch, (np.searchsorted(starts, documents, "right") - 1).astype(np.uint32)


def _chunks(codec: Codec, batch: Batch, sources: _Sources) -> pl.DataFrame:
    """(source, text, count)"""
    runs, offsets = cut_runs(batch, codec.chunking)
    if sources[0] == sources[-1]:
        return count_runs(batch, codec.chunking).select(
            pl.lit(sources[0], pl.UInt32).alias("source"), pl.all()
        )
    coded = pc.dictionary_encode(runs)
    lengths = np.diff(np.searchsorted(offsets, buffers(batch.texts)[1]))
    places = pl.DataFrame({"source": sources.repeat(lengths), "code": pl.Series(coded.indices)})
    pairs = places.group_by("source", "code").agg(count=pl.len().cast(pl.UInt64))
    text = pl.Series(coded.dictionary).gather(pairs["code"])
    return pairs.select("source", text.alias("text"), "count")


def _windows(frames: Iterable[pl.DataFrame], limit: int) -> Iterator[pl.DataFrame]:
    """Sum frames of (source, text, count) for as long as the sum stays small. One at least."""
    held = [pl.DataFrame(schema={"source": pl.UInt32, "text": pl.String, "count": pl.UInt64})]
    size = 0
    for frame in frames:
        held.append(frame)
        size += size_of(frame)
        if size > limit:
            held = [compact(_total(held, "source", "text"))]
            size = size_of(held[0])
            if size > limit // 2:
                yield held[0]
                held, size = [held[0].clear()], 0
    yield _total(held, "source", "text")


def _slices(window: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """(text, [source], [count]), a row for each distinct chunk. One slice at least."""
    distinct = window.group_by("text").agg("source", "count")
    weights = _text.str.len_bytes().cast(pl.UInt64) + _source.list.len()
    slices = distinct.select(weights.cum_sum() // _SLICE).to_series()
    start = 0
    for length in slices.rle().struct["len"] if len(slices) else [0]:
        yield distinct.slice(start, length)
        start += length


@dataclass(frozen=True)
class _Part:
    sums: pl.DataFrame
    uses: pl.DataFrame  # source, id, count
    missing: pl.DataFrame  # text, count


def _tally(codec: Codec, distinct: pl.DataFrame) -> _Part:
    numbered = distinct.with_row_index("chunk")
    chunks = numbered.select("chunk", "text")
    places = numbered.drop("text").explode("source", "count")
    tokens = codec.tokens(chunks)
    each = _total([_token_sums(codec, tokens), *_text_sums(chunks)], "chunk", "script")
    sums = each.join(places, on="chunk").select(
        "source", "script", pl.col(SUMS).cast(pl.Int64) * _count.cast(pl.Int64)
    )
    uses = tokens.select("chunk", "id").join(places, on="chunk").drop("chunk")
    missing = tokens.filter("opens").join(places, on="chunk").select(text="missing", count="count")
    return _Part(
        _total([sums], "source", "script"),
        _total([uses], "source", "id"),
        compact(_total([missing], "text")),
    )


def _token_sums(codec: Codec, tokens: pl.DataFrame) -> pl.DataFrame:
    """A token is of the kind and script of its entry, or else of the text that is missing."""
    lacks, id = pl.col("missing").is_not_null(), pl.col("id")
    known = tokens.filter(~lacks).join(codec.entries.select("id", "kind", "script"), on="id")
    lacking = tokens.filter(lacks)
    texts = lacking["missing"]
    lacking = lacking.with_columns(kind=kinds_of(texts), script=scripts_of(texts))
    unknown, word = id.eq_missing(codec.unk_id), pl.col("kind").eq_missing("word")
    flags = {
        "tokens": pl.lit(True),
        "word_tokens": word,
        "unknown_tokens": unknown,
        "unknown_word_tokens": unknown & word,
        "fallback_tokens": lacks & ~unknown,
        "single_byte_tokens": id.is_in(pl.Series(list(codec.byte_ids), dtype=pl.UInt32).implode()),
    }
    return pl.concat([known, lacking]).select(
        "chunk",
        pl.col("script").fill_null(COMMON),
        **{name: flag.cast(pl.Int64) for name, flag in flags.items()},
    )


def _text_sums(chunks: pl.DataFrame) -> list[pl.DataFrame]:
    """Each word and its bytes go to its script, and the bytes between words to Common."""
    size, common = _text.str.len_bytes().cast(pl.Int64), pl.lit(COMMON)
    bare = chunks.with_columns(_text.str.strip_chars(), count=pl.lit(1, pl.UInt64))
    words = _WORDS.tokens(bare).filter(_WORDS.kind() == "word")
    return [
        chunks.select("chunk", script=common, bytes=size),
        words.select("chunk", script=common, bytes=-size),
        words.select("chunk", scripts_of(words["text"]), bytes=size, words=pl.lit(1, pl.Int64)),
    ]


def _used(uses: pl.DataFrame, rare_below: int) -> pl.DataFrame:
    return uses.group_by("source").agg(
        used_entries=pl.len().cast(pl.Int64),
        rare_entries=(_count < rare_below).sum().cast(pl.Int64),
    )


def _total(frames: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal").group_by(keys).sum()
