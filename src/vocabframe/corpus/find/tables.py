"""Folders that are tables: Hive's key=value folders, and the logs of Delta, Iceberg and Hudi."""

import datetime
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from vocabframe.corpus import urls
from vocabframe.corpus.find.trees import LocalTree, RemoteTree, Tree
from vocabframe.corpus.sources import Key, Source
from vocabframe.errors import CorpusError, Place, require
from vocabframe.settings import ReadConfig

DELTA_LOG = "_delta_log"
_LAZY = "In Python, give a LazyFrame of it, as from polars.scan_{}"
LOGS = {  # by its folder: a part of a name in a table's log, the table's kind, and what to do
    DELTA_LOG: ("", "a Delta", "Name the table's folder, which is read by its log"),
    "metadata": (".metadata.json", "an Iceberg", _LAZY.format("iceberg")),
    ".hoodie": ("hoodie.properties", "a Hudi", "In Python, give a LazyFrame of it"),
}
_NULL = ("__HIVE_DEFAULT_PARTITION__", "")
_TYPES: list[tuple[Callable[[str], Any], pa.DataType]] = [
    (lambda text: int(text[:18]), pa.int64()),
    (datetime.date.fromisoformat, pa.date32()),
]


def with_keys(sources: list[Source]) -> list[Source]:
    """Each with the keys of its folders, in the type that all the values of a key fit."""
    keyed: dict[int, dict[str, str]] = defaultdict(dict)
    texts = defaultdict(set)
    for at, each in enumerate(sources):
        is_keyed = "=" in each.path and not each.ignored and each.delta_version is None
        for folder in each.folders if is_keyed else ():
            name, _, text = folder.partition("=")
            keyed[at][name := unquote(name)] = unquote(text, errors="backslashreplace")
            texts[name].add(keyed[at][name])
    keys = {name: _typed(name, values) for name, values in texts.items()}
    for at, pairs in keyed.items():
        sources[at] = sources[at]._replace(keys=tuple(keys[n][text] for n, text in pairs.items()))
    return sources


def _typed(name: str, texts: set[str]) -> dict[str, Key]:
    """A type fits only if it spells every value as its folder does, so 007 stays text."""
    values: dict[str, Any] = {text: text for text in texts if text not in _NULL}
    kind = pa.string()
    for parse, fitting in _TYPES:
        with suppress(ValueError):
            if values and all(str(parse(text)) == text for text in values):
                values, kind = {text: parse(text) for text in values}, fitting
    return {text: Key(name, values.get(text), kind) for text in texts}


def delta_files(tree: Any, folder: str) -> Iterator[tuple[Source, list[str]]]:
    """The files of a Delta table's latest version, each with the paths on the way to it."""
    deltalake, root = require("deltalake", "delta"), tree.passed(folder, "")
    try:
        table = deltalake.DeltaTable(root.location)
        schema, version = pa.schema(table.schema().to_arrow()), table.version()
        actions = pa.table(table.get_add_actions())
        is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        has_vectors = "deletionVectors" in (table.protocol().reader_features or ())
        has_vectors = has_vectors and any(b.num_rows for b in table.deletion_vectors())
    except Exception as error:  # the library has no one class for them
        problem = urls.scrubbed(str(error).strip().splitlines()[0], root.location)
        raise CorpusError(f"{Place(root.path)} is no readable Delta table: {problem}.") from None
    files = actions.select({"path", "partition"} & {*actions.column_names}).to_pylist()
    is_clone = any(":/" in file["path"] or file["path"].startswith("/") for file in files)
    if is_mapped or has_vectors or is_clone:
        what = "deletion vectors" if has_vectors else "mapped columns or another table's files"
        raise CorpusError(
            f"{Place(root.path)} is a Delta table with {what}. {_LAZY.format('delta')}."
        )
    # A file lacks the columns that were added after it was written, and they are null there.
    nulls = {field.name: Key(field.name, None, field.type) for field in schema}
    for file in files:
        values = (file.get("partition") or {}).items()
        keys = nulls | {name: nulls[name]._replace(value=value) for name, value in values}
        steps = unquote(file["path"]).split("/")
        paths = [folder + path for path in accumulate(steps, "{}/{}".format)]
        if source := tree.look(paths[-1]):
            yield source._replace(keys=tuple(keys.values()), delta_version=version), paths


def check_outside_tables(sources: Sequence[Source], config: ReadConfig) -> None:
    """A table's data files also hold rows that were deleted or replaced, as only its log knows."""
    seen: set[str] = set()
    for source in (each for each in sources if not each.ignored and each.delta_version is None):
        if (form := source.format(config)) == "delta":
            advice = f"Name the folder that holds {DELTA_LOG}"
            raise CorpusError(f"{Place(source.path)} is no Delta table. {advice}.")
        if form != "parquet" or source.member or urls.on_the_web(source.location):
            continue
        is_remote = urls.is_url(folder := source.location)
        folder = urls.parts(folder)[1] if is_remote else folder
        least = 4 if folder.startswith("hf:") else 2 * is_remote  # the slashes above a table
        while (folder := os.path.dirname(folder)) not in seen and folder.count("/") >= least:
            seen.add(folder)
            if "=" not in os.path.basename(folder):
                tree = RemoteTree(source.location) if is_remote else LocalTree()
                check_no_log(tree, f"{folder.removesuffix('/')}/", source.path)


def check_no_log(tree: Tree, folder: str, path: str) -> None:
    for log, (sign, kind, advice) in LOGS.items():
        names = []
        with suppress(CorpusError):  # one may be allowed to read a file and not to list above it
            names = [name for name, _ in tree.entries(f"{folder}{log}/")]
        if any(sign in name for name in names):
            raise CorpusError(
                f"{Place(path)} lies in {kind} table, {tree.passed(folder[:-1], '').path}, whose "
                f"files also hold rows that were deleted or replaced. {advice}."
            )
