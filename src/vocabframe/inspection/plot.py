"""`plot`: Altair charts of a vocabulary."""

import inspect
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from vocabframe.counts.counts import by_weight, swap_weights
from vocabframe.errors import ArtifactError, ConfigError
from vocabframe.inspection.figures import running
from vocabframe.inspection.keywords import NULL, Group, Groups, spoken
from vocabframe.inspection.trends import trends
from vocabframe.methods import method_of
from vocabframe.methods.base import Method
from vocabframe.result import Vocabulary
from vocabframe.result.writing import commonest
from vocabframe.settings import GroupConfig, StrPath, given
from vocabframe.settings.checks import check_choice
from vocabframe.show.drawing import BLUE, GREY, ORANGE, WHOLE, altair, bars, colours, finished, tip
from vocabframe.show.text import escape, printable, quote
from vocabframe.vocabulary import rank

OVERVIEW = ("rank", "coverage", "lengths", "kinds", "scripts")
_POINTS = 299  # of a curve, evenly spaced on its logarithmic axis
_DOTS = 40  # a longer trend hides its dots, which are there for the tooltips
_BARS = 8
_TOP = 20
_TIP = 100  # characters of a text in a tooltip
_LONGEST = 24  # characters; longer entries share one bar
_PERCENT = {"format": ".0%", "tickCount": 5}


def plot(
    vocabulary: Vocabulary | StrPath,
    kind: str = "rank",
    *,
    word: str | None = None,
    group: Group = None,
    other: Group = None,
    tokens: str | Iterable[str] | None = None,
) -> Any:
    """An Altair chart: top, rank, coverage, kinds, scripts, lengths, or one of the method's own.

    Or keywords, of a `group` (by default the largest) against an `other` or the rest.
    Or trends, of `tokens`.
    """
    method = method_of(vocabulary)
    check_choice("kind", kind, ["top", *OVERVIEW, "keywords", "trends", *method.plots])
    own = method.plots.get(kind)
    draw = partial(own, method.vocabulary) if own else getattr(Charts(method), kind)
    options = given({"word": word, "group": group, "other": other, "tokens": tokens})
    try:
        inspect.signature(draw).bind(**options)
    except TypeError as error:
        raise ConfigError(f"The plot {kind} cannot be drawn: {error}.") from None
    if kind == "variety" and word is None:
        raise ConfigError("The plot variety needs a word.")
    return draw(**options)


