"""`plot`: Altair charts of a vocabulary."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from vocabframe.counts.counts import by_weight, swap_weights
from vocabframe.errors import ArtifactError, ConfigError
from vocabframe.inspection import keywords, trends
from vocabframe.inspection.figures import running
from vocabframe.methods import METHODS, method_named, method_of
from vocabframe.methods.base import Method
from vocabframe.result import Vocabulary
from vocabframe.result.writing import commonest
from vocabframe.settings import StrPath
from vocabframe.settings.checks import check_choice
from vocabframe.show.drawing import BLUE, GREY, ORANGE, WHOLE, bars, colours, finished, tip
from vocabframe.show.drawing import altair as _alt
from vocabframe.show.text import escape, printable
from vocabframe.vocabulary import rank

if TYPE_CHECKING:
    import altair

_POINTS = 299  # of a curve, evenly spaced on its logarithmic axis
_BARS = 8
_TOP = 20
_TIP = 100  # characters of a text in a tooltip
_LONGEST = 24  # characters; longer entries share one bar

_count = pl.col("count")


def plot(
    vocabulary: Vocabulary | StrPath,
    kind: str = "rank",
    *,
    word: str | None = None,
    group: keywords.Group = None,
    other: keywords.Group = None,
    tokens: str | Iterable[str] | None = None,
) -> "altair.Chart | altair.LayerChart":
    """One of: top, rank, coverage, kinds, scripts, lengths, or a plot of the vocabulary's method.

    Or keywords, of a `group` (by default the largest) against an `other` or the rest.
    Or trends, of `tokens`.
    """
    makers = {plot: name for name in METHODS for plot in method_named(name).plots}
    check_choice("kind", kind, [*CHARTS, "keywords", "trends", *makers])
    if (kind == "variety") != (word is not None):
        raise ConfigError("The plot variety needs a word, and no other takes one.")
    if (kind == "trends") != (tokens is not None):
        raise ConfigError("The plot trends needs tokens, and no other takes them.")
    method = method_of(vocabulary)
    if kind == "keywords":
        chart = keywords.chart(method.vocabulary, group, other)
    elif group is not None or other is not None:
        raise ConfigError("Only the plot keywords takes groups.")
    elif tokens is not None:
        chart = trends.chart(method.vocabulary, tokens)
    elif kind in CHARTS:
        chart = CHARTS[kind](Subject(method))
    elif kind in method.plots:
        chart = method.plots[kind](method.vocabulary, *([] if word is None else [word]))
    else:
        raise ConfigError(f"Only a vocabulary that `{makers[kind]}` made has this plot.")
    return cast("altair.Chart", chart)


@dataclass(frozen=True)
class Subject:
    """A vocabulary, with what several of its charts share worked out once."""

    method: Method

    @property
    def ordinary(self) -> pl.DataFrame:
        return self.method.entries.filter(~pl.col("reserved"))

    @cached_property
    def seen(self) -> pl.DataFrame:
        """The entries that occur, ranked."""
        entries = swap_weights(self.method.vocabulary.frame)
        return rank(entries.filter(_count > 0).select("text", "count"))

    @cached_property
    def curve(self) -> pl.DataFrame:
        """(rank, text, count, coverage) over the entries, and then over the excluded types."""
        vocabulary, seen = self.method.vocabulary, self.seen
        header, counts = vocabulary.header, vocabulary.counts
        if not header["total_tokens"]:
            raise ConfigError("This vocabulary was made without counts, so it has no such plot.")
        types, total = len(seen), seen["count"].sum() + header["excluded_tokens"]
        excluded: Iterable[pl.DataFrame] = ()
        if counts and header["excluded_types"]:
            counts = by_weight(counts)
            types, total = counts.total_types, counts.total_tokens
            excluded = (
                part.join(seen, "text", how="anti", maintain_order="left")
                for part in counts.batches()
            )
        ranks = np.geomspace(1, max(types, 1), _POINTS).round().astype(np.int64).tolist()
        wanted = pl.col("rank").is_in([*ranks, len(seen), len(seen) + 1])
        slices = running(chain([seen], excluded))
        points = [row for frame in slices for row in frame.filter(wanted).to_dicts()]
        shown = self.labels([point["text"] for point in points])
        rows = [
            (point["rank"], text, point["count"], point["tokens"] / total)
            for point, text in zip(points, shown, strict=True)
        ]
        schema = {"rank": pl.Int64, "text": pl.String, "count": pl.UInt64, "coverage": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def labels(self, texts: list[str]) -> list[str]:
        with suppress(ArtifactError):  # a file without its folder has only the spellings
            texts = self.method.readable(texts)
        return [escape(text[:_TIP]) + "…" * (len(text) > _TIP) for text in texts]


def _top(subject: Subject) -> Any:
    alt, rows = _alt(), commonest(subject.method.entries, _TOP).select("id", "text", "count")
    rows = rows.with_columns(text=pl.Series(subject.labels(list(rows["text"])), dtype=pl.String))
    chart = bars().encode(
        alt.X("count:Q", axis=WHOLE, stack=None),
        alt.Y("text:N", sort=None, title=None),
        tooltip=["text:N", "id:Q", tip("count")],
    )
    return finished(chart, rows, "Commonest words").properties(height=alt.Step(16))


def _rank(subject: Subject) -> Any:
    y = _alt().Y("count:Q", scale={"type": "log"}, axis=_log_axis(subject.curve["count"]))
    return _curve(subject, y, "Frequency by rank")


def _coverage(subject: Subject) -> Any:
    axis = {"format": ".0%", "tickCount": 5}
    y = _alt().Y("coverage:Q", scale={"domain": [0, 1]}, axis=axis, title="share of all tokens")
    return _curve(subject, y, "Coverage by rank")


def _curve(subject: Subject, y: Any, title: str) -> Any:
    alt, points = _alt(), subject.curve
    goes_on = (points["rank"] > len(subject.seen)).any()
    order = "rank: the entries, then the excluded types" if goes_on else "rank"
    along = {
        "scale": {"type": "log", "nice": False},
        "axis": _log_axis(points["rank"]),
        "title": order,
    }
    x = alt.X("rank:Q", **along)
    tips = [tip("rank"), "text:N", tip("count"), tip("coverage", ".2%")]
    line = alt.Chart().encode(x, y)
    cut, layers = len(subject.seen), []
    kept = line.transform_filter(alt.datum.rank <= cut)
    if cut and subject.method.vocabulary.header["excluded_types"]:
        at = alt.Chart().encode(x).transform_filter(alt.datum.rank == cut)
        # The label stands where the curve does not: above a falling one, below a rising one.
        height = {"y": 8} if y.shorthand.startswith("count") else {"y": alt.expr("height - 10")}
        is_late = cut**2 > points["rank"][-1]
        side = {"align": "right", "dx": -6} if is_late else {"align": "left", "dx": 6}
        label = at.mark_text(color=ORANGE, **side, **height)
        layers += [
            line.transform_filter(alt.datum.rank >= cut).mark_line(color=GREY),
            at.mark_rule(color=ORANGE, strokeDash=[4, 3]),
            label.encode(text=alt.value(f"cut: {cut:,} types kept")),
        ]
    # Points overlap, so each has a strip for its tooltip that reaches halfway to its neighbours.
    at_rank = pl.col("rank")
    halfway = {
        name: (at_rank * at_rank.shift(by)).sqrt().fill_null(at_rank).round(3)
        for name, by in (("start", 1), ("end", -1))
    }
    strips = alt.Chart().mark_rect(opacity=0)
    layers += [
        kept.mark_line(color=BLUE, strokeWidth=2.5, point=len(points) < 2),
        strips.encode(alt.X("start:Q", **along), alt.X2("end:Q"), tooltip=tips),
    ]
    return finished(alt.layer(*layers), points.with_columns(**halfway), title)


def _shares(subject: Subject, column: str) -> Any:
    """Each group's share of the ordinary entries, beside its share of their tokens."""
    alt, group = _alt(), pl.col(column)
    totals = subject.ordinary.group_by(column).agg(entries=pl.len(), tokens=_count.sum())
    totals = _leading(totals, column).with_columns(group.map_elements(printable, pl.String))
    rows = totals.unpivot(index=column, variable_name="of", value_name="number")
    rows = rows.with_columns(share=pl.col("number") / pl.sum("number").over("of"))
    chart = bars().encode(
        alt.X(
            "share:Q",
            axis={"format": ".0%", "tickCount": 5},
            title="share of kept entries or tokens",
        ),
        alt.Y(f"{column}:N", sort=totals[column].to_list(), title=None),
        alt.YOffset("of:N"),
        colours("of", {"entries": BLUE, "tokens": ORANGE}),
        tooltip=[f"{column}:N", "of:N", tip("number"), tip("share", ".2%")],
    )
    return finished(chart, rows.drop_nans("share"), f"Entries and tokens by {column}")


