"""Counts runs of tokens. Each distinct chunk is scanned once, and the runs are found as numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
_text = pl.col("text")


def scan_tally(config: ScanConfig, documents: bool, grouping: GroupConfig) -> ScanTally:
    return (NgramTally if config.ngrams else ScanTally)(config, documents, grouping)


@dataclass(frozen=True)
class _Continued(Batch):
    # The last kept tokens of the document's earlier parts, each with its distance from this one.
    before: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class _Tokens:
    """Tokens as they follow each other."""

    words: pl.Series  # the distinct ones
    codes: _Numbers  # which of them each is
    owners: _Numbers  # its document
    distances: _Numbers  # the sum of the widths up to it, or 0 where those do not matter

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "_Tokens":
        return _Tokens(self.words, self.codes[rows], self.owners[rows], self.distances[rows])

    def those(self, condition: pl.Expr) -> "_Tokens":
        fits = self.words.to_frame().select(condition).to_series()
        return self if fits.all() else self[fits.to_numpy()[self.codes]]

    def runs(self, n: int) -> tuple[_Numbers, _Numbers, Callable[[_Numbers], pl.Series]]:
        """The runs of `n` tokens as numbers, the document of each, and how to spell them."""
        if n == 1:
            return self.codes.astype(np.int64), self.owners, self.words.gather
        is_new = (np.diff(self.owners) > 0) | (np.diff(self.distances) >= ngrams.APART)
        stretches = np.append(0, is_new.cumsum())
        starts = np.flatnonzero(stretches[: max(len(stretches) - n + 1, 0)] == stretches[n - 1 :])
        # A run is one number: the rank of all but its last token, and then that token.
        keys, heads = self.codes[starts].astype(np.int64), self.words
        for ahead in range(1, n):
            if ahead > 1:
                distinct, keys = np.unique(keys, return_inverse=True)
                heads = _spelled(heads, self.words, distinct)
            keys = keys * len(self.words) + self.codes[starts + ahead]
        return keys, self.owners[starts], partial(_spelled, heads, self.words)


class NgramTally(ScanTally):
    crosses_cuts = True

    @property
    def longest(self) -> int:
        return self.config.ngrams or 1

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        before: tuple[tuple[str, int], ...] = ()
        # Each length of run gives about a row a token, and a row with a group costs more.
        size = _ROOM // self.longest // (8 if self.is_grouped else 1)
        for batch in (part for whole in batches for part in _divided(whole, size, self.cut)):
            yield _Continued(**vars(batch), before=before)
            if batch.more:
                _, last, width = ngrams.tail(batch.texts[0].as_py(), self.config, self.longest - 1)
                before = (*((text, far + width) for text, far in before), *last)[1 - self.longest :]
            else:
                before = ()

    def at_once(self, batch: Batch) -> pl.DataFrame:
        assert isinstance(batch, _Continued)
        tokens, unmatched = self._in_order(batch, batch.before)
        earlier = len(batch.before)
        found = [unmatched, self._counted(tokens[earlier:], 1, batch)]
        solid = self._solid(tokens)
        for n in range(2, self.longest + 1):
            start = max(earlier - n + 1, 0)  # the earlier parts counted the runs before it
            found.append(self._counted(solid[start:], n, batch))
        return pl.concat(frame.select(self.schema.names()) for frame in found)

    def terms(self, batch: Batch) -> tuple[pl.Series, _Numbers, _Numbers]:
        """All that a build would count in whole documents: the kept tokens, and then their runs.

        It gives the distinct texts, which of them each occurrence is, and the document of each.
        """
        tokens = self._in_order(batch, ())[0].those(scan.is_kept(self.config))
        texts, places, owners = [tokens.words], [tokens.codes], [tokens.owners]
        solid = self._solid(tokens) if self.config.ngrams else tokens
        for n in range(2, self.longest + 1):
            keys, documents, spell = solid.runs(n)
            distinct, which = np.unique(keys, return_inverse=True)
            places.append(which + sum(map(len, texts)))
            texts.append(spell(distinct))
            owners.append(documents)
        return pl.concat(texts), np.concatenate(places), np.concatenate(owners)

    def _solid(self, tokens: _Tokens) -> _Tokens:
        """Those that take part in runs."""
        takes_part = scan.is_kept(self.config) & ~IS_BLANK
        ngrams.refuse_spaces(tokens.words.to_frame().filter(takes_part).to_series())
        return tokens.those(takes_part)

    def _in_order(
        self, batch: Batch, before: Sequence[tuple[str, int]]
    ) -> tuple[_Tokens, pl.DataFrame]:
        """The tokens `before` and then the batch's, kept or not; and what went into none."""
        runs, offsets = cut_runs(batch, self.cut or self.chunking)
        coded = pc.dictionary_encode(runs)
        chunks = pl.Series(coded.indices).to_numpy()
        lengths = np.diff(np.searchsorted(offsets, buffers(batch.texts)[1]))
        documents = np.arange(len(lengths), dtype=np.uint32).repeat(lengths)
        distinct = pl.DataFrame({"text": pl.Series(coded.dictionary)}).with_row_index("chunk")
        if self.config.adjacent:
            prepared = distinct.with_columns(scan.prepare(_text, self.config))
            rows = ngrams.placed(prepared, self.config)
            rest = rows.group_by("chunk").agg(count=pl.sum("gap"))
            rows = rows.filter((_text != "") | (pl.col("width") > 0))
        else:
            rows = self.tokens(distinct.with_columns(count=pl.lit(1, pl.UInt64)))
            rest = rows.filter(_text == "")
            rows = rows.filter(_text != "").sort("chunk", maintain_order=True)

        texts = pl.concat([pl.Series("text", [t for t, _ in before], pl.String), rows["text"]])
        coded = pc.dictionary_encode(texts.rechunk().to_arrow())
        words, codes = pl.Series("text", coded.dictionary), pl.Series(coded.indices).to_numpy()
        places, owners = _laid_out(rows["chunk"].to_numpy(), chunks, documents, len(distinct))
        codes = np.append(codes[: len(before)], codes[len(before) :][places])
        distances: _Numbers = np.zeros(len(codes), np.int8)
        if self.config.adjacent:
            earlier = -np.array([far for _, far in before], np.int64)
            distances = np.append(earlier, rows["width"].to_numpy()[places].cumsum())
        tokens = _Tokens(words, codes, np.pad(owners, (len(before), 0)), distances)
        tokens = tokens.those(_text != "") if self.config.adjacent else tokens
        return tokens, self._unmatched(rest, chunks, documents, batch)

    def _unmatched(
        self, rest: pl.DataFrame, chunks: _Numbers, documents: _Numbers, batch: Batch
    ) -> pl.DataFrame:
        """One row for the characters that went into no token, from those of each distinct chunk."""
        each = np.zeros(chunks.max(initial=0) + 1, np.uint64)
        each[rest["chunk"].to_numpy()] = rest["count"].to_numpy()
        total = (each[chunks] * (1 if batch.times is None else batch.times[documents])).sum()
        row = {"group": None, "text": "", "count": int(total), "documents": 0}
        return pl.DataFrame([row] if total else [], self.schema)

    def _counted(self, tokens: _Tokens, n: int, batch: Batch) -> pl.DataFrame:
        """The counts of the runs of `n` tokens."""
        keys, owners, spell = tokens.runs(n)
        if not self.is_grouped and batch.times is None:
            counts = _summed(keys, owners if self.counted.documents else None)
        else:
            rows = pl.DataFrame({"text": keys, "document": owners})
            counts = self.over_documents(rows.with_columns(count=pl.lit(1, pl.UInt64)), batch)
        return counts.with_columns(text=spell(counts["text"].to_numpy()))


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
    rows: _Numbers, chunks: _Numbers, documents: _Numbers, distinct: int
) -> tuple[_Numbers, _Numbers]:
    """`rows` names each row's chunk. The rows as the chunks follow each other, and their owners."""
    sizes = np.bincount(rows, minlength=distinct)
    firsts, lengths = (sizes.cumsum() - sizes)[chunks], sizes[chunks]
    places = (firsts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())
    return places, documents.repeat(lengths)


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


def _spelled(heads: pl.Series, words: pl.Series, keys: _Numbers) -> pl.Series:
    head, last = np.divmod(keys, max(len(words), 1))
    return heads.gather(head) + " " + words.gather(last)
