"""Figures, and tables whose columns line up."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import polars as pl

from vocabframe.show.text import width

Columns = dict[str, tuple[str, Callable[[Any], str]]]  # by name, the heading and the format


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is only near them."""
    if share is None:
        return "-"
    return "<0.01%" if 0 < share < 1e-4 else ">99.99%" if 1 - 1e-4 < share < 1 else f"{share:.2%}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def align(
    cells: pl.DataFrame, right: Collection[str], widths: Mapping[str, int] | None = None
) -> pl.Series:
    """Columns of text as lines. Given `widths`, a character is one column; else as drawn."""
    padded = []
    for column in cells:
        taken = column.str.len_chars() if widths else pl.Series([width(cell) for cell in column])
        room = pl.lit(widths[column.name] if widths else taken.max()) - taken.cast(pl.Int64)
        gap = pl.lit("").str.pad_start(room.clip(0))
        padded.append(gap + pl.lit(column) if column.name in right else pl.lit(column) + gap)
    return pl.select(pl.concat_str(padded, separator="  ")).to_series()


def table(frame: pl.DataFrame, columns: Columns, most: int | None = None) -> list[str]:
    """Indented lines, with numbers set to the right."""
    shown = frame.head(most or len(frame))
    cells = {name: [head, *map(spell, shown[name])] for name, (head, spell) in columns.items()}
    lines = align(pl.DataFrame(cells), [name for name in cells if frame.schema[name].is_numeric()])
    rest = len(frame) - len(shown)
    return [f"  {line}".rstrip() for line in lines] + ([f"  and {rest:,} more"] if rest else [])


def aligned(facts: Mapping[str, Any]) -> list[str]:
    """Indented lines of name and value."""
    shown = {name: f"{v:,}" if type(v) is int else v for name, v in facts.items() if v is not None}
    return [f"  {name:<14} {value}" for name, value in shown.items()]
