"""Shares that come out as Python's own division gives them."""

import numpy as np
import polars as pl


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    """`part / whole`, or null where the whole is 0.

    Polars multiplies by a constant's reciprocal, which makes 3 / 5 more than a limit of 0.6.
    """

    def divide(pairs: pl.Series) -> pl.Series:
        parts, wholes = pairs.struct.unnest().cast(pl.Float64).to_numpy().T
        return pl.Series(parts / np.where(wholes > 0, wholes, np.nan), nan_to_null=True)

    return pl.struct(part=part, whole=whole).map_batches(divide, pl.Float64)
