"""What a method tells the engine, so that the engine can count for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import polars as pl

from vocabframe import scan
from vocabframe.corpus import Batch
from vocabframe.engine.cuts import Cut
from vocabframe.settings import ScanConfig
from vocabframe.settings.counted import Counted


class Tally(ABC):
    """Counts in two stages, so that the costly one sees each distinct chunk of text once.

    A tally holds no counts, serves several threads at once, and is pickled for Ray's workers.
    """

    counted: Counted
    cut: Cut | None  # where the reader may part a long document
    chunking: Cut  # where the engine cuts a batch into chunks
    crosses_cuts = False  # what it counts may lie in two parts of a document, which `linked` joins
    is_cheap = False  # `types` takes about as long on a chunk as summing it with others would
    is_grouped = False  # chunks and types have a `group`: that of their text in `Batch.groups`
    by_source = False  # the engine fills in `Batch.groups` with each text's path

    @property
    def schema(self) -> pl.Schema:
        """The columns that `types` and `at_once` give. Rows that agree in all texts are summed."""
        sums = ("count", "documents") if self.counted.documents else ("count",)
        keys = ("group", "text") if self.is_grouped else ("text",)
        return pl.Schema({**dict.fromkeys(keys, pl.String()), **dict.fromkeys(sums, pl.UInt64())})

    @abstractmethod
    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """Distinct chunks (text, count) to the (text, count) of their tokens; texts may repeat.

        The empty text is no type: its count is of the characters that went into no token.
        """

    def linked(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Batches that follow each other, each with what `at_once` needs of those before it."""
        return batches

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        """A batch's types in one step, or None to have it cut into chunks."""
        return None

    def memory_for(self, chunks: pl.DataFrame) -> int:
        """About the bytes that `types` takes for chunks among which one is very long."""
        return 40 * int(chunks["text"].str.len_bytes().cast(pl.UInt64).sum())

    def kind(self) -> pl.Expr:
        """The kind of the type in `text`."""
        return scan.kind(ScanConfig())
