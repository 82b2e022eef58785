"""`keywords`: the types that mark one group of documents against another."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.counts.counts import Counts
from vocabframe.errors import ConfigError, Flag
from vocabframe.inspection.figures import scored
from vocabframe.methods import as_vocabulary
from vocabframe.settings import StrPath
from vocabframe.settings.inspecting import KeywordsJob
from vocabframe.settings.jobs import takes
from vocabframe.show.drawing import BLUE, ORANGE, altair, bars, colours, finished, tip
from vocabframe.show.text import escape, quote

Group = str | int | float | bool | None
NULL = "null"  # what the group of documents without one is called
_BARS = 8  # on each side
_LISTED, _COMPARED = 8, 2000  # groups, when one is mistyped

_count, _group = pl.col("count"), pl.col("group")


@takes(KeywordsJob)
def keywords(job: KeywordsJob) -> pl.DataFrame:
    """(text, count, other_count, g2, log_ratio) for a group against `other`, or against the rest.

    The types that the group uses more come first, by falling G², and those that it uses less
    last, by rising G². `top` keeps so many of the first.
    """
    ranked = Groups.of(job.vocabulary).compared(job.group, job.other)
    return ranked if job.top is None else ranked.head(job.top)


@dataclass(frozen=True)
class Groups:
    counts: Counts

    @classmethod
    def of(cls, given: Vocabulary | Counts | StrPath) -> "Groups":
        counts = given if isinstance(given, Counts) else as_vocabulary(given).counts
        if counts is None or counts.inside.groups is None:
            raise ConfigError(
                "This has no counts by group. Build with ",
                Flag("by", "FIELD"),
                " or ",
                Flag("by_source", True),
                ", and open the whole folder.",
            )
        return cls(counts)

    @cached_property
    def sizes(self) -> dict[str | None, int]:
        """The tokens of each group, the largest first."""
        sums = (rows.group_by("group").agg(_count.sum()) for rows in self.counts.inside.rows())
        total = pl.concat(sums).group_by("group").agg(_count.sum())
        return dict(total.sort("count", "group", descending=[True, False]).iter_rows())

    def named(self, group: Group) -> str | None:
        name = None if group is None else str(group)
        name = str(name).lower() if isinstance(group, bool) else name
        if name in self.sizes:
            return name
        if name in (NULL, "") and None in self.sizes:
            return None
        names = [NULL if each is None else each for each in self.sizes]
        close = _closest(str(name), names) if len(names) > _LISTED else []
        first = [*dict.fromkeys(close + names[:_LISTED])][:_LISTED]
        listed = ", ".join(map(quote, first)) or "none"
        rest = f" and {len(names) - len(first):,} more" * (len(names) > len(first))
        raise ConfigError(f"No group {quote(name or NULL)} has tokens. There are: {listed}{rest}.")

    def compared(self, group: Group, other: Group) -> pl.DataFrame:
        name = self.named(group)
        ours, size = _group.eq_missing(name), self.sizes[name]
        theirs, other_size = ~ours, self.counts.total_tokens - size
        if other is not None:
            rival = self.named(other)
            theirs, other_size = _group.eq_missing(rival), (rival != name) * self.sizes[rival]
        if not other_size:
            raise ConfigError(f"Keywords take two groups, and there is only {quote(name or NULL)}.")
        sums = pl.concat(
            rows.filter(ours | theirs)
            .group_by("text")
            .agg(count=(_count * ours).sum(), other_count=(_count * theirs).sum())
            for rows in self.counts.inside.rows()
        )
        return _ranked(scored(sums, size, other_size))

    def leading(self, groups: int, top: int) -> Iterator[tuple[str, int, pl.DataFrame]]:
        """The largest groups, each with its size and its first keywords against the rest."""
        sizes = dict(list(self.sizes.items())[:groups]) if len(self.sizes) > 1 else {}
        known = pl.DataFrame(
            [*sizes.items()], {"group": pl.String, "size": pl.Float64}, orient="row"
        )
        best = []
        for rows in self.counts.inside.rows():
            own = rows.with_columns(other_count=_count.sum().over("text") - _count)
            own = own.join(known, on="group", nulls_equal=True)
            own = scored(own, own["size"], float(self.counts.total_tokens) - own["size"])
            best.append(_ranked(own.filter("is_more")).group_by("group").head(top))
        found = pl.concat(best).sort("g2", "text", descending=[True, False])
        for name, tokens in sizes.items():
            yield name or NULL, tokens, found.filter(_group.eq_missing(name)).head(top)


def _closest(name: str, names: list[str]) -> list[str]:
    """difflib is slow, so it sees only the names that share the most pairs of letters."""
    pairs = list({name[at : at + 2].lower() for at in range(len(name))})
    shared = pl.Series(names).str.to_lowercase().str.extract_many(pairs or [" "], overlapping=True)
    likely = shared.list.n_unique().arg_sort(descending=True)[:_COMPARED]
    return difflib.get_close_matches(name, [names[at] for at in likely], _LISTED, 0)


def _ranked(rows: pl.DataFrame) -> pl.DataFrame:
    signed = pl.when("is_more").then(-pl.col("g2")).otherwise("g2")
    return rows.sort(signed, "text").drop("is_more")


def spoken(text: str) -> str:
    """A type as it is shown, with the spaces of an n-gram left as they are."""
    words = text.split(" ")
    return " ".join(map(escape, words)) if all(words) else escape(text)


def chart(vocabulary: Vocabulary, group: Group, other: Group) -> Any:
    """Both ends of the ranking. Without a group, that of the largest."""
    alt, groups = altair(), Groups.of(vocabulary)
    name = groups.named(next(iter(groups.sizes), None) if group is None else group)
    ranked = groups.compared(name, other).filter(pl.col("g2") > 0)
    rival = "the rest" if other is None else quote(groups.named(other) or NULL, 24)
    share = _count / _count.sum() > pl.col("other_count") / pl.sum("other_count")
    sides = {f"more in {quote(name or NULL, 24)}": BLUE, f"more in {rival} ": ORANGE}
    more, less = ranked.filter(share).head(_BARS), ranked.filter(~share).tail(_BARS)
    rows = pl.concat(
        part.with_columns(side=pl.lit(side), signed=sign * pl.col("g2"))
        for part, side, sign in zip((more, less), sides, (1, -1), strict=True)
    )
    shown = list(map(spoken, rows["text"]))
    drawn = bars().encode(
        alt.X("signed:Q", title="G²", axis={"labelExpr": "format(abs(datum.value), '~s')"}),
        alt.Y("text:N", sort=None, title=None),
        colours("side", sides),
        tooltip=[
            "text:N",
            tip("count"),
            tip("other_count"),
            tip("g2", ",.1f"),
            tip("log_ratio", ".2f"),
        ],
    )
    rows = rows.with_columns(text=pl.Series(shown, dtype=pl.String))
    return finished(drawn, rows, f"Keywords of {quote(name or NULL, 24)}")
