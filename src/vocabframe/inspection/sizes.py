"""`sizes`: what each size of vocabulary would give, from one count of the corpus."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from vocabframe.counts.counting import count_corpus
from vocabframe.counts.counts import Counts, by_weight, load_counts
from vocabframe.errors import ConfigError, CorpusError
from vocabframe.formats.formats import refuse_foreign_tokenizer
from vocabframe.inspection.figures import ratio, running
from vocabframe.methods import load, method_of
from vocabframe.methods.frequency.settings import refuse_clauses, tally_for
from vocabframe.methods.train.method import Harris
from vocabframe.result import Vocabulary
from vocabframe.result.loading import is_result
from vocabframe.result.result import needed_counts
from vocabframe.settings.counted import CountKind
from vocabframe.settings.inspecting import SizesJob
from vocabframe.settings.jobs import CorpusJob, takes
from vocabframe.storage.outputs import holds_counts
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.vocabulary import NON_BLANK, tokens_to_cover

PERCENTS = (90, 95, 99)  # the least size that covers each is among the default sizes


@takes(SizesJob)
def sizes(job: SizesJob) -> pl.DataFrame:
    """Coverage against size, or for Harris compression against the number of segments.

    `source` is a vocabulary, counts, the path of either, or a corpus to count; `harris` counts it
    for Harris. `at` gives the sizes, or the numbers of segments, to try.
    """
    stored, wanted = _stored(job), list(job.at)
    if stored is not None:
        job.refuse_options("The counting is done")
        counts = needed_counts(stored, "`sizes`") if isinstance(stored, Vocabulary) else stored
    elif job.harris:
        job.refuse_options("Harris takes the text as it is", but=CorpusJob.options)
        counts = count_corpus(job.source, PretokenTally(), job)
    else:
        counts = count_corpus(job.source, tally_for(job), job)
        refuse_clauses(counts, job)
    if not counts.total_tokens:
        raise CorpusError("The corpus has no tokens, so no size is better than another.")
    made, own, kind = {}, [], counts.internal.counted.kind
    if isinstance(stored, Vocabulary):
        made, own = stored.header["config"], [len(stored)]
        if not job.harris and (swept := method_of(stored).sizes(counts, wanted)) is not None:
            return swept
    if job.harris or kind is CountKind.PRETOKENS:
        return Harris.sweep(counts, wanted, made)
    if kind is CountKind.TOKENIZER:  # a trim's sizes are those of --top-k
        return _coverage(by_weight(counts), (), wanted, [])
    return _coverage(by_weight(counts), made.get("reserved", job.reserved), wanted, own)


def _stored(job: SizesJob) -> Vocabulary | Counts | None:
    is_one = isinstance(job.source, list | tuple) and len(job.source) == 1
    source = job.source[0] if is_one else job.source
    if not isinstance(source, str | os.PathLike) or not os.path.exists(source):
        return source if isinstance(source, Vocabulary | Counts) else None
    if is_result(path := Path(source)):
        return load(path, job.private)
    refuse_foreign_tokenizer(path)
    return load_counts(path) if holds_counts(path) else None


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
    first = min(max(int(math.log10(largest)) - 2, 1), 3)  # some three powers of ten below it
    round_sizes = [step * 10**power for power in range(first, 12) for step in (1, 2, 5)]
    steps = wanted or [*round_sizes, *own, largest]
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
