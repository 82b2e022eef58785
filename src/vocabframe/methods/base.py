"""What differs by method, as the rest of the program asks for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counting import count_corpus
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.codec import Codec, describe
from vocabframe.errors import ConfigError
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explainer
from vocabframe.settings.building import BuildJob


@dataclass(frozen=True)
class Method(ABC):
    """A vocabulary, seen through the method that made it."""

    vocabulary: Vocabulary

    title: ClassVar[str]
    columns: ClassVar[Mapping[str, Any]] = {}  # the types of its entries' own columns
    plots: ClassVar[Mapping[str, Callable[..., Any]]] = {}  # its own, each of a vocabulary

    @abstractmethod
    def tally(self) -> Tally:
        """Counts as the vocabulary's corpus was counted."""

    def recount(self, job: BuildJob) -> Counts:
        """Count the job's corpus, which it says how to read, as the vocabulary's was counted."""
        source, weights = job.source, self.vocabulary.header["config"].get("weights")
        if weights and not (isinstance(source, list | tuple) and len(source) == len(weights)):
            raise ConfigError(
                f"This is a mix of {len(weights)} parts. Give a SOURCE for each, in their order."
            )
        return count_corpus(source, self.tally(), job.replace(weights=weights))

    @abstractmethod
    def codec(self) -> Codec: ...

    @abstractmethod
    def tokenizer_json(self) -> str: ...

    @abstractmethod
    def tokenizer_settings(self) -> Mapping[str, Any]:
        """What transformers needs beside `tokenizer_json`, such as the reserved entries' roles."""

    def problems(self) -> Iterator[str]:
        """What is wrong with the header and entries. It is asked on every load."""
        return iter(())

    @abstractmethod
    def verify(self) -> Iterator[str]:
        """Where the entries disagree with the counts or with the extra files."""

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame | None:
        """What other sizes would give, if that is more than a cut through the ranking."""
        return None

    @abstractmethod
    def explainer(self) -> Explainer: ...

    @abstractmethod
    def introduction(self) -> Iterator[str]:
        """The report's first sentences: what the vocabulary is, and what it leaves out."""

    @cached_property
    def entries(self) -> pl.DataFrame:
        """The frame with each entry's `decoded` text, `kind` and `script`."""
        return describe(self.vocabulary.frame, self.vocabulary.frame["text"])

    def readable(self, spellings: Sequence[str]) -> list[str]:
        """Entries, or other counted types, as the text that they stand for."""
        return list(spellings)
