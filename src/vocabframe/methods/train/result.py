"""The one writer: a trained tokenizer as a `Vocabulary` with its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from vocabframe.corpus.sources import Source
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import release_unused
from vocabframe.errors import notify
from vocabframe.formats.locating import TOKENIZER
from vocabframe.model.configs import to_json
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.settings.training import ANY_SIZE
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.roles import SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec


@dataclass(frozen=True)
class Trained:
    spec: TokenizerSpec
    entries: pl.DataFrame
    ordering: str
    left_out: Mapping[str, Any] = field(default_factory=dict)
    own: Mapping[str, Any] = field(default_factory=dict)  # what its learner adds to the header

    @property
    def figures(self) -> dict[str, Any]:
        return {
            "excluded_types": 0,  # the counts are of words, and not of entries
            "excluded_tokens": 0,
            "total_tokens": int(self.entries["count"].sum()),
            **self.own,
            **self.left_out,
        }

    def files(self, settings: dict[str, Any]) -> dict[str, Content]:
        """Those of a stock pipeline, whose tokenizer_config.json has these settings."""
        declared = settings | declaring(self.spec.added)
        return {TOKENIZER: self.spec.text.encode(), SETTINGS: to_json(declared)}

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
            notify(
                "small_corpus",
                f"the corpus supplies only {found:,} of the {size:,} entries asked for",
            )
        release_unused()
        return make_vocabulary(
            method,
            self.entries,
            config={**counts.settings, **config},
            ordering=self.ordering,
            max_size=size,
            counts=counts,
            header=self.figures | {"tokenizer_sha256": self.spec.tokenizer_id},
            files=files,
            inputs=inputs,
        )
