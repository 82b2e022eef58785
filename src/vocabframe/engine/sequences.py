"""Counts runs of tokens. Each distinct chunk is scanned once, and the runs are found as numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow.compute as pc
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus import Batch
from vocabframe.corpus.batches import as_texts
from vocabframe.engine import runs
from vocabframe.engine.chunks import cut_runs
from vocabframe.engine.runs import Numbers, Runs
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.store import compact
from vocabframe.native.count import Cut
from vocabframe.native.encode import gather
from vocabframe.settings import GroupConfig, ScanConfig
from vocabframe.text import ngrams
from vocabframe.text.hashing import buffers
from vocabframe.vocabulary import IS_BLANK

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
    codes: Numbers  # which of them each is
    owners: Numbers  # its document
    distances: Numbers  # the sum of the widths up to it, or 0 where those do not matter

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "_Tokens":
        return _Tokens(self.words, self.codes[rows], self.owners[rows], self.distances[rows])

    def those(self, condition: pl.Expr) -> "_Tokens":
        fits = self.words.to_frame().select(condition).to_series()
        return self if fits.all() else self[fits.to_numpy()[self.codes]]

    def stemmed(self, config: ScanConfig) -> "_Tokens":
        if config.stem is None:
            return self
        words, codes = numbered(scan.stemmed(self.words, config))
        return replace(self, words=words, codes=codes[self.codes])

    @property
    def opens(self) -> NDArray[np.bool_]:
        """Whether no run goes on into each from the token before it."""
        is_new = (np.diff(self.owners) > 0) | (np.diff(self.distances) >= ngrams.APART)
        return np.append(True, is_new)[: len(self.codes)]


class NgramTally(ScanTally):
    crosses_cuts = True

    def linked(self, batches: Iterator[Batch], size: int = 0) -> Iterator[_Continued]:
        before: tuple[tuple[str, int], ...] = ()
        # Each length of run gives about a row a token, and a row with a group costs more.
        longest = self.config.lengths[-1]
        size = size or _ROOM // longest // (8 if self.is_grouped else 1)
        for batch in (part for whole in batches for part in _divided(whole, size, self.cut)):
            yield _Continued(**vars(batch), before=before)
            if batch.more:
                _, last, width = ngrams.tail(batch.texts[0].as_py(), self.config, longest - 1)
                before = (*((text, far + width) for text, far in before), *last)[1 - longest :]
            else:
                before = ()

    def scanned(self, batch: _Continued) -> tuple[_Continued, pl.DataFrame, _Tokens]:
        """The batch, the counts of its single tokens, and the tokens that take part in runs."""
        tokens, unmatched = self._in_order(batch, batch.before)
        own = tokens[len(batch.before) :]
        if self.config.stem:  # two words of one stem may share a document
            rows = pl.DataFrame({"text": own.codes, "document": own.owners})
            rows = rows.group_by(pl.all()).agg(count=pl.len().cast(pl.UInt64))
            rows = self.stemmed(rows.with_columns(own.words.gather(rows["text"])))
            counts = self.over_documents(rows, batch)
        else:
            counts = self._counted(own.codes, own.owners, batch)
            counts = counts.with_columns(own.words.gather(counts["text"]))
        return batch, pl.concat([unmatched, counts]), self._solid(tokens)

    def at_once(self, batch: Batch) -> pl.DataFrame:
        assert isinstance(batch, _Continued)
        _, singles, solid = self.scanned(batch)
        found = [singles]
        for n, numbers, places in (equal := self._runs(solid)):
            is_own = places + n > len(batch.before)  # the earlier parts counted the others
            counts = self._counted(numbers[is_own], solid.owners[places[is_own]], batch)
            texts = equal.spelled(counts["text"].to_numpy(), n)
            found.append(compact(counts.with_columns(texts)))
        return pl.concat(found, how="diagonal")

    def terms(self, batch: Batch) -> tuple[pl.Series, Numbers, Numbers]:
        """All that a build would count in whole documents: the kept tokens, and then their runs.

        It gives the distinct texts, which of them each occurrence is, and the document of each.
        """
        tokens = self._in_order(batch, ())[0]
        kept = tokens.those(scan.is_kept(self.config)).stemmed(self.config)
        kept = kept if 1 in self.config.lengths else kept[:0]
        texts, which, owners = [kept.words], [kept.codes], [kept.owners]
        if self.config.ngrams:
            solid = self._solid(tokens)
            for n, numbers, places in (equal := self._runs(solid)):
                is_first = np.diff(numbers, prepend=-1) > 0
                which.append(is_first.cumsum() - 1 + sum(map(len, texts)))
                texts.append(equal.spelled(numbers[is_first], n))
                owners.append(solid.owners[places])
        return pl.concat(texts), np.concatenate(which), np.concatenate(owners)

    def _solid(self, tokens: _Tokens) -> _Tokens:
        """Those that take part in runs."""
        takes_part = scan.is_kept(self.config) & ~IS_BLANK
        ngrams.refuse_spaces(tokens.words.to_frame().filter(takes_part).to_series())
        return tokens.those(takes_part).stemmed(self.config)

    def _runs(self, solid: _Tokens) -> Runs:
        """Those of two tokens or more."""
        lengths = self.config.lengths
        return Runs(solid.words, solid.codes, solid.opens, lengths[1:] if 1 in lengths else lengths)

    def _in_order(
        self, batch: Batch, before: Sequence[tuple[str, int]]
    ) -> tuple[_Tokens, pl.DataFrame]:
        """The tokens `before` and then the batch's, kept or not; and what went into none."""
        texts, offsets = cut_runs(batch, self.cut or self.chunking)
        coded = pc.dictionary_encode(texts)
        chunks = pl.Series(coded.indices).to_numpy().view(np.uint32)
        firsts = np.searchsorted(offsets, buffers(batch.texts)[1])  # of each document's chunks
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

        earlier = pl.Series("text", [text for text, _ in before], pl.String)
        words, codes = numbered(pl.concat([earlier, rows["text"]]))
        # The rows of the distinct chunks are laid out as the chunks follow each other.
        starts = np.searchsorted(rows["chunk"].to_numpy(), np.arange(len(distinct) + 1))
        places, ends = gather((np.arange(len(rows), dtype=np.uint32), starts), chunks, firsts)
        owners = np.arange(len(batch.texts), dtype=np.uint32).repeat(np.diff(ends))
        codes = np.append(codes[: len(before)], codes[len(before) :][places])
        distances: Numbers = np.zeros(len(codes), np.int8)
        if self.config.adjacent:
            back = -np.array([far for _, far in before], np.int64)
            distances = np.append(back, rows["width"].to_numpy()[places].cumsum())
        tokens = _Tokens(words, codes, np.pad(owners, (len(before), 0)), distances)
        tokens = tokens.those(_text != "") if self.config.adjacent else tokens
        # One row has the characters that went into no token.
        each = np.zeros(len(distinct), np.uint64)
        each[rest["chunk"].to_numpy()] = rest["count"].to_numpy()
        times = 1 if batch.times is None else batch.times.repeat(np.diff(firsts))
        total = (each[chunks] * times).sum()
        row = {"form": "", "group": None, "text": "", "count": int(total), "documents": 0}
        return tokens, pl.DataFrame([row] if total else [], self.schema)

    def _counted(self, numbers: Numbers, owners: Numbers, batch: Batch) -> pl.DataFrame:
        """Counts whose `text` is still the number of a token or a run."""
        if not self.is_grouped and batch.times is None:
            return runs.summed(numbers, owners if self.counted.documents else None)
        rows = pl.DataFrame({"text": numbers, "document": owners})
        return self.over_documents(rows.with_columns(count=pl.lit(1, pl.UInt64)), batch)


def numbered(texts: pl.Series) -> tuple[pl.Series, Numbers]:
    """The distinct texts, and which of them each is."""
    coded = pc.dictionary_encode(texts.rechunk().to_arrow())
    return pl.Series("text", coded.dictionary), pl.Series(coded.indices).to_numpy()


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
