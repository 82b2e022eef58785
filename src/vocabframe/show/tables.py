"""Figures, and tables whose columns line up."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from vocabframe.show.text import one_line, quote, width

Column = tuple[str, Callable[[Any], str]]  # a heading, and the format of the values


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is only near them."""
    if share is None:
        return "-"
    return "<0.01%" if 0 < share < 1e-4 else ">99.99%" if 1 - 1e-4 < share < 1 else f"{share:.2%}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


# Any other column is headed by its name, and holds plain numbers or names.
_COLUMNS: dict[str, Column] = {
    **{name: (name, str) for name in ("id", "old_id", "new_id")},
    **{name: (name, percent) for name in ("coverage", "share", "weighted_share")},
    "text": ("text", quote),
    "g2": ("G²", number),
    "log_ratio": ("log ratio", number),
    "bytes_per_token": ("bytes/token", number),
    "tokens_per_word": ("tokens/word", number),
    "unknown_rate": ("unknown", percent),
    "lost_share": ("lost", percent),
    "byte_fallback_rate": ("fallback", percent),
    "unused_share": ("unused", percent),
    "renyi_efficiency": ("Rényi", percent),
}


def table(
    frame: pl.DataFrame, names: Iterable[str], most: int | None = None, **own: Column
) -> list[str]:
    """These columns as indented lines. `own` shows a column otherwise than usual."""
    shown, columns, padded = frame.head(most or len(frame)), _COLUMNS | own, []
    for name in names:
        is_numeric = frame.schema[name].is_numeric()
        heading, spell = columns.get(name, (name, number if is_numeric else one_line))
        cells = [heading, *map(spell, shown[name])]
        room = max(map(width, cells))
        pad = str.rjust if is_numeric else str.ljust
        padded.append([pad(cell, room - width(cell) + len(cell)) for cell in cells])
    lines = ["  ".join(["", *row]).rstrip() for row in zip(*padded, strict=True)]
    rest = len(frame) - len(shown)
    return lines + ([f"  and {rest:,} more"] if rest else [])


def aligned(facts: Mapping[str, Any]) -> list[str]:
    """Indented lines of name and value."""
    shown = {name: f"{v:,}" if type(v) is int else v for name, v in facts.items() if v is not None}
    return [f"  {name:<14} {value}" for name, value in shown.items()]
