"""The report's table of entries, as the data of its script, and the terms that it uses."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from vocabframe.display import escape, printable
from vocabframe.methods.base import Method

_FIRST = ("text", "spelling", "count", "documents", "kind", "script")
_ESCAPED = ("text", "spelling", "bytes")
_PHRASES = ("parts", "needed_by")  # whose tokens are quoted and escaped already
_TERMS = {
    "text": "what the entry stands for. <0xC3> is a byte that is only a part of a character",
    "count": "the entry's tokens: how often it occurs in the corpus",
    "spelling": "how tokenizer.json writes the entry",
    "documents": "the number of documents that have the entry",
    "kind": "the class of the text, such as word, number or space",
    "script": "the Unicode script of its first character that has one, or else Common",
    "reserved": "an entry with a role, such as the unknown token or a document's start",
    "partial": "an entry that holds only a part of a character",
}


def columns(method: Method) -> dict[str, Any]:
    """Column by column, and those with few values as codes. The row number is the ID."""
    kind = pl.when("reserved").then(pl.lit("reserved")).otherwise("kind")
    entries = method.listing().with_columns(kind=kind)
    names = (*_FIRST, *method.columns, *_PHRASES)
    return {name: _column(entries[name]) for name in names if name in entries.columns}


def terms(method: Method, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The meaning of each column and each choice of a filter that this table has."""
    for name, column in table.items():
        if meaning := _TERMS.get(name) or method.terms.get(name):
            yield name, meaning
        for choice in column.get("choices", ()):
            stem = choice.partition(":")[0]  # of `preset:NAME`
            if meaning := method.terms.get(choice) or method.terms.get(stem) or _TERMS.get(choice):
                yield f"{name}: {choice}", meaning


def _column(column: pl.Series) -> dict[str, Any]:
    if column.dtype.is_float():
        return {"numbers": column.to_list(), "scores": True}
    if column.dtype.is_numeric():
        # JavaScript would round a number from 2^53 on.
        return {"numbers": [str(n) if n and n >= 2**53 else n for n in column]}
    if column.name in _ESCAPED:
        return {"texts": list(map(escape, column.fill_null("").to_list()))}
    if column.name in _PHRASES:
        return {"texts": column.to_list()}
    # An entry may have several values. Its code names the set, and a filter asks for a member.
    is_list = column.dtype == pl.List
    rows = [tuple(row or ()) if is_list else (row,) if row else () for row in column.to_list()]
    code_of = {row: code for code, row in enumerate(sorted(set(rows)))}
    sets = [list(map(printable, row)) for row in code_of]
    choices = sorted({value for row in sets for value in row})
    return {"choices": choices, "sets": sets, "codes": [code_of[row] for row in rows]}
