"""`trends`: how often some tokens occur in each group, such as each year."""

from collections import Counter
from itertools import product

import polars as pl

from vocabframe import scan
from vocabframe.corpus.groups import natural
from vocabframe.counts.counts import UNCOUNTED, Counts
from vocabframe.counts.dropping import UNMATCHED
from vocabframe.errors import ConfigError, notify
from vocabframe.inspection.keywords import Groups
from vocabframe.methods import as_vocabulary
from vocabframe.methods.frequency.explaining import ABSENT, type_of, why_uncountable
from vocabframe.settings.counted import CountKind
from vocabframe.settings.inspecting import TrendsJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import quote
from vocabframe.vocabulary import IS_BLANK

_NO_TOKENS = ("space", "newline", UNMATCHED)  # among what was dropped, those that no rate counts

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
