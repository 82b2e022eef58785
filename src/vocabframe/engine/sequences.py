"""Counts runs of tokens. Each distinct chunk is scanned once, and the runs are found as numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus import Batch
from vocabframe.corpus.batches import as_texts
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.scanning import ScanTally
from vocabframe.native.count import Cut
from vocabframe.settings import GroupConfig, ScanConfig
from vocabframe.text import ngrams
from vocabframe.text.hashing import buffers
from vocabframe.vocabulary import IS_BLANK

_Numbers = NDArray[np.integer]
_ROOM = 5 * 2**20  # bytes of text in a batch, times the length of the longest run


def scan_tally(config: ScanConfig, documents: bool, grouping: GroupConfig) -> ScanTally:
    return (NgramTally if config.ngrams else ScanTally)(config, documents, grouping)


@dataclass(frozen=True)
class _Continued(Batch):
    before: tuple[str, ...] = ()  # the last kept tokens of the document's earlier parts


class NgramTally(ScanTally):
    crosses_cuts = True

    @property
    def longest(self) -> int:
        return self.config.ngrams or 1

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        before: tuple[str, ...] = ()
        # Each length of run gives about a row a token, and a row with a group costs more.
        size = _ROOM // self.longest // (8 if self.is_grouped else 1)
        for batch in (part for whole in batches for part in _divided(whole, size, self.cut)):
            yield _Continued(**vars(batch), before=before)
            if batch.more:
                _, last = ngrams.tail(batch.texts[0].as_py(), self.config, self.longest - 1)
                before = (*before, *last)[1 - self.longest :]
            else:
                before = ()

    def at_once(self, batch: Batch) -> pl.DataFrame:
        assert isinstance(batch, _Continued)
        runs, offsets = cut_runs(batch, self.cut or self.chunking)
        coded = pc.dictionary_encode(runs)
        chunks = pl.Series(coded.indices).to_numpy()
        lengths = np.diff(np.searchsorted(offsets, buffers(batch.texts)[1]))
        documents = np.arange(len(lengths), dtype=np.uint32).repeat(lengths)
        distinct = pl.DataFrame({"text": pl.Series(coded.dictionary)}).with_row_index("chunk")
        tokens = self.tokens(distinct.with_columns(count=pl.lit(1, pl.UInt64)))
        is_token = tokens["text"] != ""
        found = [self._unmatched(tokens.filter(~is_token), chunks, documents, batch)]
        tokens = tokens.filter(is_token).sort("chunk", maintain_order=True)

        texts = pl.concat([pl.Series("text", batch.before, pl.String), tokens["text"]])
        coded = pc.dictionary_encode(texts.rechunk().to_arrow())
        words, codes = pl.Series("text", coded.dictionary), pl.Series(coded.indices).to_numpy()
        before, codes = np.split(codes, [len(batch.before)])
        sequence, owners = _laid_out(
            tokens.with_columns(text=codes), chunks, documents, len(distinct)
        )
        found.append(self._runs(1, words, sequence, owners, batch))

        takes_part = words.to_frame().select(scan.is_kept(self.config) & ~IS_BLANK).to_series()
        ngrams.refuse_spaces(words.filter(takes_part))
        kept = takes_part.to_numpy()[sequence]
        sequence, owners = np.append(before, sequence[kept]), np.pad(owners[kept], (len(before), 0))
        for n in range(2, self.longest + 1):
            start = max(len(before) - n + 1, 0)  # the earlier parts counted the runs before it
            found.append(self._runs(n, words, sequence[start:], owners[start:], batch))
        return pl.concat(frame.select(self.schema.names()) for frame in found)

    def _unmatched(
        self, rest: pl.DataFrame, chunks: _Numbers, documents: _Numbers, batch: Batch
    ) -> pl.DataFrame:
        """One row for the characters that went into no token, from those of each distinct chunk."""
        each = np.zeros(chunks.max(initial=0) + 1, np.uint64)
        each[rest["chunk"].to_numpy()] = rest["count"].to_numpy()
        total = (each[chunks] * (1 if batch.times is None else batch.times[documents])).sum()
        row = {"group": None, "text": "", "count": int(total), "documents": 0}
        return pl.DataFrame([row] if total else [], self.schema)

    def _runs(
        self, n: int, words: pl.Series, sequence: _Numbers, owners: _Numbers, batch: Batch
    ) -> pl.DataFrame:
        """The counts of the runs of `n` tokens that have one owner, which is their document."""
        starts = np.flatnonzero(owners[: max(len(owners) - n + 1, 0)] == owners[n - 1 :])
        # A run is one number: the rank of all but its last token, and then that token.
        keys, heads = sequence[starts].astype(np.int64), words
        for ahead in range(1, n):
            if ahead > 1:
                distinct, keys = np.unique(keys, return_inverse=True)
                heads = _spelled(distinct, heads, words)
            keys = keys * len(words) + sequence[starts + ahead]
        if not self.is_grouped and batch.times is None:
            counts = _summed(keys, owners[starts] if self.counted.documents else None)
        else:
            rows = pl.DataFrame({"text": keys, "document": owners[starts]})
            counts = self.over_documents(rows.with_columns(count=pl.lit(1, pl.UInt64)), batch)
        keys = counts["text"].to_numpy()
        return counts.with_columns(text=_spelled(keys, heads, words) if n > 1 else words[keys])


def _divided(batch: Batch, size: int, cut: Cut | None) -> Iterator[Batch]:
    """Halved until it has `size` bytes at most, or one text that has no cut or has a count."""
    data, halves = buffers(batch.texts)[0], []
    if len(data) > size and (half := len(batch.texts) // 2):
        for rows, first in ((slice(half), batch.first), (slice(half, None), batch.first + half)):
            times, groups = (a if a is None else a[rows] for a in (batch.times, batch.groups))
            halves.append(Batch(batch.texts[rows], first, times=times, groups=groups))
    elif (
        len(data) > size
        and cut
        and batch.times is None
        and len(places := np.flatnonzero(cut.starts(data)))
    ):
        left, right = (as_texts([p.tobytes()]) for p in np.split(data, [places[len(places) // 2]]))
        halves = [replace(batch, texts=left, more=True), replace(batch, texts=right)]
    if not halves:
        yield batch
    for each in halves:
        yield from _divided(each, size, cut)


def _laid_out(
    tokens: pl.DataFrame, chunks: _Numbers, documents: _Numbers, distinct: int
) -> tuple[_Numbers, _Numbers]:
    """The tokens of the chunks as they follow each other, and the document of each."""
    sizes = np.bincount(tokens["chunk"].to_numpy(), minlength=distinct)
    firsts, lengths = (sizes.cumsum() - sizes)[chunks], sizes[chunks]
    places = (firsts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
    return tokens["text"].to_numpy()[places], documents.repeat(lengths)


def _summed(keys: _Numbers, documents: _Numbers | None) -> pl.DataFrame:
    """(text, count) of equal keys, and with their documents the number of those."""
    distinct, times = np.unique(keys, return_counts=True)
    counts = pl.DataFrame({"text": distinct, "count": times.astype(np.uint64)})
    if documents is None:
        return counts
    # Sorting numbers is several times faster than grouping pairs. Ranks keep the product in range.
    size = int(documents.max(initial=0)) + 1
    fits = int(keys.max(initial=0)) * size < 2**62
    pairs = np.sort((keys if fits else distinct.searchsorted(keys)) * size + documents)
    holders = (np.diff(pairs, prepend=-1) > 0).cumsum()[times.cumsum() - 1]
    return counts.with_columns(documents=np.diff(holders, prepend=0).astype(np.uint64))


def _spelled(keys: _Numbers, heads: pl.Series, words: pl.Series) -> pl.Series:
    head, last = np.divmod(keys, max(len(words), 1))
    return heads.gather(head) + " " + words.gather(last)