@dataclass(frozen=True)
class Charts:
    """Those of any method. What several of them share is worked out once."""

    method: Method

    def top(self) -> Any:
        alt, rows = altair(), commonest(self.method.entries, _TOP).select("id", "text", "count")
        chart = bars().encode(
            alt.X("count:Q", axis=WHOLE, stack=None),
            alt.Y("text:N", sort=None, title=None),
            tooltip=["text:N", "id:Q", tip("count")],
        )
        return finished(chart, self._labelled(rows), "Commonest words").properties(
            height=alt.Step(16)
        )

    def rank(self) -> Any:
        y = altair().Y("count:Q", **_logarithmic(self._points["count"]))
        return self._curve(y, "Frequency by rank")

    def coverage(self) -> Any:
        y = altair().Y("coverage:Q", scale={"domain": [0, 1]}, axis=_PERCENT)
        return self._curve(y.title("share of all tokens"), "Coverage by rank")

    def kinds(self) -> Any:
        return self._shares("kind")

    def scripts(self) -> Any:
        return self._shares("script")

    def lengths(self) -> Any:
        length = pl.col("decoded").str.len_chars().fill_null(0).clip(upper_bound=_LONGEST)
        rows = self._ordinary.group_by(length=length).agg(entries=pl.len()).sort("length")
        names = {"0": "a part of one", str(_LONGEST): f"{_LONGEST} or more"}
        rows = rows.with_columns(characters=pl.col("length").cast(pl.String).replace(names))
        every = {"domain": list(range(rows["length"][0], rows["length"][-1] + 1))}
        labels = f"datum.value == {_LONGEST} ? '{_LONGEST}+' : datum.value || '<1'"
        axis = {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 6, "labelExpr": labels}
        x = altair().X("length:O", scale=every, axis=axis, title="characters")
        y = altair().Y("entries:Q", axis=WHOLE)
        chart = bars().encode(x, y, tooltip=["characters:N", tip("entries")])
        return finished(chart, rows, "Entries by length")

    def keywords(self, group: Group = None, other: Group = None) -> Any:
        """Both ends of the ranking. Without a group, that of the largest."""
        alt, groups = altair(), Groups(self.method.vocabulary)
        name = groups.named(next(iter(groups.sizes), None) if group is None else group)
        ranked, shown = groups.compared(name, other).remove(g2=0), quote(name or NULL, 24)
        rival = "the rest" if other is None else quote(groups.named(other) or NULL, 24)
        sides = {f"more in {shown}": BLUE, f"more in {rival} ": ORANGE}
        ends = ranked.filter("is_more").head(_BARS), ranked.remove("is_more").tail(_BARS)
        rows = pl.concat(ends).with_columns(
            pl.col("text").map_elements(spoken, pl.String),
            side=pl.col("is_more").replace_strict([True, False], [*sides], return_dtype=pl.String),
            signed=pl.when("is_more").then("g2").otherwise(-pl.col("g2")),
        )
        figures = [tip("count"), tip("other_count"), tip("g2", ",.1f"), tip("log_ratio", ".2f")]
        chart = bars().encode(
            alt.X("signed:Q", title="G²", axis={"labelExpr": "format(abs(datum.value), '~s')"}),
            alt.Y("text:N", sort=None, title=None),
            colours("side", sides),
            tooltip=["text:N", *figures],
        )
        return finished(chart, rows, f"Keywords of {shown}")

    def trends(self, tokens: str | Iterable[str]) -> Any:
        """Periods lie on an axis of time, so that a gap shows. Groups with no order get bars."""
        alt, rows, name = altair(), trends(self.method.vocabulary, tokens), pl.col("group")
        grouping = GroupConfig.pick(self.method.vocabulary.header["config"])
        if (period := grouping.period) and len(grouping.by_fields) == 1:
            day = (name + "-1").str.to_date("%G-W%V-%u") if period == "week" else name + "-01-01"
            rows = rows.drop_nulls("group").with_columns(day=day.cast(pl.String).str.head(10))
            axis = {"format": {"year": "%Y", "month": "%Y-%m"}.get(period, "%Y-%m-%d")}
            x = alt.X("day:T", scale={"type": "utc"}, axis=axis | {"tickCount": 6}, title=period)
        else:
            title = printable("/".join(grouping.by_fields) or "source")
            x = alt.X("group:O", sort=None, axis={"labelOverlap": True}, title=title)
        chart = bars().encode(alt.XOffset("text:N", sort=None))
        if rows["group"].str.contains(r"^-?[0-9][-0-9.:/ TW]*$").all():  # numbers or dates
            chart = alt.Chart().mark_line(point=rows["group"].n_unique() <= _DOTS or "transparent")
        chart = chart.encode(
            x,
            alt.Y("per_million:Q", title="per million tokens"),
            alt.Color("text:N", sort=None, legend={"orient": "bottom", "title": None}),
            tooltip=["group:N", "text:N", tip("count"), tip("per_million", ",.1f")],
        )
        names = name.fill_null(NULL).map_elements(printable, pl.String)
        texts = pl.col("text").map_elements(spoken, pl.String)
        return finished(chart, rows.with_columns(names, texts), "Trends")

    def _shares(self, column: str) -> Any:
        """Each group's share of the ordinary entries, beside its share of their tokens."""
        alt, group = altair(), pl.col(column)
        totals = self._ordinary.group_by(column).agg(entries=pl.len(), tokens=pl.sum("count"))
        totals = totals.sort("entries", column, descending=[True, False])
        if len(rest := totals[_BARS - 1 :]) > 1:
            name = pl.lit(f"{len(rest)} others").alias(column)
            totals = pl.concat([totals[: _BARS - 1], rest.select(name, pl.exclude(column).sum())])
        totals = totals.with_columns(group.map_elements(printable, pl.String))
        rows = totals.unpivot(index=column, variable_name="of", value_name="number")
        rows = rows.with_columns(share=pl.col("number") / pl.sum("number").over("of"))
        chart = bars().encode(
            alt.X("share:Q", axis=_PERCENT, title="share of kept entries or tokens"),
            alt.Y(f"{column}:N", sort=totals[column].to_list(), title=None),
            alt.YOffset("of:N"),
            colours("of", {"entries": BLUE, "tokens": ORANGE}),
            tooltip=[f"{column}:N", "of:N", tip("number"), tip("share", ".2%")],
        )
        return finished(chart, rows.drop_nans("share"), f"Entries and tokens by {column}")

    def _curve(self, y: Any, title: str) -> Any:
        alt, points, cut = altair(), self._points, len(self._seen)
        is_cut = self.method.vocabulary.header["excluded_types"]
        along = _logarithmic(points["rank"], nice=False)
        along["title"] = f"rank (cut: {cut:,} types kept)" if is_cut else "rank"
        x, place = alt.X("rank:Q", **along), pl.col("rank")
        excluded = alt.Chart().mark_line(color=GREY).encode(x, y)
        kept = excluded.mark_line(color=BLUE, strokeWidth=2.5, point=len(points) < 2)
        rule = alt.Chart().mark_rule(color=ORANGE, strokeDash=[4, 3]).encode(x)
        # Points overlap, so each one's tooltip has a strip that reaches halfway to its neighbours.
        start, end = ((place * place.shift(by)).sqrt().fill_null(place).round(3) for by in (1, -1))
        tips = [tip("rank"), "text:N", tip("count"), tip("coverage", ".2%")]
        strips = alt.Chart().mark_rect(opacity=0).encode(alt.X("start:Q", **along), x2="end:Q")
        layers = [kept.transform_filter(alt.datum.rank <= cut), strips.encode(tooltip=tips)]
        if is_cut:
            layers.insert(0, rule.transform_filter(alt.datum.rank == cut))
            layers.insert(0, excluded.transform_filter(alt.datum.rank >= cut))
        return finished(alt.layer(*layers), points.with_columns(start=start, end=end), title)

    @cached_property
    def _ordinary(self) -> pl.DataFrame:
        if (ordinary := self.method.entries.filter(reserved=False)).is_empty():
            raise ConfigError("This vocabulary has only reserved entries, and so no such plot.")
        return ordinary

    @cached_property
    def _seen(self) -> pl.DataFrame:
        """The entries that occur, ranked."""
        entries = swap_weights(self.method.vocabulary.frame)
        return rank(entries.filter(pl.col("count") > 0).select("text", "count"))

    @cached_property
    def _points(self) -> pl.DataFrame:
        """(rank, text, count, coverage) over the entries, and then over the excluded types."""
        header, counts, seen = (
            self.method.vocabulary.header,
            self.method.vocabulary.counts,
            self._seen,
        )
        types, total = len(seen), seen["count"].sum() + header["excluded_tokens"]
        excluded: Iterable[pl.DataFrame] = ()
        if counts and header["excluded_types"]:
            counts = by_weight(counts)
            types, total = counts.total_types, counts.total_tokens
            excluded = (
                p.join(seen, "text", "anti", maintain_order="left") for p in counts.batches()
            )
        if not types:
            raise ConfigError("This vocabulary has no counts, and so no such plot.")
        ranks = np.geomspace(1, types, _POINTS).round().astype(np.int64).tolist()
        wanted = pl.col("rank").is_in([*ranks, len(seen), len(seen) + 1])
        points = pl.concat(part.filter(wanted) for part in running(chain([seen], excluded)))
        coverage = points["tokens"].to_numpy() / total
        return self._labelled(points.select("rank", "text", "count", coverage=coverage))

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        texts = rows["text"].to_list()
        with suppress(ArtifactError):  # a file without its folder has only the spellings
            texts = self.method.readable(texts)
        labels = [escape(text[:_TIP]) + "…" * (len(text) > _TIP) for text in texts]
        return rows.with_columns(text=pl.Series(labels, dtype=pl.String))


def _logarithmic(values: pl.Series, **scale: Any) -> dict[str, Any]:
    ticks = [10**power for power in range(len(str(values.max())) + 1)]
    return {"scale": {"type": "log", **scale}, "axis": {"values": ticks, "format": "~s"}}
