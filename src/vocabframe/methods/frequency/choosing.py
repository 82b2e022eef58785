"""From counts to a vocabulary with its header."""

from typing import Any

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.config import VocabularyConfig
from vocabframe.vocabulary import EXTENDED_ORDERING, ORDERING, choose_entries


def from_counts(
    counts: Counts, choice: VocabularyConfig, parent: Vocabulary | None = None
) -> Vocabulary:
    entries = choose_entries(
        counts.batches(),
        choice,
        documents=counts.total_documents,
        parent=None if parent is None else parent.frame,
    )
    config, header = dict(counts.settings) | choice.as_json(), dict[str, Any]()
    if counts._counted.documents:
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
    )
