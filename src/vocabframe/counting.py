"""Runs the engine: from a corpus, token records or earlier counts to `Counts`."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import Counts, from_ranking, load_counts
from vocabframe.artifacts.merging import Part
from vocabframe.artifacts.outputs import Output, check_work_dir, files_named
from vocabframe.config import ReadConfig, RunConfig, StrPath
from vocabframe.corpus import CorpusSource, open_corpus
from vocabframe.corpus.manifest import SourceRecord, manifest_frame
from vocabframe.corpus.token_records import read_records
from vocabframe.counted import Counted, CountKind
from vocabframe.engine.budget import Budget
from vocabframe.engine.lanes import Watch
from vocabframe.engine.ranking import rank_parts
from vocabframe.engine.run import count_types
from vocabframe.engine.store import CountStore
from vocabframe.engine.tally import Tally
from vocabframe.errors import ConfigError
from vocabframe.vocabulary import Ranking, count_records

AnyCounts = Counts | StrPath | Sequence[Counts | StrPath]

UNMATCHED = "unmatched_characters"


def count_corpus(
    source: CorpusSource | None,
    tally: Tally,
    options: Mapping[str, Any],
    output: Output | None = None,
    watch: Watch | None = None,
) -> Counts:
    """Read and count a corpus. `options` are `CorpusOptions`, perhaps among others.

    An `output` that would harm anything is refused before the counting starts.
    """
    corpus, run = open_corpus(source, options), RunConfig.pick(options)
    inputs = (*corpus.sources, *files_named(options.get("manifest")))
    check_work_dir(run.work_dir, source, corpus.sources)
    if output is not None:
        output.check(inputs)
    dropped, work = Counter[str](), dict[str, int]()
    parts = (
        part.lazy().select("text", tally.kind().alias("kind"), "count", "^documents$").collect()
        for part in count_types(corpus, tally, run, work, watch)
    )
    kept = _without(parts, tally.drop_kind, dropped)
    ranking = rank_parts(kept, Budget.of(run))
    defaults = ReadConfig().as_json()
    return from_ranking(
        ranking,
        corpus.manifest(),
        tally.counted,
        _dropped=dict(sorted(dropped.items())),
        _read={n: v for n, v in corpus.config.as_json().items() if v != defaults.get(n)},
        _work=work,
        _inputs=inputs,
    )


def parts_of(counts: AnyCounts, check: Callable[[Counts, str], None]) -> list[Part]:
    """Counts or their files, ready to merge. `check` sees each with its name before any is read."""
    items = [counts] if isinstance(counts, Counts | str | os.PathLike) else list(counts)
    if not items:
        raise ConfigError("The list of counts is empty. Give one or more.")

    def opened(item: Counts | StrPath, name: str) -> Counts:
        part = item if isinstance(item, Counts) else load_counts(item)
        check(part, name)
        return part

    names = [f"counts {n}" if isinstance(c, Counts) else str(c) for n, c in enumerate(items, 1)]
    return [(n, partial(opened, c, n)) for c, n in zip(items, names, strict=True)]


def summed(frames: Iterable[pl.DataFrame], run: RunConfig) -> Ranking:
    store = CountStore(budget := Budget.of(run))
    for frame in frames:
        store.add(frame)
    return rank_parts(store.parts(), budget)


def count_token_records(
    records: StrPath | pl.DataFrame | pl.LazyFrame,
    drop_kind: Collection[str],
    documents: bool,
    run: RunConfig,
) -> Counts:
    budget, record = Budget.of(run), SourceRecord("<records>")
    store, dropped = CountStore(budget), Counter[str]()
    pairs = CountStore(budget)  # each (type, document), spelled as one text
    for frame in read_records(records, record, documents):
        (counts,) = _without([frame.with_columns(count=pl.lit(1, pl.UInt64))], drop_kind, dropped)
        counted = count_records(counts)
        store.add(counted.with_columns(documents=pl.lit(0, pl.UInt64)) if documents else counted)
        if documents:
            text = pl.concat_str(pl.col("document").str.encode("hex"), "text", separator=" ")
            pairs.add(counts.select(text.alias("text"), "kind", "count"))
    for part in pairs.parts():
        text = pl.col("text").str.splitn(" ", 2).struct[1].alias("text")
        zero, one = pl.lit(0, pl.UInt64), pl.lit(1, pl.UInt64)
        store.add(part.select(text, "kind", count=zero, documents=one))
    rules = {"scanner": "records", "drop_kind": list(drop_kind)}
    return from_ranking(
        rank_parts(store.parts(), budget),
        manifest_frame([record]),
        Counted(CountKind.RECORDS, rules, documents),
        _dropped=dict(sorted(dropped.items())),
        _inputs=files_named(records),
    )


def _without(
    parts: Iterable[pl.DataFrame], kinds: Collection[str], dropped: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Leave out the unwanted kinds and the text that no token took, and count both."""
    why = (
        pl.when(pl.col("text") == "")
        .then(pl.lit(UNMATCHED))
        .when(pl.col("kind").is_in(list(kinds)) if kinds else False)
        .then("kind")
    )
    for part in parts:
        gone = part.filter(why.is_not_null()).group_by(why.alias("why")).agg(pl.col("count").sum())
        dropped.update(dict(gone.iter_rows()))
        yield part.filter(why.is_null()) if len(gone) else part
