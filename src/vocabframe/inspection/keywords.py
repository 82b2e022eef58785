"""`keywords`: the types that mark one group of documents against another."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import polars as pl

from vocabframe.corpus.groups import name_of, natural, period_of
from vocabframe.counts.counts import Counts
from vocabframe.counts.groups import totals, whole_types
from vocabframe.errors import ConfigError, Flag
from vocabframe.inspection.figures import scored
from vocabframe.methods import as_vocabulary
from vocabframe.result import Vocabulary
from vocabframe.settings import StrPath, VocabularyConfig
from vocabframe.settings.inspecting import EACH_GROUP, KeywordsJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import escape, quote, some
from vocabframe.vocabulary import limits

Group = object  # its name, or a value that the corpus held
NULL = "null"  # what the group of documents without one is called
_ROWS = 2**17  # scored at a time
_TURNS = 8
_LISTED = 8  # groups, when one is mistyped

_count, _group = pl.col("count"), pl.col("group")


@takes(KeywordsJob)
def keywords(job: KeywordsJob) -> pl.DataFrame:
    """(text, count, other_count, g2, log_ratio) for a group against `other`, or against the rest.

    The types that the group uses more come first, by falling G², and those that it uses less
    last, by rising G². `top` keeps so many of the first. With `group` left out, the rows are what
    each group uses more than the rest, under a further column `group`. None is the null group.
    Types that fail the vocabulary's `min_count`, `min_docs` or `max_doc_share` have no row.
    """
    groups = Groups(job.vocabulary)
    if job.group is EACH_GROUP:
        if job.other is not None:
            raise ConfigError(f"{Flag('other')} is compared with one group. Name that too.")
        return groups.leading(sorted(groups.sizes, key=natural), job.top)
    ranked = groups.compared(job.group, job.other).drop("is_more")
    return ranked if job.top is None else ranked.head(job.top)


class Groups:
    def __init__(self, given: Vocabulary | Counts | StrPath) -> None:
        vocabulary = None if isinstance(given, Counts) else as_vocabulary(given)
        counts = given if vocabulary is None else vocabulary.counts
        if not isinstance(counts, Counts) or counts.internal.groups is None:
            raise ConfigError(
                f"This has no counts by group. Build with {Flag('by', 'FIELD')} or "
                f"{Flag('by_source', True)}, and open the whole folder."
            )
        self.counts = counts
        self.choice = VocabularyConfig.pick(vocabulary.header["config"] if vocabulary else {})
        sums = (rows.group_by("group").agg(_count.sum()) for rows in counts.internal.rows())
        sizes = pl.concat(sums).group_by("group").sum()
        sizes = sizes.sort("count", "group", descending=[True, False])
        self.sizes: dict[str | None, int] = dict(sizes.iter_rows())  # in tokens, the largest first

    def eligible(self) -> Iterator[pl.DataFrame]:
        """(group, text, count, total) of the types within the limits, in slices of whole types."""
        met = limits(self.choice, self.counts.total_documents).values()
        slices = (part for rows in self.counts.internal.rows() for part in rows.iter_slices(_ROWS))
        for rows in whole_types(slices):
            types = totals(rows).select(total="count", meets=pl.all_horizontal(met))
            rows = rows.select("group", "text", "count").hstack(types[rows["text"].rle_id()])
            yield rows.filter("meets").drop("meets")

    def named(self, group: Group) -> str | None:
        """The group of a name, or of a value such as the corpus held."""
        name = name_of(group).decode(errors="replace") or None
        period = self.counts.internal.counted.rules.get("period")
        if period and name and not isinstance(group, str):
            name = period_of(name, period) or name
        if name in self.sizes:
            return name
        if name == NULL and None in self.sizes:
            return None
        if len(alike := [each for each in self.sizes if _value(each) == _value(name)]) == 1:
            return alike[0]
        names = [each or NULL for each in self.sizes]
        nearest_first = dict.fromkeys(difflib.get_close_matches(str(name), names) + names)
        listed = some(list(map(quote, nearest_first)), _LISTED) or "none"
        raise ConfigError(f"No group {quote(name or NULL)} has tokens. There are: {listed}.")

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
            for rows in self.eligible()
        )
        signed = pl.when("is_more").then(-pl.col("g2")).otherwise("g2")
        return scored(sums, size, other_size).sort(signed, "text")

    def leading(self, names: Sequence[str | None], top: int | None) -> pl.DataFrame:
        """For each of these groups in turn, the types that it uses more than the rest."""
        if len(self.sizes) < 2:
            raise ConfigError(f"Keywords take two groups, and this has {len(self.sizes)}.")
        schema = {"group": pl.String, "size": pl.Float64}
        known = pl.DataFrame([(name, self.sizes[name]) for name in names], schema, orient="row")

        def first(rows: pl.DataFrame) -> pl.DataFrame:
            ranked = rows.sort("place", "g2", "text", descending=[False, True, False])
            return ranked.filter(pl.int_range(pl.len()).over("place") < top) if top else ranked

        best = []
        for rows in self.eligible():
            own = rows.join(known.with_row_index("place"), on="group", nulls_equal=True)
            own = own.select("place", "text", "count", "size", other_count=pl.col("total") - _count)
            own = scored(own, own["size"], float(self.counts.total_tokens) - own["size"])
            best.append(own.filter("is_more").drop("size", "is_more"))
            best = [first(pl.concat(best))] if top else best
        # A sort takes several times the room of its rows, so the groups take turns.
        turns = (
            pl.concat(best).filter(pl.col("place") * _TURNS // len(names) == turn)
            for turn in range(_TURNS)
        )
        rows = pl.concat(map(first, turns))
        return rows.select(known["group"].gather(rows["place"]), pl.exclude("place"))


def _value(name: str | None) -> object:
    """A number or a moment, which has several spellings; or else the name."""
    if name and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", name):
        return Decimal(name)
    with suppress(ValueError):
        if name and period_of(name, "day"):
            return datetime.fromisoformat(name)
    return name


def spoken(text: str) -> str:
    """A type as it is shown, with the spaces of an n-gram left as they are."""
    words = text.split(" ")
    return " ".join(map(escape, words)) if all(words) else escape(text)
