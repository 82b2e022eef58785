"""From counts to a vocabulary with its header."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe.counts.counts import FORMS, Counts, swap_weights
from vocabframe.counts.groups import GROUPS, write_groups
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.scan import NGRAM
from vocabframe.settings import VocabularyConfig
from vocabframe.settings.counted import Counted
from vocabframe.storage.staging import Content
from vocabframe.text.ngrams import npmi
from vocabframe.vocabulary import (
    EXTENDED_ORDERING,
    NON_BLANK,
    ORDERING,
    choose_entries,
    limits,
    tokens_to_cover,
)


def from_counts(
    counts: Counts, choice: VocabularyConfig, parent: Vocabulary | None = None
) -> Vocabulary:
    entries = choose_entries(
        map(swap_weights, counts.batches()),
        in_weights(choice, counts.internal.counted),
        documents=counts.total_documents,
        parent=None if parent is None else parent.frame,
    )
    entries, files = swap_weights(entries), dict[str, Content]()
    scanning = counts.internal.counted.scanning
    if scanning.stem:
        entries = entries.join(_forms(counts), on="text", how="left", maintain_order="left")
    if scanning.ngrams:
        spaces = pl.col("text").str.count_matches(" ", literal=True)
        n = pl.when(pl.col("kind") == NGRAM).then(spaces + 1).when(~pl.col("reserved")).then(1)
        entries = entries.with_columns(n=n.cast(pl.UInt32))
    if scanning.ngrams and 1 in scanning.lengths:
        entries = entries.with_columns(npmi(entries, counts.batches()))
    if counts.internal.groups is not None:
        by = counts.settings.get("by")
        files[GROUPS] = partial(write_groups, counts.internal.groups, counts.corpus_id, by)
    config, header = dict(counts.settings) | choice.as_json(), dict[str, Any]()
    if counts.internal.counted.documents:
        header["total_documents"] = counts.total_documents
    if parent is not None:
        config["extend"] = parent.header["vocabulary_id"]
        header["parent"] = {"vocabulary_id": config["extend"], "size": len(parent)}
    return make_vocabulary(
        "frequency",
        entries,
        config=config,
        ordering=ORDERING if parent is None else EXTENDED_ORDERING,
        max_size=choice.limit,
        counts=counts,
        header=header,
        files=files,
    )


def _forms(counts: Counts) -> pl.DataFrame:
    """(text, form): the commonest word of each stem, and of equally common ones the first."""
    none = pl.DataFrame(schema={"text": pl.String, "form": pl.String, "count": pl.UInt64})
    forms = counts.internal.tables.get(FORMS, none).sort("count", "form", descending=[True, False])
    return forms.unique("text", keep="first").drop("count")


def without_room(vocabulary: Vocabulary, counts: Counts) -> tuple[int, dict[str, Any] | None]:
    """How many types would be entries but for `max_size`, and the first one's text and rank."""
    config = in_weights(VocabularyConfig.pick(vocabulary.header["config"]), counts.internal.counted)
    if len(vocabulary) < config.room:
        return 0, None
    entries, missing = swap_weights(vocabulary.frame), None
    if config.coverage is not None and config.coverage < 1:
        total = sum(swap_weights(part).select(NON_BLANK.sum()).item() for part in counts.batches())
        missing = tokens_to_cover(config.coverage, total) - entries.select(NON_BLANK.sum()).item()
    eligible = limits(config, counts.total_documents).values()
    is_entry = pl.col("text").is_in(entries["text"].implode())
    types, before, first = 0, 0, None
    for part in map(swap_weights, counts.batches()):
        waiting = part.with_row_index("rank", before + 1).filter(*eligible, ~is_entry)
        if missing is not None:
            waiting = waiting.filter(NON_BLANK.cum_sum() - NON_BLANK < max(missing, 0))
            missing -= waiting.select(NON_BLANK.sum()).item()
        first = first or next(waiting.head(1).iter_rows(named=True), None)
        types, before = types + len(waiting), before + len(part)
    return types, first


def most_entries(counts: Counts, choice: VocabularyConfig) -> int:
    """A bound on the vocabulary's size, which is close where that is large."""
    if choice.room < 10**6:
        return choice.room
    common = pl.col("count") >= in_weights(choice, counts.internal.counted).min_count
    types = sum(swap_weights(frame).filter(common).height for frame in counts.batches())
    return min(choice.room, types + len(choice.reserved))


def in_weights(choice: VocabularyConfig, counted: Counted) -> VocabularyConfig:
    """The limits as a mix's weighted counts must meet them."""
    return replace(choice, min_count=choice.min_count * counted.least_weight)
