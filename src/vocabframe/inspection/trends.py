"""`trends`: how often some tokens occur in each group, such as each year."""

import datetime
from collections.abc import Iterable
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import UNCOUNTED, Counts
from vocabframe.counts.dropping import UNMATCHED
from vocabframe.errors import ConfigError, notify
from vocabframe.inspection.figures import ratio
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

_count, _text = pl.col("count"), pl.col("text")


@takes(TrendsJob)
def trends(job: TrendsJob) -> pl.DataFrame:
    """(group, text, count, per_million) for every group, in their natural order, and each token.

    The rate is of all the group's tokens that are not blanks, stop words and dropped signs too.
    """
    if not job.tokens:
        raise ConfigError("The list of tokens is empty. Give one or more.")
    vocabulary = as_vocabulary(job.vocabulary)
    groups, typed = Groups.of(vocabulary), pl.DataFrame({"text": job.tokens})
    if (counted := groups.counts.internal.counted).kind is CountKind.SCANNED:
        typed = typed.select(scan.prepare(_text, counted.scanning))
    texts = list(dict.fromkeys(type_of(vocabulary, text) for text in typed["text"]))
    sizes, found = [_uncounted(groups.counts)], []
    for rows in groups.counts.internal.rows():
        tokens = rows.filter(pl.col("kind").ne_missing(scan.NGRAM), ~IS_BLANK)
        sizes.append(tokens.group_by("group").agg(size=_count.sum()))
        found.append(rows.filter(_text.is_in(texts)).select("group", "text", "count"))
    counts, size = pl.concat(found), pl.concat(sizes).group_by("group").sum()
    for text in (text for text in texts if text not in counts["text"]):
        if why := why_uncountable(vocabulary, text):
            raise ConfigError(f"{quote(text)} {why}. It has no counts to show.")
        notify("empty", f"{quote(text)} {ABSENT}")
    how: dict[str, Any] = {"how": "left", "nulls_equal": True, "maintain_order": "left"}
    return (
        pl.DataFrame({"group": groups.in_order}, {"group": pl.String})
        .join(pl.DataFrame({"text": texts}), how="cross", maintain_order="left_right")
        .join(counts, on=["group", "text"], **how)
        .join(size, on="group", **how)
        .with_columns(pl.col("count", "size").fill_null(0))
        .select("group", "text", "count", per_million=ratio(_count * 1e6, pl.col("size")))
    )


def _uncounted(counts: Counts) -> pl.DataFrame:
    """(group, size) of the tokens that are neither types nor blanks."""
    none = pl.DataFrame(schema={"group": pl.String, "count": pl.UInt64})
    table, dropped = counts.internal.tables.get(UNCOUNTED, none), counts.internal.dropped
    if table["count"].sum() < sum(n for why, n in dropped.items() if why not in _NO_TOKENS):
        notify(
            "assumed",
            "counts from before release 0.4.0 do not say in which groups tokens were dropped, so "
            "their rates are of the kept tokens; count again for rates of all",
        )
    return table.rename({"count": "size"})


def chart(vocabulary: Vocabulary, tokens: str | Iterable[str]) -> Any:
    """Periods lie on an axis of time, so that a gap shows. Names have no order, and get bars."""
    alt, rows = altair(), trends(vocabulary, tokens)
    grouping = GroupConfig.pick(vocabulary.header["config"])
    if (period := grouping.period) and len(grouping.by_fields) == 1:
        rows = rows.drop_nulls("group")
        days = [_first_day(name, period) for name in rows["group"]]
        rows = rows.with_columns(day=pl.Series(days, dtype=pl.String))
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


def _first_day(name: str, period: str) -> str:
    if period == "week":
        return datetime.date.fromisoformat(name).isoformat()
    return f"{name}-01-01"[:10]
