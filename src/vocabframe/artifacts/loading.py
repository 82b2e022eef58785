"""Opens a stored result, trusting nothing in it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import is_ranked, open_counts
from vocabframe.artifacts.parquet import StoredTable, check_version, damaged
from vocabframe.artifacts.result import ENTRY_SCHEMA, StoredFile, Vocabulary, vocabulary_id
from vocabframe.artifacts.staging import is_inside, reading_folder
from vocabframe.config import ScanConfig, StrPath, VocabularyConfig, identity
from vocabframe.errors import ArtifactError, ConfigError, why
from vocabframe.vocabulary import ORDERING

_NONE = type(None)
_HEADER: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("method", "vocabulary_id", "config_id", "ordering"), (str,)),
    **dict.fromkeys(("excluded_types", "excluded_tokens", "total_tokens"), (int,)),
    **{"corpus_id": (str, _NONE), "config": (dict,), "max_size": (int, _NONE)},
}
_FURTHER_COLUMNS: dict[str, Any] = {
    "documents": pl.UInt64,
    "bytes": pl.String,
    "slab": pl.String,
    "old_id": pl.UInt32,
    "reasons": pl.List(pl.String),
}
_AS_JSON: dict[Any, type] = {pl.String: str, pl.Boolean: bool, pl.UInt32: int, pl.UInt64: int}


def load(path: StrPath) -> Vocabulary:
    """Open a result's folder, or its vocabulary.json or vocabulary.parquet alone."""
    path = Path(path)
    try:
        if path.is_dir():
            with reading_folder(path):
                return read_folder(path)
        return Vocabulary(*(read_parquet if path.suffix == ".parquet" else read_json)(path))
    except OSError as error:
        raise ArtifactError(
            f"{error.filename or path}: {why(error)}. Give the folder that a build wrote."
        ) from error


def as_vocabulary(vocabulary: Vocabulary | StrPath) -> Vocabulary:
    return vocabulary if isinstance(vocabulary, Vocabulary) else load(vocabulary)


def read_folder(folder: Path) -> Vocabulary:
    header, entries = read_json(folder / "vocabulary.json")
    counts = None
    if header["corpus_id"] and (path := folder / "counts.parquet").exists():
        counts = open_counts(path)
        if counts.corpus_id != header["corpus_id"]:
            raise damaged(path, "it is of another corpus than vocabulary.json")
    files = {name: StoredFile(folder.absolute() / name) for name in header.get("files", ())}
    return Vocabulary(header, entries, counts, files)


def read_json(path: Path) -> tuple[dict[str, Any], pl.DataFrame]:
    try:
        header = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not JSON ({error})") from error
    check_version(path, header)
    rows = header.pop("entries", None)
    if not isinstance(rows, list) or not rows or not all(type(row) is dict for row in rows):
        raise damaged(path, "it has no list of entries")
    columns = []
    for name in dict.fromkeys([*ENTRY_SCHEMA, *rows[0]]):
        kind, values = (ENTRY_SCHEMA | _FURTHER_COLUMNS).get(name), [r.get(name) for r in rows]
        try:
            if kind in _AS_JSON and not set(map(type, values)) <= {_AS_JSON[kind], _NONE}:
                raise TypeError(name)
            columns.append(pl.Series(name, values, kind))
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise damaged(path, f"an entry's {name} is of the wrong type or range") from error
    return _checked(path, header, pl.DataFrame(columns))


def read_parquet(path: Path) -> tuple[dict[str, Any], pl.DataFrame]:
    stored = StoredTable(path)
    entries = stored.read()
    if any(entries.schema.get(name) != kind for name, kind in ENTRY_SCHEMA.items()):
        raise damaged(path, "its columns are not those of a vocabulary")
    return _checked(path, stored.header, entries)


def _checked(
    path: Path, header: dict[str, Any], entries: pl.DataFrame
) -> tuple[dict[str, Any], pl.DataFrame]:
    if problem := next(_problems(header, entries), None):
        raise damaged(path, problem)
    return header, entries


def _problems(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    """Each check may rely on those before it."""
    for name, kinds in _HEADER.items():
        if name not in header or type(header[name]) not in kinds:
            yield f"its {name} is missing or of the wrong type"
    if type(header.get("files", [])) is not list or not all(
        map(is_inside, header.get("files", []))
    ):
        yield "its list of files leads out of the folder"
    if any(entries.drop("kind").select(pl.col(set(ENTRY_SCHEMA) - {"kind"})).null_count().row(0)):
        yield "an entry lacks its id, text, count or reserved"
    if not entries["id"].equals(pl.int_range(len(entries), dtype=pl.UInt32, eager=True)):
        yield "its IDs do not run from 0 without a gap"
    if entries["text"].n_unique() != len(entries):
        yield "two entries have the same text"
    if vocabulary_id(entries) != header["vocabulary_id"]:
        yield "its entries do not give its vocabulary_id"
    if identity(header["config"]) != header["config_id"]:
        yield "its config does not give its config_id"
    if header["max_size"] is not None and len(entries) > header["max_size"]:
        yield "it has more entries than its max_size"
    if not 0 <= header["excluded_types"] <= header["excluded_tokens"]:
        yield "its excluded_types do not fit its excluded_tokens"
    if entries["count"].cast(pl.Int128).sum() + header["excluded_tokens"] != header["total_tokens"]:
        yield "its counts and excluded_tokens do not add up to its total_tokens"
    if header["method"] == "frequency":
        yield from _frequency_problems(header, entries)
    elif header["method"] not in ("harris", "trim"):
        yield f"its method {header['method']!r} is not one that this release knows"


def _frequency_problems(header: Mapping[str, Any], entries: pl.DataFrame) -> Iterator[str]:
    try:
        config = VocabularyConfig.pick(header["config"])
        if header["config"].get("scanner") != "records":
            ScanConfig.pick(header["config"])
    except ConfigError as error:
        yield f"its config is refused: {error}"
        return
    block, parent = entries.head(len(config.reserved)), header.get("parent")
    if config.max_size != header["max_size"]:
        yield "its max_size is not that of its config"
    if tuple(block["text"]) != config.reserved or block["kind"].is_not_null().any():
        yield "its first entries are not the reserved strings of its config"
    if not block["reserved"].all() or entries["reserved"].sum() != len(block):
        yield "other entries are marked reserved than the reserved block"
    fixed = len(block)
    if parent is not None:
        if type(parent) is not dict or type(fixed := parent.get("size", "")) is not int:
            yield "its parent has no size"
        elif vocabulary_id(entries.head(fixed)) != parent.get("vocabulary_id"):
            yield "its first entries are not those of its parent"
    elif header["ordering"] != ORDERING:
        yield "its ordering is not that of a frequency vocabulary"
    if not is_ranked(entries[fixed:]) or (entries[fixed:]["count"] < config.min_count).any():
        yield "its entries are not those that its ordering and min_count give"
