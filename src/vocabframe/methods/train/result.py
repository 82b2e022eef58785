"""The one writer: a trained tokenizer as a `Vocabulary` with its files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from vocabframe.corpus.sources import Source
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import release_unused
from vocabframe.errors import notify
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.settings.training import ANY_SIZE
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.spec import TokenizerSpec


class Trained(NamedTuple):
    spec: TokenizerSpec
    entries: pl.DataFrame
    ordering: str
    figures: Mapping[str, Any]  # what its learner adds to the header

    def as_vocabulary(
        self,
        method: str,
        counts: Counts,
        size: int,
        config: Mapping[str, Any],
        files: Mapping[str, Content],
        inputs: tuple[Source, ...] = (),
    ) -> Vocabulary:
        """`size` entries were asked for."""
        if (found := len(self.entries)) < size < ANY_SIZE:
            supplied = f"only {found:,} of the {size:,} entries asked for"
            notify("small_corpus", f"the corpus supplies {supplied}")
        release_unused()
        # The counts are of words, and not of entries.
        totals = {"excluded_types": 0, "excluded_tokens": 0, "total_tokens": self.tokens}
        return make_vocabulary(
            method,
            self.entries,
            config={**counts.settings, **config},
            ordering=self.ordering,
            max_size=size,
            counts=counts,
            header={**totals, **self.figures, "tokenizer_sha256": self.spec.tokenizer_id},
            files=files,
            inputs=inputs,
        )

    @property
    def tokens(self) -> int:
        return int(self.entries["count"].sum())
