"""From counts to a vocabulary with its header."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary, make_vocabulary
from vocabframe.counts.counts import Counts
from vocabframe.counts.groups import GROUPS, write_groups
from vocabframe.settings import VocabularyConfig
from vocabframe.settings.counted import Counted
from vocabframe.storage.staging import Content
from vocabframe.text.ngrams import npmi
from vocabframe.vocabulary import EXTENDED_ORDERING, ORDERING, choose_entries, swap_weights


def from_counts(
    counts: Counts, choice: VocabularyConfig, parent: Vocabulary | None = None
) -> Vocabulary:
    entries = choose_entries(
        map(swap_weights, counts.batches()),
        in_weights(choice, counts.inside.counted),
        documents=counts.total_documents,
        parent=None if parent is None else parent.frame,
    )
    entries, files = swap_weights(entries), dict[str, Content]()
    if "ngrams" in counts.inside.counted.rules:
        entries = entries.with_columns(npmi(entries, counts.batches()))
    if counts.inside.groups is not None:
        files[GROUPS] = partial(write_groups, counts.inside.groups, counts.corpus_id)
    config, header = dict(counts.settings) | choice.as_json(), dict[str, Any]()
    if counts.inside.counted.documents:
        header["total_documents"] = counts.total_documents
    if parent is not None:
        config["extend"] = parent.header["vocabulary_id"]
        header["parent"] = {"vocabulary_id": config["extend"], "size": len(parent)}
    return make_vocabulary(
        "frequency",
        entries,
        config=config,
        ordering=ORDERING if parent is None else EXTENDED_ORDERING,
        max_size=choice.max_size,
        counts=counts,
        header=header,
        files=files,
    )


def most_entries(counts: Counts, choice: VocabularyConfig) -> int:
    """A bound on the vocabulary's size, which is close where that is large."""
    if choice.max_size < 10**6:
        return choice.max_size
    common = pl.col("count") >= in_weights(choice, counts.inside.counted).min_count
    types = sum(swap_weights(frame).filter(common).height for frame in counts.batches())
    return min(choice.max_size, types + len(choice.reserved))


def in_weights(choice: VocabularyConfig, counted: Counted) -> VocabularyConfig:
    """The limits as a mix's weighted counts must meet them."""
    return replace(choice, min_count=choice.min_count * counted.least_weight)
