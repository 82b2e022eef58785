"""What a method tells the engine, so that the engine can count for it."""

from abc import ABC, abstractmethod

import polars as pl

from vocabframe import scan
from vocabframe.config import ScanConfig
from vocabframe.corpus import Batch
from vocabframe.counted import Counted
from vocabframe.engine.cuts import Cut


class Tally(ABC):
    """Counts in two stages, so that the costly one sees each distinct chunk of text once.

    A tally holds no counts, serves several threads at once, and is pickled for Ray's workers.
    """

    counted: Counted
    cut: Cut | None  # where the reader may part a long document
    chunking: Cut  # where the engine cuts a batch into chunks
    drop_kind: tuple[str, ...] = ()  # kinds that are counted only as dropped

    @property
    def schema(self) -> pl.Schema:
        """The columns that `types` and `at_once` give."""
        sums = ("count", "documents") if self.counted.documents else ("count",)
        return pl.Schema({"text": pl.String(), **dict.fromkeys(sums, pl.UInt64())})

    @abstractmethod
    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """Distinct chunks (text, count) to the (text, count) of their tokens; texts may repeat.

        The empty text is no type: its count is of the characters that went into no token.
        """

    def at_once(self, batch: Batch) -> pl.DataFrame | None:
        """A batch's types in one step, or None to have it cut into chunks."""
        if self.cut is not None:
            return None
        # Whole documents hardly repeat, and are too large to hold on to.
        return self.types(batch.counted())

    def kind(self) -> pl.Expr:
        """The kind of the type in `text`."""
        return scan.kind(ScanConfig())
