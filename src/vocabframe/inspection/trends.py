"""`trends`: how often some tokens occur in each group, such as each year."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.corpus.groups import natural
from vocabframe.counts.counts import UNCOUNTED, Counts
from vocabframe.counts.dropping import UNMATCHED
from vocabframe.errors import ConfigError, notify
from vocabframe.inspection.keywords import NULL, Groups, spoken
from vocabframe.methods import as_vocabulary
from vocabframe.methods.frequency.explaining import ABSENT, type_of, why_uncountable
from vocabframe.result import Vocabulary
from vocabframe.settings import GroupConfig
from vocabframe.settings.counted import CountKind
from vocabframe.settings.inspecting import TrendsJob
from vocabframe.settings.jobs import takes
from vocabframe.show.drawing import altair, bars, finished, tip
from vocabframe.show.text import printable, quote
from vocabframe.vocabulary import IS_BLANK

_NO_TOKENS = ("space", "newline", UNMATCHED)  # among what was dropped, those that no rate counts
_POINTS = 40  # a longer line hides its dots, which are there for the tooltips

_SCHEMA = {"group": pl.String, "text": pl.String, "count": pl.UInt64, "per_million": pl.Float64}
_text = pl.col("text")


@takes(TrendsJob)
def trends(job: TrendsJob) -> pl.DataFrame:
    """(group, text, count, per_million) for every group, in their natural order, and each token.

    The rate is of all the group's tokens that are not blanks, stop words and dropped signs too.
    """
    if not job.tokens:
        raise ConfigError("The list of tokens is empty. Give one or more.")
    vocabulary = as_vocabulary(job.vocabulary)
    groups, typed = Groups(vocabulary), pl.DataFrame({"text": job.tokens})
    if (counted := groups.counts.internal.counted).kind is CountKind.SCANNED:
        typed = typed.select(scan.prepare(_text, counted.scanning))
    texts = list(dict.fromkeys(type_of(vocabulary, text) for text in typed["text"]))
    sizes, found = _uncounted(groups.counts), dict[tuple[str | None, str], int]()
    for rows in groups.counts.internal.rows():
        tokens = rows.filter(pl.col("kind").ne_missing(scan.NGRAM), ~IS_BLANK)
        sizes.update(dict(tokens.group_by("group").agg(pl.sum("count")).rows()))
        wanted = rows.filter(_text.is_in(texts)).select("group", "text", "count")
        found |= {(group, text): count for group, text, count in wanted.rows()}
    for text in sorted({*texts} - {text for _, text in found}):
        if why := why_uncountable(vocabulary, text):
            raise ConfigError(f"{quote(text)} {why}. It has no counts to show.")
        notify("empty", f"{quote(text)} {ABSENT}")
    table = []
    for group, text in product(sorted(groups.sizes, key=natural), texts):
        count = found.get((group, text), 0)
        table.append((group, text, count, count * 1e6 / sizes[group] if sizes[group] else None))
    return pl.DataFrame(table, _SCHEMA, orient="row")


def _uncounted(counts: Counts) -> Counter[str | None]:
    """By group, the tokens that are neither types nor blanks."""
    table, dropped = counts.internal.tables.get(UNCOUNTED), counts.internal.dropped
    sizes = Counter({} if table is None else dict(table.select("group", "count").rows()))
    if sizes.total() < sum(n for why, n in dropped.items() if why not in _NO_TOKENS):
        notify(
            "assumed",
            "counts from before release 0.4.0 do not say in which groups tokens were dropped, so "
            "their rates are of the kept tokens; count again for rates of all",
        )
    return sizes


def chart(vocabulary: Vocabulary, tokens: str | Iterable[str]) -> Any:
    """Periods lie on an axis of time, so that a gap shows. Names have no order, and get bars."""
    alt, rows = altair(), trends(vocabulary, tokens)
    grouping = GroupConfig.pick(vocabulary.header["config"])
    if (period := grouping.period) and len(grouping.by_fields) == 1:
        name = pl.col("group")
        day = (name + "-1").str.to_date("%G-W%V-%u") if period == "week" else name + "-01-01"
        rows = rows.drop_nulls("group").with_columns(day=day.cast(pl.String).str.head(10))
        axis = {"format": {"year": "%Y", "month": "%Y-%m"}.get(period, "%Y-%m-%d")}
        x = alt.X("day:T", scale={"type": "utc"}, axis=axis | {"tickCount": 6}, title=period)
    else:
        title = printable("/".join(grouping.by_fields) or "source")
        x = alt.X("group:O", sort=None, axis={"labelOverlap": True}, title=title)
    is_ordered = rows["group"].str.contains(r"^-?[0-9][-0-9.:/ TW]*$").all()  # numbers or dates
    rows = rows.with_columns(
        pl.col("group").fill_null(NULL).map_elements(printable, pl.String),
        _text.map_elements(spoken, pl.String),
    )
    drawn = alt.Chart().mark_line(point=rows["group"].n_unique() <= _POINTS or "transparent")
    drawn = drawn if is_ordered else bars().encode(alt.XOffset("text:N", sort=None))
    drawn = drawn.encode(
        x,
        alt.Y("per_million:Q", title="per million tokens"),
        alt.Color("text:N", sort=None, legend={"orient": "bottom", "title": None}),
        tooltip=["group:N", "text:N", tip("count"), tip("per_million", ",.1f")],
    )
    return finished(drawn, rows, "Trends")
