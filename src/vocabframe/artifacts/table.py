"""Entries for people to read: an aligned text table, and an HTML one for notebooks."""

import html
from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.display import RULE, escape, printable

_SHOWN = (
    *("method", "vocabulary_id", "corpus_id", "config_id", "ordering", "max_size"),
    *("excluded_types", "excluded_tokens", "total_tokens"),
)
_HTML_ROWS = 20


def text_table(header: Mapping[str, Any], entries: pl.DataFrame) -> str:
    """The text stands last, since no font agrees on its width."""
    lines = [f"# Display rule: {RULE}."]
    lines += [f"# {name}: {printable(str(header[name]))}" for name in ("format_version", *_SHOWN)]
    columns = _cells(entries)
    for name, cells in columns.items():
        cells.insert(0, name)
        if name != "text":
            longest = max(map(len, cells))
            pad = str.rjust if entries.schema[name].is_numeric() else str.ljust
            cells[:] = [pad(cell, longest) for cell in cells]
    return "\n".join([*lines, *map("  ".join, zip(*columns.values(), strict=True)), ""])


def html_summary(header: Mapping[str, Any], entries: pl.DataFrame) -> str:
    def row(tag: str, *cells: object) -> str:
        shown = (html.escape(printable(str(cell))) for cell in cells)
        # Without the classes, a notebook takes text between two dollar signs for mathematics.
        opening = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align:left">'
        return "<tr>" + "".join(f"{opening}{cell}</{tag}>" for cell in shown) + "</tr>"

    columns = _cells(entries.head(_HTML_ROWS))
    facts = [row("td", "entries", len(entries)), *(row("td", n, header[n]) for n in _SHOWN)]
    rows = [row("th", *columns), *(row("td", *r) for r in zip(*columns.values(), strict=True))]
    rest = len(entries) - _HTML_ROWS
    more = f"<p>{rest:,} more entries are in <code>.frame</code>.</p>" if rest > 0 else ""
    return f"<div><table>{''.join(facts)}</table><table>{''.join(rows)}</table>{more}</div>"


def _cells(entries: pl.DataFrame) -> dict[str, list[str]]:
    cells = {}
    for name in [*(name for name in entries.columns if name != "text"), "text"]:
        column = entries[name]
        if column.dtype == pl.Boolean:
            cells[name] = ["yes" if value else "no" for value in column.to_list()]
        elif column.dtype.is_numeric():
            cells[name] = column.cast(pl.String).fill_null("-").to_list()
        else:
            texts = column.list.join(",") if column.dtype == pl.List else column.cast(pl.String)
            cells[name] = [escape(text) for text in texts.fill_null("-").to_list()]
    return cells
