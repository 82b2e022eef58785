"""What a method tells the engine, so that the engine can count for it."""

from collections.abc import Mapping
from typing import Any, Protocol

import polars as pl

from vocabframe.corpus import Batch, Cut


class Tally(Protocol):
    """Counts in two stages, so that the costly one sees each distinct chunk of text once.

    A tally is pickled for Ray's workers. Counts are UInt64.
    """

    @property
    def cut(self) -> Cut:
        """Where a long document may be cut without changing its tokens."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """As JSON, all that can change the counts. Only counts with equal settings are merged."""

    def chunks(self, batch: Batch) -> pl.DataFrame:
        """(text, count) of a batch's chunks. Runs on several threads at once."""

    def types(self, chunks: pl.DataFrame) -> pl.DataFrame:
        """Distinct chunks (text, count) to the (text, count) of their tokens; texts may repeat.

        The empty text is no type: its count is of the characters that went into no token.
        """

    def kind(self) -> pl.Expr:
        """The kind of the type in `text`."""
