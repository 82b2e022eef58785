"""`contexts`: occurrences of a token or a phrase, with the text around them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe import scan
from vocabframe.corpus import Batch, open_corpus
from vocabframe.corpus.manifest import manifest_frame, warn_losses
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.threads import with_sources
from vocabframe.errors import ConfigError
from vocabframe.methods import method_of
from vocabframe.methods.frequency.explaining import type_of
from vocabframe.methods.frequency.method import Frequency
from vocabframe.result import Vocabulary
from vocabframe.settings import ReadConfig, ScanConfig
from vocabframe.settings.inspecting import ContextsJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import quote
from vocabframe.text import ngrams
from vocabframe.vocabulary import IS_BLANK

_SCHEMA = {
    "source": pl.String,
    **dict.fromkeys(("document", "row", "line"), pl.UInt64),
    **dict.fromkeys(("before", "text", "after"), pl.String),
}
# What preparing changes as one: a character with its marks, or with the jamo that it takes up.
_CLUSTER = r"\r\n|(?s:.)[\p{M}\x{1160}-\x{11FF}\x{FF9E}\x{FF9F}]*"

_text = pl.col("text")


def _keeping(step: Callable[..., pl.DataFrame]) -> Any:
    """A method of Polars' whose result is a `Concordance` again."""
    return wraps(step)(lambda *given, **named: Concordance(step(*given, **named)))


class Concordance(pl.DataFrame):
    """A frame that is shown with whole cells. Polars would cut `before` next to the occurrence."""

    filter, select = _keeping(pl.DataFrame.filter), _keeping(pl.DataFrame.select)
    sort, drop = _keeping(pl.DataFrame.sort), _keeping(pl.DataFrame.drop)

    def __str__(self) -> str:
        with pl.Config(fmt_str_lengths=10**6, tbl_cols=-1):
            return super().__str__()

    def _repr_html_(self, **options: Any) -> str:
        with pl.Config(fmt_str_lengths=10**6, tbl_cols=-1):
            return super()._repr_html_(**options)

    def __reduce__(self) -> tuple[Any, ...]:
        return pl.DataFrame, (self.get_columns(),)


@takes(ContextsJob)
def contexts(job: ContextsJob) -> pl.DataFrame:
    """The first occurrences in a corpus: (source, document, row, line, before, text, after).

    They are found as the vocabulary's scanner would, and shown as they were written, with up to
    `width` characters of their document on each side. Reading stops at the last of them.
    `columns` adds those of the source's columns.
    """
    for name in _SCHEMA.keys() & job.columns:
        raise ConfigError(f"Contexts have a column {name} of their own. Rename the source's.")
    if not isinstance(method := method_of(job.vocabulary), Frequency):
        raise ConfigError("This needs a scanner's tokens. Give a vocabulary that `build` made.")
    vocabulary, corpus = method.vocabulary, open_corpus(job.source, job, job.manifest)
    search = _Search.of(job.token, method.scanner, vocabulary)
    finder, counts = _Finder(search, job.limit, job.width), vocabulary.counts
    corpus.carried = job.columns
    corpus.earlier = ReadConfig.pick(counts.internal.read) if counts else None
    for batch in with_sources(corpus, corpus.batches(ScanTally(search.config).cut)):
        if finder.has_enough_after(batch):
            warn_losses(manifest_frame(corpus.records))
            break
    else:
        corpus.manifest()
    none = pl.DataFrame(schema=dict.fromkeys(job.columns, pl.String))
    carried = pl.concat(finder.carried or [none], how="vertical_relaxed").select(job.columns)
    return Concordance([*pl.DataFrame([vars(hit) for hit in finder.hits], _SCHEMA), *carried])


@dataclass(frozen=True)
class _Search:
    words: tuple[str, ...]  # that follow each other among the tokens that `config` keeps
    config: ScanConfig
    adjacent: bool

    @classmethod
    def of(cls, token: str, config: ScanConfig, vocabulary: Vocabulary) -> "_Search":
        """A phrase passes over stop words and dropped kinds, unless it names one itself."""
        whole = config.unfiltered
        is_entry = token in vocabulary and vocabulary.frame["kind"][vocabulary.token_to_id[token]]
        if is_entry:
            words = token.split(" ") if config.ngrams and token.strip() else [token]
        else:
            found = scan.scan(pl.DataFrame({"document": [0], "text": [token]}), whole)
            words = (found.filter(~IS_BLANK) if token.strip() else found.head(1))["text"].to_list()
        if not words:
            raise ConfigError(f"The vocabulary's pattern finds no token in {quote(token)}.")
        if pl.DataFrame({"text": words}).select(scan.is_kept(config).all()).item() or is_entry:
            words = [type_of(vocabulary, word) for word in words] if config.stem else words
        else:
            config = whole
        # Where no runs were counted, a phrase passes over nothing unless it was typed so.
        search = cls(tuple(words), config, bool(config.adjacent or not config.ngrams))
        typed = pl.select(scan.prepare(pl.lit(token), config)).to_series()
        return search if is_entry or len(search.spans(typed)) else replace(search, adjacent=False)

    def spans(self, prepared: pl.Series) -> pl.DataFrame:
        """(index, start, end) of each occurrence, in characters."""
        texts = prepared.to_frame("text").with_row_index("index")
        if not self.config.stem:
            texts = texts.filter(_text.str.contains(word, literal=True) for word in self.words)
        size, last = _text.str.len_chars().cast(pl.Int64), 1 - len(self.words)
        end = (size + pl.col("gap")).cum_sum().over("index")
        tokens = ngrams.placed(texts, self.config).with_columns(
            start=end - size, end=end, distance=pl.col("width").cum_sum()
        )
        tokens = tokens.filter(scan.is_kept(self.config), ~IS_BLANK if last else True)
        tokens = tokens.with_columns(scan.stemmed(tokens["text"], self.config))
        follow = (_text.shift(-ahead) == word for ahead, word in enumerate(self.words))
        stretch = ngrams.stretches("index", self.adjacent)
        ends = tokens.with_columns(pl.col("end").shift(last))
        return ends.filter(*follow, stretch == stretch.shift(last)).select("index", "start", "end")