def _lengths(subject: Subject) -> Any:
    alt = _alt()
    length = pl.col("decoded").str.len_chars().fill_null(0).clip(upper_bound=_LONGEST)
    rows = subject.ordinary.group_by(length=length).agg(entries=pl.len()).sort("length")
    names = {0: "a part of one", _LONGEST: f"{_LONGEST} or more"}
    rows = rows.with_columns(characters=pl.Series([names.get(n, str(n)) for n in rows["length"]]))
    axis = {
        "labelAngle": 0,
        "labelOverlap": True,
        "labelSeparation": 6,
        "labelExpr": f"datum.value == {_LONGEST} ? '{_LONGEST}+' : datum.value || '<1'",
    }
    every = list(range(rows["length"][0], rows["length"][-1] + 1)) if len(rows) else []
    chart = bars().encode(
        alt.X("length:O", scale={"domain": every}, axis=axis, title="characters"),
        alt.Y("entries:Q", axis=WHOLE),
        tooltip=["characters:N", tip("entries")],
    )
    return finished(chart, rows, "Entries by length")


CHARTS: dict[str, Callable[[Subject], Any]] = {
    "top": _top,
    "rank": _rank,
    "coverage": _coverage,
    "kinds": partial(_shares, column="kind"),
    "scripts": partial(_shares, column="script"),
    "lengths": _lengths,
}


def _leading(totals: pl.DataFrame, column: str) -> pl.DataFrame:
    """The groups with the most entries, and the rest as one."""
    totals = totals.sort("entries", column, descending=[True, False])
    if len(totals) <= _BARS:
        return totals
    rest = totals[_BARS - 1 :]
    other = rest.select(pl.lit(f"{len(rest)} others").alias(column), pl.exclude(column).sum())
    return pl.concat([totals.head(_BARS - 1), other])


def _log_axis(values: pl.Series) -> dict[str, Any]:
    digits = len(str(values.max() or 1))
    return {"values": [10**power for power in range(digits + 1)], "format": "~s"}
