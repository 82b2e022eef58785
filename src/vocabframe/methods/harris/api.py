"""Vocabularies by morphemes: `harris`."""

from dataclasses import replace

import polars as pl

from vocabframe.counts.counts import Counts, by_weight
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import longest
from vocabframe.errors import notify
from vocabframe.methods.harris import slabs
from vocabframe.methods.harris.learning import learn, peak_bytes
from vocabframe.methods.learned import learned_vocabulary, output_folder, pretoken_counts, split_of
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import RunConfig
from vocabframe.settings.building import HarrisConfig, HarrisJob
from vocabframe.settings.jobs import takes
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.markers import Markers


@takes(HarrisJob)
def harris(job: HarrisJob) -> Vocabulary:
    """Learn 256 bytes, `segments` morpheme-shaped segments and the reserved strings from a corpus.

    `morphology` (0.5 unless given) weighs cuts at morphemes against fewer tokens: 0 asks for
    compression alone. `counts` of pre-tokens can stand in for the corpus.
    """
    config, markers, output = HarrisConfig.pick(job.given), Markers.of(job), output_folder(job)
    counted = pretoken_counts(job, output)
    check_memory(counted, config, RunConfig.pick(job.given))
    return saved(from_counts(counted, config, markers), output)


def check_memory(counts: Counts, config: HarrisConfig, run: RunConfig) -> None:
    if run.memory_limit is not None and counts.total_tokens:  # the estimate reads all the counts
        budget, size = Budget.of(run), max(map(longest, counts.batches()))
        budget.require(ENCODING * size, f"Encoding a pre-token of {byte_size(size)}")
        budget.require(peak_bytes(by_weight(counts).batches, config), "Learning the segments")


def from_counts(counts: Counts, config: HarrisConfig, markers: Markers) -> Vocabulary:
    split_of(counts)
    stage("learning")
    entries, pieces = slabs.make_entries(_learned(counts, config, markers), counts, markers)
    if (found := len(pieces) - 256) < config.segments:
        bos = f" and BOS has ID {len(pieces)}" if markers.opening else ""
        notify(
            "small_corpus",
            f"the corpus supplies only {plural(found, 'segment')} of the {config.segments:,} asked "
            f"for, so there are {len(entries):,} entries{bos}",
        )
    return learned_vocabulary(
        "harris",
        entries,
        slabs.model(pieces),
        counts,
        config=config.as_json() | markers.as_json(),
        ordering=slabs.ORDERING,
        max_size=256 + config.segments + len(markers.texts),
    )


def _learned(counts: Counts, config: HarrisConfig, markers: Markers) -> pl.DataFrame:
    """(text, cost). Where a segment is spelled like a marker, another takes its place."""
    if not counts.total_tokens:
        return pl.DataFrame(schema={"text": pl.String, "cost": pl.Int32})
    ranking, is_marker = by_weight(counts).batches, pl.col("text").is_in(markers.texts)
    learned = learn(ranking, config)
    if not (lost := len(learned.filter(is_marker))):
        return learned
    learned = learn(ranking, replace(config, segments=config.segments + lost)).remove(is_marker)
    is_segment = pl.col("text").str.len_bytes() > 1
    return learned.sort("cost", "text").filter(
        ~is_segment | (is_segment.cum_sum() <= config.segments)
    )