@dataclass
class _Hit:
    source: str
    document: int
    row: int
    line: int
    before: str
    text: str
    after: str


@dataclass(frozen=True)
class _Earlier:
    """What a part of a long document needs of those before it."""

    held: str = ""  # their end, in which a phrase may begin
    lead: str = ""  # the text before that
    lines: int = 0  # that end before it


class _Finder:
    def __init__(self, search: _Search, limit: int, width: int) -> None:
        self._search, self._limit, self._width = search, limit, width
        self._earlier = _Earlier()
        self._open: list[_Hit] = []  # whose `after` goes on in the next part
        self.hits: list[_Hit] = []
        self.carried: list[pl.DataFrame] = []  # the source's columns, with a row for each hit

    def has_enough_after(self, batch: Batch) -> bool:
        texts = pl.Series(batch.texts)
        for hit in self._open:
            hit.after = (hit.after + texts[0][: self._width])[: self._width]
        texts = self._earlier.held + texts if self._earlier.held else texts
        prepared = self._prepared(texts)
        new = list(self._found(batch, texts, prepared))
        self.hits += new
        if batch.columns is not None:
            rows = pl.Series([hit.document - batch.first for hit in new], dtype=pl.UInt32)
            self.carried.append(pl.DataFrame(batch.columns)[rows])
        self._open = [h for h in self._open + new if batch.more and len(h.after) < self._width]
        self._earlier = self._end_of(texts[0], prepared[0]) if batch.more else _Earlier()
        return len(self.hits) == self._limit and not self._open

    def _prepared(self, texts: pl.Series | list[str]) -> pl.Series:
        frame = pl.DataFrame({"text": texts}, {"text": pl.String})
        return frame.select(scan.prepare(_text, self._search.config)).to_series()

    def _found(self, batch: Batch, texts: pl.Series, prepared: pl.Series) -> Iterator[_Hit]:
        assert batch.groups is not None and batch.rows is not None
        earlier, width = self._earlier, self._width
        seen = len(self._prepared([earlier.held])[0])
        spans = self._search.spans(prepared).filter(pl.col("end") > seen)
        spans = spans.head(self._limit - len(self.hits))
        for (index,), own in spans.group_by("index", maintain_order=True):
            text, ready = texts[index], prepared[index]
            lines = 1 + earlier.lines + _line_ends_before(ready, own["start"])
            text, starts, ends = self._as_written(text, ready, own)
            place = batch.groups[index].as_py(), batch.first + index, int(batch.rows[index])
            for line, start, end in zip(lines.tolist(), starts, ends, strict=True):
                before = _last(earlier.lead + text[max(start - width, 0) : start], width)
                yield _Hit(*place, line, before, text[start:end], text[end : end + width])

    def _as_written(
        self, text: str, prepared: str, spans: pl.DataFrame
    ) -> tuple[str, list[int], list[int]]:
        """The text, and where in it the spans of its prepared form start and end."""
        starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
        if text != prepared and not (text.isascii() and len(text) == len(prepared)):
            clusters = pl.Series([text]).str.extract_all(_CLUSTER)[0]
            was, now = (
                np.append(0, each.str.len_chars().to_numpy().cumsum(dtype=np.int64))
                for each in (clusters, self._prepared(clusters))
            )
            if now[-1] != len(prepared):  # a rare script composes across clusters
                return prepared, starts.tolist(), ends.tolist()
            starts, ends = was[now.searchsorted(starts, "right") - 1], was[now.searchsorted(ends)]
        return text, starts.tolist(), ends.tolist()

    def _end_of(self, text: str, prepared: str) -> _Earlier:
        start, words = len(text), len(self._search.words)
        if words > 1:
            at, tokens, _ = ngrams.tail(text, self._search.config, words - 1)
            start = at if tokens else start
        lead = _last(self._earlier.lead + text[max(start - self._width, 0) : start], self._width)
        lines = prepared.count("\n") - self._prepared([text[start:]])[0].count("\n")
        return _Earlier(text[start:], lead, self._earlier.lines + lines)


def _last(text: str, characters: int) -> str:
    return text[max(len(text) - characters, 0) :]


def _line_ends_before(text: str, places: pl.Series) -> NDArray[np.intp]:
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    return np.flatnonzero(codes == 10).searchsorted(places.to_numpy())
