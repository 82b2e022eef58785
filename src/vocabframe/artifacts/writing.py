"""The five files of a result."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import Counts, write_counts
from vocabframe.artifacts.parquet import write_parquet
from vocabframe.artifacts.staging import Content
from vocabframe.artifacts.table import text_table

# Valid inside JSON strings, but some tools end a line at them.
_LINE_BREAKS = {character: f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}


def result_files(
    header: Mapping[str, Any], entries: pl.DataFrame, counts: Counts | None
) -> dict[str, Content]:
    files: dict[str, Content] = {}
    if counts is not None:
        about = {name: header[name] for name in ("format_version", "corpus_id")}
        files["counts.parquet"] = lambda path: write_counts(counts, path)
        files["manifest.parquet"] = lambda path: write_parquet(path, [counts.manifest], about)
    return files | {
        "vocabulary.json": lambda path: path.write_bytes(vocabulary_json(header, entries)),
        "vocabulary.txt": lambda path: path.write_bytes(text_table(header, entries).encode()),
        "vocabulary.parquet": lambda path: write_parquet(path, [entries], header),
    }


def vocabulary_json(header: Mapping[str, Any], entries: pl.DataFrame) -> bytes:
    """One field or entry a line, so that diffs read well."""
    dump = json.JSONEncoder(ensure_ascii=False).encode
    fields = "".join(f"  {dump(name)}: {dump(value)},\n" for name, value in header.items())
    row = "    {{" + ", ".join(f"{dump(name)}: {{}}" for name in entries.columns) + "}}"
    rows = ",\n".join(map(row.format, *map(_as_json, entries.iter_columns())))
    text = f'{{\n{fields}  "entries": [\n{rows}\n  ]\n}}\n'
    for character, escaped in _LINE_BREAKS.items():
        text = text.replace(character, escaped)
    return text.encode()


def _as_json(column: pl.Series) -> list[str]:
    """Column by column, which is several times faster than entry by entry."""
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.String).fill_null("null").to_list()
    dump = json.JSONEncoder(ensure_ascii=False).encode
    return ["null" if value is None else dump(value) for value in column.to_list()]
