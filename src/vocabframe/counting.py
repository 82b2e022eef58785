"""From a corpus, or from token records, to `Counts`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import polars as pl

from vocabframe.artifacts.counts import Counts, from_ranking
from vocabframe.config import RunConfig, StrPath
from vocabframe.corpus import Corpus
from vocabframe.corpus.manifest import SourceRecord, manifest_frame
from vocabframe.corpus.token_records import read_records
from vocabframe.engine.budget import Budget
from vocabframe.engine.ranking import rank_parts
from vocabframe.engine.run import Watch, count_types
from vocabframe.engine.store import CountStore
from vocabframe.engine.tally import Tally
from vocabframe.vocabulary import count_records

UNMATCHED = "unmatched_characters"


def count_corpus(
    corpus: Corpus, tally: Tally, run: RunConfig, watch: Watch | None = None
) -> Counts:
    dropped, work = Counter[str](), dict[str, int]()
    parts = (
        part.lazy().select("text", tally.kind().alias("kind"), "count", "^documents$").collect()
        for part in count_types(corpus, tally, run, work, watch)
    )
    kept = _without(parts, tally.drop_kind, dropped)
    ranking = rank_parts(kept, Budget.of(run))
    return from_ranking(ranking, corpus.manifest(), tally.counted.as_json(), dropped, work)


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
    settings = {"scanner": "records", "drop_kind": list(drop_kind)}
    return from_ranking(
        rank_parts(store.parts(), budget),
        manifest_frame([record]),
        settings | ({"documents": True} if documents else {}),
        dropped,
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
