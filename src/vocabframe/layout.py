"""Figures and small tables for a terminal."""

from collections.abc import Callable
from typing import Any

import polars as pl

from vocabframe.display import width

Columns = dict[str, tuple[str, Callable[[Any], str]]]  # by name, the heading and the format


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is only near them."""
    if share is None:
        return "-"
    return "<0.01%" if 0 < share < 1e-4 else ">99.99%" if 1 - 1e-4 < share < 1 else f"{share:.2%}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def table(frame: pl.DataFrame, columns: Columns, most: int | None = None) -> list[str]:
    """Indented lines, with numbers set to the right."""
    shown, cells = frame.head(most or len(frame)), []
    for name, (heading, spell) in columns.items():
        texts = [heading, *map(spell, shown[name])]
        widest = max(map(width, texts))
        gaps = [" " * (widest - width(text)) for text in texts]
        pairs = (gaps, texts) if frame.schema[name].is_numeric() else (texts, gaps)
        cells.append([left + right for left, right in zip(*pairs, strict=True)])
    lines = [f"  {'  '.join(row)}".rstrip() for row in zip(*cells, strict=True)]
    rest = len(frame) - len(shown)
    return lines + ([f"  and {rest:,} more"] if rest else [])
