"""What differs by method, as the rest of the program asks for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from vocabframe.corpus import CorpusSource
from vocabframe.counts.counting import count_sources
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.codec import Codec, describe
from vocabframe.errors import ConfigError
from vocabframe.methods.explanation import Explanation, comes_before, told
from vocabframe.result import Vocabulary
from vocabframe.settings import ScanConfig
from vocabframe.show.tables import number, percent
from vocabframe.show.text import quote


@dataclass(frozen=True)
class Plot:
    draw: Callable[..., Any]  # from the vocabulary, and a word if it takes one, to an Altair chart
    takes_word: bool = False


@dataclass(frozen=True)
class Method(ABC):
    """A vocabulary, seen through the method that made it."""

    vocabulary: Vocabulary

    title: ClassVar[str]
    command: ClassVar[str]
    columns: ClassVar[Mapping[str, Any]] = {}  # the types of its entries' own columns
    plots: ClassVar[Mapping[str, Plot]] = {}  # beside those that every method has
    terms: ClassVar[Mapping[str, str]] = {}  # what its own columns and their values mean

    @abstractmethod
    def tally(self) -> Tally:
        """Counts as the vocabulary's corpus was counted."""

    @classmethod
    def tally_for(cls, options: Mapping[str, Any]) -> Tally:
        """Counts a corpus as the method would under these options, for `sizes`."""
        raise NotImplementedError

    @classmethod
    def sweep(cls, counts: Counts, wanted: Sequence[int], made: Mapping[str, Any]) -> pl.DataFrame:
        """What learning each size from these counts would give, under the config `made`."""
        raise NotImplementedError

    @property
    def scanner(self) -> ScanConfig:
        raise ConfigError("This needs a scanner's tokens. Give a vocabulary that `build` made.")

    def recount(self, source: CorpusSource | None, options: Mapping[str, Any]) -> Counts:
        weights = self.vocabulary.header["config"].get("weights")
        if weights and not (isinstance(source, list | tuple) and len(source) == len(weights)):
            raise ConfigError(
                f"This is a mix of {len(weights)} parts. Give a SOURCE for each, in their order."
            )
        return count_sources(source, self.tally(), {**options, "weights": weights})

    @abstractmethod
    def codec(self) -> Codec: ...

    @abstractmethod
    def tokenizer_json(self) -> str: ...

    def tokenizer_settings(self) -> Mapping[str, Any]:
        """What transformers needs beside `tokenizer_json`, such as the reserved entries' roles."""
        return {}

    @abstractmethod
    def decoded(self) -> pl.Series:
        """By ID, the text that an entry stands for; null if that is a part of a character."""

    @cached_property
    def entries(self) -> pl.DataFrame:
        return describe(self.vocabulary.frame, self.decoded())

    @property
    def ordinary(self) -> pl.DataFrame:
        return self.entries.filter(~pl.col("reserved"))

    @property
    def ranking(self) -> Counts | None:
        """The counts, if the entries were chosen from among their types."""
        return self.vocabulary.counts

    def problems(self) -> Iterator[str]:
        """What is wrong with the header and entries. It is asked on every load."""
        return iter(())

    @abstractmethod
    def verify(self) -> Iterator[str]:
        """Where the entries disagree with the counts or with the further files."""

    @abstractmethod
    def explain(self, token: str) -> Explanation: ...

    def explain_id(self, id: int, note: str = "") -> Explanation:
        entry = self.vocabulary.frame.row(id, named=True)
        role = "a reserved entry" if entry["reserved"] else "an ordinary entry"
        return told(self.vocabulary, entry | {"status": "entry"}, f"has ID {id}, {role}{note}")

    def explain_order(self, one: str, other: str) -> Explanation:
        ids = self.vocabulary.token_to_id
        for text in {one, other} - ids.keys():
            raise ConfigError(f"{quote(text)} is no entry, so it has no place. Explain it alone.")
        first, second = self.vocabulary.frame[sorted([ids[one], ids[other]])].to_dicts()
        ordering = self.vocabulary.header["ordering"]
        return comes_before(first, second, "ordering", f"the order is: {ordering}")

    def summary(self) -> tuple[dict[str, Any], list[str]]:
        """What the command that made it has to add, as facts and as lines."""
        return {}, []

    def introduction(self) -> Iterator[str]:
        """The report's first sentences: what the vocabulary is, and what it leaves out."""
        return iter(())

    def listing(self) -> pl.DataFrame:
        """`entries` for a reader: `text` is decoded, and a `spelling` is beside it if need be."""
        return self.entries

    def readable(self, spellings: Sequence[str]) -> list[str]:
        """Entries, or other counted types, as `listing` gives their text."""
        return list(spellings)

    def in_place_of_absent(self) -> str:
        """What becomes of a text that is no entry."""
        return "Such text is unknown, or is cut into several tokens."

    def figures(self) -> Iterator[tuple[str, str]]:
        """What the report shows beside the numbers of entries and of tokens."""
        header = self.vocabulary.header
        if header["total_tokens"]:
            yield from self.fit()
            yield "entries never seen", number(int((self.ordinary["count"] == 0).sum()))

    def fit(self) -> Iterator[tuple[str, str]]:
        """How well the entries suit a corpus that has tokens."""
        header = self.vocabulary.header
        covered = 1 - header["excluded_tokens"] / header["total_tokens"]
        yield "of all tokens covered", percent(covered)

    def charts(self) -> Iterator[Any]:
        """Those of its own plots that the report shows."""
        return (plot.draw(self.vocabulary) for plot in self.plots.values() if not plot.takes_word)

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame | None:
        """What other sizes would give, if that is more than a cut through the ranking."""
        return None

    def ways_around(self, unfit: pl.DataFrame) -> list[str]:
        """Options with which it would have made none of these entries."""
        return []
