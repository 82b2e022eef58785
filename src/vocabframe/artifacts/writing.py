"""The five files of a result."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import Counts, write_counts
from vocabframe.artifacts.parquet import write_parquet
from vocabframe.artifacts.staging import Content
from vocabframe.artifacts.table import SLICE, respelled, text_table
from vocabframe.config import FORMAT_VERSION

# Valid inside JSON strings, but some tools end a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def result_files(
    header: Callable[[Path], Mapping[str, Any]], entries: pl.DataFrame, counts: Counts | None
) -> dict[str, Content]:
    """`header` is given the folder once the further files lie in it."""

    def text(parts: Callable[[Mapping[str, Any], pl.DataFrame], Iterator[str]], path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(map(str.encode, parts(header(path.parent), entries)))

    files: dict[str, Content] = {}
    if counts is not None:
        about = {"format_version": FORMAT_VERSION, "corpus_id": counts.corpus_id}
        files["counts.parquet"] = partial(write_counts, counts)
        files["manifest.parquet"] = lambda path: write_parquet(path, [counts.manifest], about)
    return files | {
        "vocabulary.json": partial(text, _vocabulary_json),
        "vocabulary.txt": partial(text, text_table),
        "vocabulary.parquet": lambda path: write_parquet(path, [entries], header(path.parent)),
    }


def _vocabulary_json(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """One field or entry a line, so that diffs read well."""
    yield "{\n" + "".join(f"  {_dump(name)}: {_dump(value)},\n" for name, value in header.items())
    lead = '  "entries": [\n'
    for part in entries.iter_slices(SLICE):
        fields = [f"{_dump(column.name)}: " + _as_json(column) for column in part]
        rows = pl.select("    {" + pl.concat_str(fields, separator=", ") + "}").to_series()
        yield lead + rows.str.join(",\n").item()
        lead = ",\n"
    yield "\n  ]\n}\n"


def _as_json(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return column.cast(pl.String).fill_null("null")
    if column.dtype != pl.String:
        return pl.Series([_dump(value) for value in column.to_list()])
    inner = respelled(column, r'[\x00-\x1F"\\\x{85}\x{2028}\x{2029}]', lambda t: _dump(t)[1:-1])
    return ('"' + inner + '"').fill_null("null")


def _dump(value: object) -> str:
    return _encode(value).translate(_LINE_BREAKS)
