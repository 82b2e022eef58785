"""`sizes`: what each size of vocabulary would give, from one count of the corpus."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.counts.counting import count_corpus
from vocabframe.counts.counts import Counts, by_weight, load_counts
from vocabframe.errors import ConfigError, CorpusError
from vocabframe.formats.formats import refuse_foreign_tokenizer
from vocabframe.inspection.figures import ratio, running
from vocabframe.methods import load, method_of
from vocabframe.methods.frequency.notices import refuse_clauses
from vocabframe.methods.frequency.settings import tally_for
from vocabframe.methods.train.method import Harris
from vocabframe.result import Vocabulary
from vocabframe.result.loading import is_result
from vocabframe.result.result import needed_counts
from vocabframe.settings import REQUIRED_RESERVED, StrPath
from vocabframe.settings.counted import CountKind
from vocabframe.settings.inspecting import SizesJob
from vocabframe.settings.jobs import takes
from vocabframe.storage.outputs import holds_counts
from vocabframe.vocabulary import NON_BLANK, tokens_to_cover

PERCENTS = (90, 95, 99)  # the least size that covers each is among the default sizes


@takes(SizesJob)
def sizes(job: SizesJob) -> pl.DataFrame:
    """Coverage against size, or for Harris compression against the number of segments.

    `source` is a vocabulary, counts, the path of either, or a corpus to count; `harris` counts it
    for Harris. `at` gives the sizes, or the numbers of segments, to try.
    """
    stored, wanted, harris = _stored(job.source, job.private), list(job.at), job.harris
    settings = {name: v for name, v in job.given.items() if name not in {*job.own, "config"}}
    if stored is None:
        tally = Harris.tally_for(settings) if harris else tally_for(job)
        counts = count_corpus(job.source, tally, job)
        refuse_clauses(counts, job)
    else:
        counts = _counts(stored, settings)
    if not counts.total_tokens:
        raise CorpusError("The corpus has no tokens, so no size is better than another.")
    made, own = settings, []
    if isinstance(stored, Vocabulary):
        made, own = dict(stored.header["config"]), [len(stored)]
        if not harris and (swept := method_of(stored).sizes(counts, wanted)) is not None:
            return swept
    if harris or counts.internal.counted.kind is CountKind.PRETOKENS:
        return Harris.sweep(counts, wanted, made)
    reserved = made.get("reserved", REQUIRED_RESERVED)
    if counts.internal.counted.kind is CountKind.TOKENIZER:
        reserved, own = (), []
    return _coverage(by_weight(counts), reserved, wanted, own)


def _stored(source: Any, private: StrPath | None) -> Vocabulary | Counts | None:
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(source, Vocabulary | Counts):
        return source
    if not isinstance(source, str | os.PathLike) or not os.path.exists(source):
        return None
    if is_result(Path(source)):
        return load(source, private)
    refuse_foreign_tokenizer(Path(source))
    return load_counts(source) if holds_counts(Path(source)) else None


def _counts(stored: Vocabulary | Counts, options: Mapping[str, Any]) -> Counts:
    if unused := sorted(options.keys() - {"progress", "memory_limit"}):
        raise ConfigError(
            f"The counting is done, so {', '.join(unused)} cannot apply. Give the corpus itself."
        )
    return needed_counts(stored, "`sizes`") if isinstance(stored, Vocabulary) else stored


def _coverage(
    counts: Counts, reserved: Sequence[str], wanted: list[int], own: list[int]
) -> pl.DataFrame:
    """(size, coverage, unknown_rate, least_count), as `build` would cut the ranking."""
    if wanted and min(wanted) <= len(reserved):
        raise ConfigError(
            f"A size of {min(wanted)} has no room beside the {len(reserved)} reserved entries. "
            "Give a larger one."
        )
    is_reserved = pl.col("text").is_in(pl.Series(reserved, dtype=pl.String).implode())
    non_blank, held = 0, []
    for frame in counts.batches():
        non_blank += frame.select(NON_BLANK.sum()).item()
        held.append(frame.filter(is_reserved))
    free, free_non_blank = pl.concat(held).select(pl.sum("count"), NON_BLANK.sum()).row(0)
    largest = len(reserved) + counts.total_types - sum(map(len, held))

    size, covered = pl.col("rank") + len(reserved), pl.col("non_blank") + free_non_blank
    steps = wanted or [*_round_sizes(largest), *own, largest]
    chosen = size.is_in([min(step, largest) for step in steps])
    for percent in () if wanted else PERCENTS:
        needed = tokens_to_cover(percent / 100, non_blank)
        chosen |= (covered >= needed) & (covered - NON_BLANK < needed)
    ordinary = running(frame.filter(~is_reserved) for frame in counts.batches())
    rows = [frame.filter(chosen) for frame in ordinary]
    if not rows:
        raise CorpusError("The corpus has only reserved strings, so every size is the same.")
    unknown = pl.lit(counts.total_tokens - free, pl.UInt64) - pl.col("tokens")
    return pl.concat(rows).select(
        size=size,
        coverage=ratio(covered, pl.lit(non_blank)),
        unknown_rate=ratio(unknown, pl.lit(counts.total_tokens)),
        least_count="count",
    )


def _round_sizes(largest: int) -> Iterator[int]:
    """1, 2 and 5 times the powers of ten, over the three or so below the largest size."""
    first = min(max(int(math.log10(largest)) - 2, 1), 3)
    return (step * 10**power for power in range(first, 12) for step in (1, 2, 5))
