"""Entries for people to read: an aligned text table, and an HTML one for notebooks."""

import html
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import polars as pl

from vocabframe.display import RULE, escape, printable
from vocabframe.layout import align

_SHOWN = (
    *("method", "vocabulary_id", "corpus_id", "config_id", "ordering", "max_size"),
    *("excluded_types", "excluded_tokens", "total_tokens"),
)
_HTML_ROWS = 20
_WIDEST = 200  # a longer cell juts out, or one long entry would pad every row
SLICE = 2**14  # entries that are spelled out at a time
_ESCAPED = r"[^!-\[\]-~À-ɏА-я一-龥]"  # all but common characters that stand for themselves


def text_table(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """In parts. The text stands last, since no font agrees on its width."""
    yield f"# Display rule: {RULE}.\n"
    yield from (f"# {n}: {printable(str(header[n]))}\n" for n in ("format_version", *_SHOWN))
    others = entries.drop("text")
    names = pl.DataFrame({name: [name] for name in [*others.columns, "text"]})
    longest = pl.all().str.len_chars().max()
    parts = chain([names.drop("text")], map(_cells, others.iter_slices(SLICE)))
    widths = pl.concat(part.select(longest) for part in parts).max().row(0, named=True)
    widths = {name: min(width, _WIDEST) for name, width in widths.items()}
    numeric = [name for name, kind in entries.schema.items() if kind.is_numeric()]
    for cells in chain([names], map(_cells, entries.iter_slices(SLICE))):
        yield (align(cells, numeric, widths | {"text": 0}) + "\n").str.join().item()


def html_summary(header: Mapping[str, Any], entries: pl.DataFrame) -> str:
    def row(tag: str, *cells: object) -> str:
        shown = (html.escape(printable(str(cell))) for cell in cells)
        # Without the classes, a notebook takes text between two dollar signs for mathematics.
        opening = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align:left">'
        return "<tr>" + "".join(f"{opening}{cell}</{tag}>" for cell in shown) + "</tr>"

    columns = _cells(entries.head(_HTML_ROWS))
    facts = [row("td", "entries", len(entries)), *(row("td", n, header[n]) for n in _SHOWN)]
    rows = [row("th", *columns.columns), *(row("td", *cells) for cells in columns.rows())]
    rest = len(entries) - _HTML_ROWS
    more = f"<p>{rest:,} more entries are in <code>.frame</code>.</p>" if rest > 0 else ""
    return f"<div><table>{''.join(facts)}</table><table>{''.join(rows)}</table>{more}</div>"


def respelled(texts: pl.Series, unusual: str, spell: Callable[[str], str]) -> pl.Series:
    """`spell` on the texts that match a pattern. Most do not, and are spared Python."""
    found = texts.filter(texts.str.contains(unusual)).unique()
    return texts.replace(found, pl.Series([spell(text) for text in found], dtype=pl.String))


def _cells(entries: pl.DataFrame) -> pl.DataFrame:
    cells = []
    for column in sorted(entries, key=lambda column: column.name == "text"):
        if column.dtype == pl.Boolean:
            column = column.replace_strict({True: "yes", False: "no"}, default="no")
        texts = column.list.join(",") if column.dtype == pl.List else column.cast(pl.String)
        texts = texts.fill_null("-")
        cells.append(texts if column.dtype.is_numeric() else respelled(texts, _ESCAPED, escape))
    return pl.DataFrame(cells)
