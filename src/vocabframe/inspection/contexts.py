"""`contexts`: occurrences of a token or a phrase, with the text around them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np
import polars as pl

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

Hit = dict[str, Any]  # a row of that schema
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
    corpus.carried, counts = job.columns, vocabulary.counts
    corpus.earlier = ReadConfig.pick(counts.internal.read) if counts else None
    hits, waiting = list[Hit](), list[Hit]()  # for the next part of their document
    earlier, carried = _Earlier(), []
    for batch in with_sources(corpus, corpus.batches(ScanTally(search.config).cut)):
        texts = pl.Series(batch.texts)
        for hit in waiting:
            hit["after"] = (hit["after"] + texts[0][: job.width])[: job.width]
        texts = earlier.held + texts if earlier.held else texts
        hits += (
            new := list(_hits(search, batch, texts, earlier, job.width, job.limit - len(hits)))
        )
        if batch.columns is not None:
            rows = pl.Series([hit["document"] - batch.first for hit in new], dtype=pl.UInt32)
            carried.append(pl.DataFrame(batch.columns)[rows])
        waiting = [hit for hit in waiting + new if batch.more and len(hit["after"]) < job.width]
        earlier = earlier.then(texts[0], search, job.width) if batch.more else _Earlier()
        if len(hits) == job.limit and not waiting:
            warn_losses(manifest_frame(corpus.records))
            break
    else:
        corpus.manifest()
    none = pl.DataFrame(schema=dict.fromkeys(job.columns, pl.String))
    own = pl.concat(carried or [none], how="vertical_relaxed").select(job.columns)
    return Concordance([*pl.DataFrame(hits, _SCHEMA), *own])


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
        is_found = is_entry or len(search.spans(search.prepared([token])))
        return search if is_found else replace(search, adjacent=False)

    def prepared(self, texts: pl.Series | list[str]) -> pl.Series:
        return pl.Series("text", texts).to_frame().select(scan.prepare(_text, self.config))["text"]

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


@dataclass(frozen=True)
class _Earlier:
    """What a part of a long document needs of those before it."""

    held: str = ""  # their end, in which a phrase may begin
    lead: str = ""  # the text before that
    lines: int = 0  # that end before it

    def then(self, text: str, search: _Search, width: int) -> "_Earlier":
        """For the part after `text`, which begins with what was held."""
        start = len(text)
        if len(search.words) > 1:
            at, tokens, _ = ngrams.tail(text, search.config, len(search.words) - 1)
            start = at if tokens else start
        lines = search.prepared([text[:start]])[0].count("\n")
        return _Earlier(text[start:], self.before(text, start, width), self.lines + lines)

    def before(self, text: str, start: int, width: int) -> str:
        return (self.lead + text[max(start - width, 0) : start])[-width:] if width else ""


def _hits(
    search: _Search, batch: Batch, texts: pl.Series, earlier: _Earlier, width: int, most: int
) -> Iterator[Hit]:
    assert batch.groups is not None and batch.rows is not None
    prepared, seen = search.prepared(texts), len(search.prepared([earlier.held])[0])
    spans = search.spans(prepared).filter(pl.col("end") > seen).head(most)
    for (index,), own in spans.group_by("index", maintain_order=True):
        text, ready = texts[index], prepared[index]
        starts, ends = own["start"].to_numpy(), own["end"].to_numpy()
        line_ends = np.flatnonzero(np.frombuffer(ready.encode("utf-32-le"), np.uint32) == 10)
        lines = 1 + earlier.lines + line_ends.searchsorted(starts)
        if text != ready and not (text.isascii() and len(text) == len(ready)):
            clusters = pl.Series([text]).str.extract_all(_CLUSTER)[0]
            was, now = _offsets(clusters), _offsets(search.prepared(clusters))
            if now[-1] == len(
                ready
            ):  # from places in the prepared text to those in the written one
                starts, ends = (
                    was[now.searchsorted(starts, "right") - 1],
                    was[now.searchsorted(ends)],
                )
            else:  # a rare script composes across clusters
                text = ready
        place = batch.groups[index].as_py(), batch.first + index, int(batch.rows[index])
        for line, start, end in zip(lines.tolist(), starts.tolist(), ends.tolist(), strict=True):
            around = earlier.before(text, start, width), text[start:end], text[end : end + width]
            yield dict(zip(_SCHEMA, (*place, line, *around), strict=True))


def _offsets(parts: pl.Series) -> Any:
    return np.append(0, parts.str.len_chars().to_numpy().cumsum(dtype=np.int64))
